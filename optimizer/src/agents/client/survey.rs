//! Starting an outside agent only to see its first request, which goes no further.

use std::path::Path;

use harness_tuner_core::gateway::Event;
use harness_tuner_core::model::ModelSpec;
use harness_tuner_core::{Config, Tool};
use serde_json::Value;

use super::run::{Listener, Runner};
use super::{policy, record};
use crate::agents::Fault;
use crate::study::StudySpec;
use crate::suites::{Suite, Task};

/// What one start of the agent shows, with no model call.
#[derive(Default)]
pub struct Survey {
    pub tools: Vec<Tool>,
    /// The task's public check.
    pub check: Option<String>,
    /// The request, under the configuration.
    pub body: Value,
}

impl Listener for Survey {
    async fn hear(&mut self, event: Event) -> bool {
        match event {
            Event::Seen(transcript) => self.tools = transcript.opening.tools,
            Event::Sending(body) => self.body = serde_json::from_slice(&body).unwrap_or_default(),
            _ => {}
        }
        self.body.is_null()
    }
}

/// The agent as it is shipped. The check is kept only if all the tasks have the same.
pub async fn survey(spec: &StudySpec, folder: &Path, suite: &dyn Suite) -> Result<Survey, Fault> {
    if let Some((name, install)) = spec.agent.kind.program().map(|program| program.command())
        && spec.agent.run.is_empty()
        && which::which(name).is_err()
    {
        return Err(Fault::Fatal(format!("`{name}` is not on PATH\n  fix: {install}")));
    }
    let first = suite.tasks().first().ok_or_else(|| Fault::Fatal("there are no tasks".into()))?;
    let survey = first_request(spec, folder, suite, first, &Config::default()).await?;
    let is_shared = suite
        .tasks()
        .iter()
        .all(|task| task.record["public_check"] == first.record["public_check"]);
    Ok(Survey { check: survey.check.filter(|_| is_shared), ..survey })
}

/// Starts the agent on a task, and ends it at its first request that has tools.
pub async fn first_request(
    spec: &StudySpec,
    folder: &Path,
    suite: &dyn Suite,
    task: &Task,
    config: &Config,
) -> Result<Survey, Fault> {
    let mut runner = Runner::new(spec, folder);
    runner.model = ModelSpec { api_key_env: None, ..runner.model };
    let mut work = runner.prepare(suite, task, config).await?;
    let mut survey = Survey { check: work.check.clone(), ..Survey::default() };
    let finished = runner.run(&mut work, policy(config)?, &mut survey).await?.unwrap_or_default();
    match survey.body["model"].as_str() {
        Some(name) if name == runner.model.name() => Ok(survey),
        Some(name) => Err(Fault::Fatal(format!(
            "the agent calls the model `{name}`, and the study's is `{}`\n  fix: make them the same",
            runner.model.name()
        ))),
        None if runner.program.is_some() => Err(record::failure(&finished)),
        None => Err(Fault::Fatal(format!(
            "{}\n  fix: see that the program runs here. Its first request must go to OPENAI_BASE_URL or \
             ANTHROPIC_BASE_URL, with the key in its environment, and must offer tools",
            record::failure(&finished)
        ))),
    }
}
