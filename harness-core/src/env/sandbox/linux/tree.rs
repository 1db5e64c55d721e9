//! A command and all that it starts, which end together.
//!
//! Between this process and the command stands a keeper, outside the sandbox. It inherits the
//! command's orphans, so neither `&` nor `setsid` gets away. It kills them all when the command
//! exits, when it is told to, or when this process dies, and only then exits itself.
#![expect(unsafe_code, reason = "std has no subreapers, and a forked child may only call libc")]

use std::io;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use libc::{c_int, c_uint, pid_t};
use tokio::process::{Child, Command};

use super::super::Limit;
use super::super::spec::Limits;
use super::{check, usage};

const WATCH_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct ProcessTree {
    /// The keeper. Its pipes and its exit code are the command's.
    pub child: Child,
    limits: Limits,
}

impl ProcessTree {
    /// `confine` runs in the command's process after the fork, so it must not allocate or lock.
    /// Call this from an async task: Linux ties the parent-death signal to the spawning thread, and
    /// the threads of `spawn_blocking` end early.
    pub(super) fn spawn(
        mut command: Command,
        limits: Limits,
        confine: impl Fn() -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let owner = std::process::id() as pid_t;
        // SAFETY: both functions make system calls and nothing else.
        unsafe { command.pre_exec(move || fork_under_keeper(owner).and_then(|()| confine())) };
        Ok(Self { child: command.spawn()?, limits })
    }

    /// Waits until the command has ended, or its processes together pass a limit.
    pub(crate) async fn watch(&mut self) -> Option<Limit> {
        while tokio::time::timeout(WATCH_INTERVAL, self.child.wait()).await.is_err() {
            if let Some(limit) = usage::limit_passed(self.child.id()?, self.limits) {
                return Some(limit);
            }
        }
        None
    }

    /// Ends whatever still runs, and waits until it is gone.
    pub(crate) async fn end(&mut self) -> io::Result<ExitStatus> {
        self.tell_keeper_to_end();
        self.child.wait().await
    }

    fn tell_keeper_to_end(&self) {
        if let Some(keeper) = self.child.id() {
            // SAFETY: `kill` touches no memory, and a child keeps its id until it is waited for.
            unsafe { libc::kill(keeper as pid_t, libc::SIGTERM) };
        }
    }
}

impl Drop for ProcessTree {
    /// Waits a moment, because the workspace is usually removed next.
    fn drop(&mut self) {
        self.tell_keeper_to_end();
        let deadline = Instant::now() + Duration::from_secs(1);
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Returns in the command's process. The calling process becomes its keeper.
fn fork_under_keeper(owner: pid_t) -> io::Result<()> {
    // SAFETY: the pointers are to live locals, and every call may follow a fork.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&raw mut all);
        check(libc::sigprocmask(libc::SIG_SETMASK, &raw const all, &raw mut before))?;
        // A session without a terminal, so that the command cannot type into the user's.
        check(libc::setsid())?;
        check(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1))?;
        check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM))?;
        if libc::getppid() != owner {
            libc::_exit(1);
        }
        let command = libc::fork();
        check(command)?;
        if command > 0 {
            libc::setpgid(command, command);
            close_descriptors(0, 0);
            let code = wait_for(command);
            libc::killpg(command, libc::SIGKILL);
            kill_children();
            while libc::wait(std::ptr::null_mut()) > 0 {
                kill_children();
            }
            libc::_exit(code);
        }
        close_descriptors(3, libc::CLOSE_RANGE_CLOEXEC);
        check(libc::setpgid(0, 0))?;
        check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))?;
        check(libc::sigprocmask(libc::SIG_SETMASK, &raw const before, std::ptr::null_mut()))
    }
}

/// Closes the descriptors from `first` on, or with a flag marks them to close on `exec`.
fn close_descriptors(first: c_uint, flags: c_uint) {
    // SAFETY: after the fork, nothing in this process uses them again.
    unsafe {
        // Linux before 5.11 needs a call for each.
        if libc::syscall(libc::SYS_close_range, first, c_uint::MAX, flags) < 0 {
            for descriptor in first as c_int..libc::sysconf(libc::_SC_OPEN_MAX) as c_int {
                match flags {
                    0 => libc::close(descriptor),
                    _ => libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC),
                };
            }
        }
    }
}

/// The command's exit code, or that of a killed command once the keeper is told to end.
fn wait_for(command: pid_t) -> c_int {
    // SAFETY: the pointers are to live locals.
    unsafe {
        let (mut awaited, mut status) = (std::mem::zeroed(), 0);
        libc::sigemptyset(&raw mut awaited);
        libc::sigaddset(&raw mut awaited, libc::SIGCHLD);
        libc::sigaddset(&raw mut awaited, libc::SIGTERM);
        while libc::sigwaitinfo(&raw const awaited, std::ptr::null_mut()) != libc::SIGTERM {
            while let ended @ 1.. = libc::waitpid(-1, &raw mut status, libc::WNOHANG) {
                if ended == command && libc::WIFEXITED(status) {
                    return libc::WEXITSTATUS(status);
                } else if ended == command {
                    return 128 + libc::WTERMSIG(status);
                }
            }
        }
    }
    128 + libc::SIGKILL
}

/// Kills a batch of this process's children. Their own children then become ours.
fn kill_children() {
    let mut buffer = [0u8; 4096];
    // SAFETY: the path is a C string, and the buffer is as long as `read` is told.
    let length = unsafe {
        let list = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY);
        let length = libc::read(list, buffer.as_mut_ptr().cast(), buffer.len());
        libc::close(list);
        length.max(0) as usize
    };
    // An id without its space was cut short by the buffer, and is someone else's.
    let ids = str::from_utf8(&buffer[..length]).unwrap_or_default().split_inclusive(' ');
    for child in ids.filter_map(|id| id.strip_suffix(' ')?.parse().ok()) {
        // SAFETY: `kill` touches no memory, and a child keeps its id until it is waited for.
        unsafe { libc::kill(child, libc::SIGKILL) };
    }
}
