//! The running copies of an environment's program. Each does one episode at a time.

use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use harness_tuner_core::env::EnvError;
use harness_tuner_core::process::Supervised;
use harness_tuner_core::{Digest, text};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};

use super::protocol::Request;

const MAX_ANSWER_BYTES: u64 = 64 << 20;
const LOG_TAIL_BYTES: u64 = 1500;

/// How to start a program.
pub struct Launch {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    /// The longest wait for one answer.
    pub timeout: Duration,
    /// Changes when the program does, so that older rollouts are no evidence for it.
    pub version: Digest,
}

/// Programs that are between episodes. They are kept, since some take seconds to start.
pub(super) struct Pool {
    launch: Launch,
    idle: Mutex<Vec<Link>>,
}

impl Pool {
    pub(super) fn new(launch: Launch) -> Self {
        Self { launch, idle: Mutex::default() }
    }

    pub(super) fn take(&self) -> Result<Link, EnvError> {
        while let Some(mut link) = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop() {
            if matches!(link.process.child.try_wait(), Ok(None)) {
                return Ok(link);
            }
        }
        let program = self.launch.program.display();
        Link::start(&self.launch)
            .map_err(EnvError::during(&format!("cannot start `{program}`, the suite's program")))
    }

    pub(super) fn give_back(&self, link: Link) {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).push(link);
    }
}

/// One running program. Dropping it kills the program and removes its temporary files.
pub(super) struct Link {
    process: Supervised,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    timeout: Duration,
    scratch: TempDir,
}

impl Link {
    fn start(launch: &Launch) -> io::Result<Self> {
        let scratch = tempfile::Builder::new().prefix("harness-tuner-env").tempdir()?;
        let mut command = Command::new(&launch.program);
        command.args(&launch.arguments).current_dir(&launch.folder).env("TMPDIR", scratch.path());
        let log = std::fs::File::create(scratch.path().join("stderr"))?;
        let mut process =
            Supervised::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log))?;
        let pipes = process.child.stdin.take().zip(process.child.stdout.take());
        let (requests, answers) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let (answers, timeout) = (BufReader::new(answers), launch.timeout);
        Ok(Self { process, requests, answers, timeout, scratch })
    }

    pub(super) async fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request<'_>,
    ) -> Result<T, EnvError> {
        let problem = match tokio::time::timeout(self.timeout, self.exchange(request)).await {
            Ok(Ok(answer)) => match answer.get("error") {
                Some(error) => error.as_str().map_or_else(|| error.to_string(), String::from),
                None => match serde_json::from_value(answer) {
                    Ok(answer) => return Ok(answer),
                    Err(error) => format!("its answer is not in the documented form: {error}"),
                },
            },
            Ok(Err(error)) => format!("{error}\n{}", self.log_tail().unwrap_or_default()),
            Err(_) => format!(
                "no answer came in {} s; flush each answer, or raise `suite.timeout_seconds`",
                self.timeout.as_secs()
            ),
        };
        let problem = text::clip(problem.trim(), 2000);
        Err(EnvError(format!("the environment failed at `{}`: {problem}", request.name())))
    }

    async fn exchange(&mut self, request: &Request<'_>) -> io::Result<Value> {
        let ended = || io::Error::other("its program ended");
        let line = serde_json::to_string(request)? + "\n";
        self.requests.write_all(line.as_bytes()).await.map_err(|_| ended())?;
        let mut answers = (&mut self.answers).take(MAX_ANSWER_BYTES);
        loop {
            let mut line = Vec::new();
            answers.read_until(b'\n', &mut line).await?;
            match line.first() {
                _ if answers.limit() == 0 => {
                    let megabytes = MAX_ANSWER_BYTES >> 20;
                    return Err(io::Error::other(format!("it wrote more than {megabytes} MiB")));
                }
                None => return Err(ended()),
                Some(b'{') => return Ok(serde_json::from_slice(&line)?),
                // Libraries print to standard output too.
                Some(_) => {}
            }
        }
    }

    fn log_tail(&self) -> io::Result<String> {
        let mut log = std::fs::File::open(self.scratch.path().join("stderr"))?;
        log.seek(io::SeekFrom::Start(log.metadata()?.len().saturating_sub(LOG_TAIL_BYTES)))?;
        let mut tail = Vec::new();
        log.take(LOG_TAIL_BYTES).read_to_end(&mut tail)?;
        Ok(String::from_utf8_lossy(&tail).into_owned())
    }
}
