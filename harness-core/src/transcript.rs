//! The record of one task. It is the controller's whole state.

use serde::{Deserialize, Serialize};

use crate::api::Reply;
use crate::graph::{Certificate, Graph};
use crate::{Action, Observation, Tool, ToolResult};

/// What the agent is given at the start. It holds nothing of the hidden grader.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Opening {
    pub task: String,
    pub tools: Vec<Tool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observation: Option<Observation>,
    /// The check that the agent may run itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_check: Option<Action>,
    /// What the user will say after each final reply, which the model is not shown before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<String>,
    /// The environment says when the task is over, so the model is offered no way to finish.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ends_itself: bool,
    /// The model has no native tool calls, so the `native` format becomes `json`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub text_only: bool,
    /// The agent is another program, whose turn we end only straight after its public check passed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Transcript {
    pub opening: Opening,
    pub turns: Vec<Turn>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
}

/// One reply of the model, and all that followed before the next. Context policies work on whole
/// turns, so they cannot part a call from its result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub reply: Reply,
    /// The actions that the reply asks for now.
    pub intents: Vec<Intent>,
    /// The actions that it asks for later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graph: Option<Graph>,
    /// Why the reply's graph was dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graph_fault: Option<String>,
    /// One step for each intent, then the reused steps.
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish: Option<Finish>,
    /// What the user said next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub action: Action,
    /// Why the action cannot run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub action: Action,
    pub result: ToolResult,
    /// Present when the step ran without a model call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
    /// What the selector said about this step's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selection>,
    /// The model was called after this step and its reply discarded (mode `call_anyway`).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub called_anyway: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    /// The position of the chosen option.
    Picked(usize),
    Abstained,
}

/// The final reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finish {
    pub reply: String,
    /// Present when a stored decision finished the task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
}

/// Text that stands in for the first `turns` turns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub turns: usize,
    pub text: String,
}

impl Turn {
    pub fn reused_steps(&self) -> &[Step] {
        self.steps.get(self.intents.len()..).unwrap_or_default()
    }

    pub fn certificates(&self) -> impl DoubleEndedIterator<Item = &Certificate> {
        let of_steps = self.steps.iter().map(|step| &step.certificate);
        of_steps.chain(self.finish.iter().map(|finish| &finish.certificate)).flatten()
    }

    /// The state in which the turn left the environment, if the environment shows one.
    pub fn observation(&self) -> Option<&Observation> {
        self.steps.iter().rev().find_map(|step| step.result.observation.as_ref())
    }
}

impl Transcript {
    pub fn new(opening: Opening) -> Self {
        Self { opening, ..Self::default() }
    }

    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.turns.iter().flat_map(|turn| &turn.steps)
    }

    pub fn certificates(&self) -> impl DoubleEndedIterator<Item = &Certificate> {
        self.turns.iter().flat_map(Turn::certificates)
    }

    pub fn final_reply(&self) -> Option<&str> {
        Some(&self.turns.last()?.finish.as_ref()?.reply)
    }

    /// The environment's state after the first `turns` turns.
    pub fn observation_after(&self, turns: usize) -> Option<&Observation> {
        let latest = self.turns[..turns].iter().rev().find_map(Turn::observation);
        latest.or(self.opening.observation.as_ref())
    }

    /// Adds a step to the current turn.
    pub fn push_step(
        &mut self,
        action: Action,
        certificate: Option<Certificate>,
        result: ToolResult,
    ) {
        if let Some(turn) = self.turns.last_mut() {
            turn.steps.push(Step { action, result, certificate, ..Step::default() });
        }
    }

    /// Changes the latest step of the current turn.
    pub fn amend_step(&mut self, change: impl FnOnce(&mut Step)) {
        self.turns.last_mut().and_then(|turn| turn.steps.last_mut()).map(change);
    }

    /// Has the user say the next of the opening's follow-ups. False if there is none left.
    pub fn follow_up(&mut self) -> bool {
        let said = self.turns.iter().filter(|turn| turn.follow_up.is_some()).count();
        let next = self.opening.follow_ups.get(said).zip(self.turns.last_mut());
        next.map(|(text, turn)| turn.follow_up = Some(text.clone())).is_some()
    }

    /// Ends the current turn with a final reply.
    pub fn finish(&mut self, finish: Finish) {
        if let Some(turn) = self.turns.last_mut() {
            turn.finish = Some(finish);
        }
    }
}
