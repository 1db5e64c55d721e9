//! Running a user's own program, which needs no sandbox.

use std::path::Path;
use std::process::{ExitStatus, Stdio};

use harness_tuner_core::process::Supervised;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::Fault;

const MAX_OUTPUT_BYTES: u64 = 8 << 20;

/// Starts `run` in `folder`, with these variables over this process's.
pub(super) fn spawn(
    run: &[String],
    folder: &Path,
    variables: &[(&str, &str)],
) -> Result<Supervised, Fault> {
    let Some((program, arguments)) = run.split_first() else {
        return Err(Fault::Fatal("`agent.run` is empty".into()));
    };
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder.join(".")).envs(variables.iter().copied());
    Supervised::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))
        .map_err(|error| {
            Fault::Fatal(format!("cannot start `{program}`, the agent's `run`: {error}"))
        })
}

/// Gives the process its input, and returns how it ended, its output and its errors.
pub(super) async fn converse(
    process: &mut Supervised,
    input: String,
) -> std::io::Result<(ExitStatus, String, String)> {
    let child = &mut process.child;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    // A program need not read its input.
    let write = async move { stdin?.write_all(input.as_bytes()).await.ok() };
    let wait = async {
        let status = process.child.wait().await;
        // What it left running would hold the pipes open.
        process.kill();
        status
    };
    let (_, status, output, errors) =
        tokio::join!(write, wait, read_capped(stdout), read_capped(stderr));
    Ok((status?, output?, errors?))
}

async fn read_capped(pipe: Option<impl AsyncRead + Unpin>) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        (&mut pipe).take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
