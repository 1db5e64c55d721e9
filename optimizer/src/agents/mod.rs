//! Agents: the ways in which a configuration is put to work on a task.

pub mod client;
mod command;
mod judge;
mod kin;
mod native;
mod own;

use std::sync::Arc;

use async_trait::async_trait;
use harness_tuner_core::env::EnvError;
use harness_tuner_core::model::{Cache, ModelError};
use harness_tuner_core::{Digest, EpisodeError, Ledger, MeterError, Outcome};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::judge::Graders;
pub use self::judge::Judge;
use self::kin::Kin;
use crate::study::{AgentKind, Study};
use crate::suites::{Grade, Task};

/// One rollout to run.
#[derive(Clone, Debug)]
pub struct Job {
    pub config: Arc<Value>,
    pub task: Arc<Task>,
    /// Counts up when the same configuration is run on the same task again on purpose.
    pub replicate: u32,
    /// Whether the request cache may answer.
    pub may_use_cache: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Graded {
    pub grade: Grade,
    /// `None` for a program that keeps its transcript to itself.
    pub outcome: Option<Outcome>,
}

/// Why a rollout has no grade.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Fault {
    /// Worth another try: an outage, a crashed browser, a program that exited non-zero.
    #[error("{0}")]
    Infrastructure(String),
    /// The configuration cannot work, as when the server refuses its requests.
    #[error("{0}")]
    Unworkable(String),
    /// No rollout can succeed: a bad key, a missing program, a full disk.
    #[error("{0}")]
    Fatal(String),
    #[error("the budget of {0} is used up")]
    OverBudget(String),
}

#[async_trait]
pub trait Agent: Send + Sync {
    /// Does the task and has it graded. Every request goes into `ledger`.
    async fn roll_out(&self, job: &Job, ledger: &mut Ledger) -> Result<Graded, Fault>;

    /// For a deterministic agent: a hash that jobs share if they differ only in their limits.
    fn kinship(&self, _job: &Job) -> Option<Digest> {
        None
    }

    /// Whether an episode that is cut short always fails this task.
    fn fails_if_cut_short(&self, _task: &Task) -> bool {
        false
    }

    /// The agent's own model, so that the proposer need not load it again.
    fn model(&self) -> Option<harness_tuner_core::model::Client> {
        None
    }
}

/// Connects the study's agent to its models.
pub async fn connect(study: &Study, cache: Arc<dyn Cache>) -> anyhow::Result<Arc<dyn Agent>> {
    let kind = study.spec.agent.kind;
    Ok(match study.suite.clone().filter(|_| kind != AgentKind::Command) {
        Some(suite) if kind.is_behind_gateway() => {
            Arc::new(client::Outside::connect(study, suite).await?)
        }
        Some(suite) => Arc::new(native::Native::connect(study, suite, cache).await?),
        None => Arc::new(command::Program::new(study)),
    })
}

impl From<MeterError> for Fault {
    fn from(error: MeterError) -> Self {
        match error {
            MeterError::Exhausted(budget) => Self::OverBudget(budget),
            MeterError::Storage(_) => Self::Fatal(error.to_string()),
        }
    }
}

impl From<EnvError> for Fault {
    fn from(error: EnvError) -> Self {
        Self::Infrastructure(error.0)
    }
}

impl From<ModelError> for Fault {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Meter(error) => error.into(),
            ModelError::Unavailable { .. } => Self::Infrastructure(error.to_string()),
            ModelError::Unusable(_) => Self::Fatal(error.to_string()),
            ModelError::Rejected(_) | ModelError::ContextOverflow(_) => {
                Self::Unworkable(error.to_string())
            }
        }
    }
}

impl From<EpisodeError> for Fault {
    fn from(error: EpisodeError) -> Self {
        match error {
            EpisodeError::Environment(error) => error.into(),
            EpisodeError::Model(error) => error.into(),
            EpisodeError::Template(error) => Self::Unworkable(error.to_string()),
        }
    }
}
