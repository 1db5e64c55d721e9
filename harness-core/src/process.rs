//! Child processes that do not outlive their owner.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Stdio};
use std::sync::LazyLock;

use tokio::process::{Child, Command};

/// Keeps a list of process groups, and kills them when its input ends, as it does when we die.
/// Linux's parent-death signal would miss grandchildren, and setting it needs a real `fork`, whose
/// time grows with our memory.
const WATCH: &str = r#"
groups=' '
while read -r change group; do
  case $change in
    add) groups="$groups$group " ;;
    remove) groups="${groups%% $group *} ${groups#* $group }" ;;
  esac
done
for group in $groups; do kill -s KILL -- "-$group"; done
"#;

static WATCHDOG: LazyLock<io::Result<ChildStdin>> = LazyLock::new(|| {
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", WATCH]).env_clear().current_dir("/").process_group(0);
    let watchdog = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    watchdog?.stdin.ok_or(io::ErrorKind::BrokenPipe.into())
});

/// A child in a process group of its own. The whole group is killed when this is dropped, and when
/// this process ends in any way.
pub struct Supervised {
    pub child: Child,
    group: Option<u32>,
    watchdog: &'static ChildStdin,
}

impl Supervised {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let watchdog = WATCHDOG.as_ref().map_err(io::Error::other)?;
        let child = command.process_group(0).kill_on_drop(true).spawn()?;
        let supervised = Self { group: child.id(), child, watchdog };
        supervised.group.map_or(Ok(()), |group| supervised.tell("add", group))?;
        Ok(supervised)
    }

    #[expect(unsafe_code, reason = "std cannot signal a process group")]
    pub fn kill(&mut self) {
        if let Some(group) = self.group.take() {
            // SAFETY: `killpg` touches no memory.
            unsafe { libc::killpg(group as libc::pid_t, libc::SIGKILL) };
            // A watchdog that is gone has no list to keep.
            let _ = self.tell("remove", group);
        }
    }

    /// One write, so that the lines of two threads do not mix.
    fn tell(&self, change: &str, group: u32) -> io::Result<()> {
        { self.watchdog }.write_all(format!("{change} {group}\n").as_bytes())
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.kill();
    }
}
