//! Suites: tasks, the environments in which they are done, and their hidden graders.

pub mod bridge;
pub mod coding;
pub mod miniwob;
pub mod probe;
pub mod questions;
pub(crate) mod records;
mod selection;
mod shares;
pub mod tasks;
pub mod wheel;
mod workbench;

use std::sync::Arc;

use async_trait::async_trait;
use harness_tuner_core::env::{EnvError, Environment, Shell};
use harness_tuner_core::model::Request;
use harness_tuner_core::{Digest, Tool, Transcript};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::selection::Selection;
pub use self::shares::{Order, Shares};
pub use self::workbench::Workbench;

/// A name in a configuration's `env`, and its values, the default first.
pub type Setting = (String, Vec<Value>);

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl std::fmt::Display for Split {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&crate::name_of(self))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub id: String,
    /// Tasks of one group always share a split.
    pub group: Option<String>,
    /// The task's own split, which wins over the study's shares.
    pub split: Option<Split>,
    /// A hash of all that the task starts from and is graded by, its files included.
    pub content: Digest,
    /// The task as the user wrote it, for agents that are outside programs.
    pub record: Value,
    /// Answers, hidden checks and references: text that no proposed edit may copy.
    pub secrets: Vec<String>,
}

/// The hidden grader's judgement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grade {
    /// From 0 to 1. A task is solved at 1.
    pub score: f64,
    /// Why, for the proposer and for people.
    pub feedback: String,
}

impl Grade {
    pub fn passed(passed: bool, feedback: impl Into<String>) -> Self {
        Self { score: f64::from(passed), feedback: feedback.into() }
    }

    /// Both graders' judgement: the scores multiply.
    pub fn and(self, other: Self) -> Self {
        let reasons = [self.feedback, other.feedback].into_iter().filter(|why| !why.is_empty());
        Self { score: self.score * other.score, feedback: reasons.collect::<Vec<_>>().join("; ") }
    }

    pub fn is_solved(&self) -> bool {
        self.score >= 1.0
    }
}

pub enum Grading {
    Done(Grade),
    Asks(Request),
}

/// One try at one task. Dropping it ends its processes and removes its files.
#[async_trait]
pub trait Trial: Environment {
    /// Judges the environment's state and the final reply, after the agent has stopped.
    async fn grade(&mut self, transcript: &Transcript) -> Result<Grade, EnvError>;

    /// The same, for a grader that may first put questions to the study's judge. It is called again
    /// with each `answer`.
    async fn grade_asking(
        &mut self,
        transcript: &Transcript,
        _answer: Option<&str>,
    ) -> Result<Grading, EnvError> {
        self.grade(transcript).await.map(Grading::Done)
    }

    /// The sandbox and workspace in which an outside agent can do the task.
    fn shell(&self) -> Option<&Shell> {
        None
    }

    /// Applies the task's reference solution to an opened trial, and returns the final reply that
    /// goes with it. `None` if the task has no reference.
    async fn apply_reference(&mut self) -> Result<Option<String>, EnvError> {
        Ok(None)
    }
}

#[async_trait]
pub trait Suite: Send + Sync {
    fn tasks(&self) -> &[Arc<Task>];

    /// Starts what trials need, such as a browser or a sandbox, and returns the tools that an agent
    /// will have. It fails with the way to get whatever is missing.
    async fn prepare(&self) -> Result<Vec<Tool>, EnvError>;

    /// The settings that a configuration's `env` may hold.
    fn settings(&self) -> Vec<Setting> {
        Vec::new()
    }

    /// Whether its own grader may put questions to the study's judge.
    fn asks_judge(&self) -> bool {
        false
    }

    /// The kind of task that this is, where results are also given for each kind.
    fn subset(&self, _task: &Task) -> Option<String> {
        None
    }

    /// Whether an episode that is cut short always fails, as when only the final reply is graded.
    fn fails_if_cut_short(&self, _task: &Task) -> bool {
        false
    }

    /// What a task says and expects of a conversation.
    fn dialogue(&self, _task: &Task) -> Option<&tasks::Dialogue> {
        None
    }

    /// What a judge model must find, after the trial's own grader has had its say.
    fn rubric(&self, task: &Task) -> Option<&tasks::Rubric> {
        self.dialogue(task)?.rubric.as_ref()
    }

    /// A new trial, not yet opened.
    async fn trial(
        &self,
        task: &Task,
        settings: &Map<String, Value>,
    ) -> Result<Box<dyn Trial>, EnvError>;
}

/// The subset of each task that has one, by the task's id.
pub type Subsets = std::collections::HashMap<String, String>;
