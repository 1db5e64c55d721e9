//! A user's own program as the agent. It gets a task as JSON, and prints its final reply.

use harness_tuner_core::Opening;
use harness_tuner_core::env::{Finished, Limit, Shell};
use serde_json::json;

use super::run::Runner;
use crate::agents::Fault;
use crate::agents::own::{converse, spawn};
use crate::suites::Task;
use crate::suites::tasks::Dialogue;

/// The program's standard input. It holds nothing of the graders.
pub(super) fn input(
    task: &Task,
    opening: &Opening,
    dialogue: Option<&Dialogue>,
    shell: &Shell,
) -> String {
    let task = json!({
        "id": task.id,
        "prompt": opening.task,
        "follow_ups": opening.follow_ups,
        "input": dialogue.map(|dialogue| &dialogue.input),
        "workspace": shell.workspace().path().to_string_lossy(),
    });
    format!("{task}\n")
}

/// The rollout's token takes the place of the keys, so a request that goes around the gateway is
/// refused, and cannot spend outside the budget.
pub(super) async fn run(
    runner: &Runner,
    input: &str,
    origin: &str,
    token: &str,
) -> Result<Finished, Fault> {
    let base_url = format!("{origin}/v1");
    let mut variables =
        vec![("OPENAI_BASE_URL", base_url.as_str()), ("ANTHROPIC_BASE_URL", origin)];
    let keys =
        ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].into_iter().chain(runner.key_name.as_deref());
    variables.extend(keys.map(|name| (name, token)));
    let mut process = spawn(&runner.command, &runner.folder, &variables)?;
    let Ok(ended) =
        tokio::time::timeout(runner.timeout, converse(&mut process, input.into())).await
    else {
        return Ok(Finished { code: 124, limit: Some(Limit::Time), ..Finished::default() });
    };
    let (status, stdout, stderr) =
        ended.map_err(|error| Fault::Infrastructure(format!("running the agent: {error}")))?;
    Ok(Finished { code: status.code().unwrap_or(-1), stdout, stderr, limit: None })
}
