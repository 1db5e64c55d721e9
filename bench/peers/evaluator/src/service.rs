//! The three things that an outside optimiser may ask for.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use harness_tuner::agents::{self, Agent, Fault, Job};
use harness_tuner::dispatch::cost_of;
use harness_tuner::load;
use harness_tuner::store::Store;
use harness_tuner::study::{self, Study};
use harness_tuner::suites::Split;
use harness_tuner_core::model::Request;
use harness_tuner_core::{Grammar, Ledger, Role, Sampling};
use serde::Deserialize;
use serde_json::{Value, json};

const TRIES: usize = 3;

pub(crate) struct Service {
    study: Study,
    agent: Arc<dyn Agent>,
}

#[derive(Deserialize)]
pub(crate) struct Order {
    config: Value,
    task: String,
}

#[derive(Deserialize)]
pub(crate) struct Question {
    prompt: String,
    sampling: Sampling,
    seed: u64,
    form: Form,
}

/// What the fenced block of a reflection may hold.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Form {
    MaxChars(usize),
    OneOf(Vec<String>),
}

impl Service {
    pub(crate) async fn start(file: &Path, runs: &Path) -> Result<Self> {
        let study = load::study(study::source(Some(file))?, runs).await?;
        let agent = agents::connect(&study, Arc::new(Store::open(runs).await?)).await?;
        Ok(Self { study, agent })
    }

    pub(crate) fn describe(&self) -> Result<Value> {
        let study = &self.study;
        let ids = |split| study.splits.get(split).iter().map(|task| &task.id).collect::<Vec<_>>();
        Ok(json!({
            "seed": study.seed,
            "space": study.source.yaml::<Value>()?["space"],
            "halving_worth": study.objective().halving_worth,
            "tools": study.tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(),
            "train": ids(Split::Train),
            "validation": ids(Split::Validation),
            "test": ids(Split::Test),
        }))
    }

    /// A configuration that cannot work fails its task, with the reason as the feedback.
    pub(crate) async fn roll_out(&self, Order { config, task }: Order) -> Result<Value> {
        let unworkable = |problem: String| json!({"solved": false, "tokens": 0, "feedback": problem, "transcript": null});
        let found = self.study.splits.all().find(|(_, known)| known.id == task);
        let task = Arc::clone(found.with_context(|| format!("there is no task {task}"))?.1);
        let job = match self.study.checker.check(&config) {
            Ok(config) => Job { config: config.into(), task, replicate: 0, may_use_cache: true },
            Err(fault) => return Ok(unworkable(fault.problem)),
        };
        let mut tries = 0;
        loop {
            tries += 1;
            let mut ledger = Ledger::default();
            match self.agent.roll_out(&job, &mut ledger).await {
                Err(Fault::Infrastructure(_)) if tries < TRIES => {}
                Err(Fault::Unworkable(problem)) => return Ok(unworkable(problem)),
                Err(fault) => return Err(fault.into()),
                Ok(graded) => {
                    return Ok(json!({
                        "solved": graded.grade.is_solved(),
                        "tokens": cost_of(&ledger.calls).usage.tokens(),
                        "feedback": graded.grade.feedback,
                        "transcript": graded.outcome.map(|outcome| outcome.transcript),
                    }));
                }
            }
        }
    }

    /// Like the product's own proposer, the model is held to a reply that can be applied.
    pub(crate) async fn reflect(&self, question: Question) -> Result<Value> {
        let body = match question.form {
            Form::MaxChars(limit) => Grammar::Class("[^`]").up_to(limit),
            Form::OneOf(values) => Grammar::any_of(values.into_iter().map(Grammar::literal))
                .context("there is nothing to choose from")?,
        };
        let fenced = vec![Grammar::literal("```\n"), body, Grammar::literal("```")];
        let request = Request {
            sampling: question.sampling,
            seed: question.seed,
            grammar: Some(Grammar::Sequence(fenced)),
            ..Request::question("", question.prompt)
        };
        let model = self.agent.model().context("the study's agent has no model")?;
        Ok(json!(model.complete(Role::Proposer, request, &mut Ledger::default()).await?.text))
    }
}
