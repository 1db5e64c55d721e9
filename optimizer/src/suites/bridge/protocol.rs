//! What is said to an outside environment, and what it answers. docs/environments.md explains it.

use std::collections::BTreeMap;

use harness_tuner_core::model::{self, Message, Reply};
use harness_tuner_core::{Action, Observation, Tool, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Setup;
use crate::suites::Split;

#[derive(Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(super) enum Request<'a> {
    Describe {
        #[serde(flatten)]
        setup: &'a Setup,
    },
    Open {
        task: &'a Value,
        settings: &'a Map<String, Value>,
        #[serde(flatten)]
        setup: &'a Setup,
    },
    Act(&'a Action),
    Solve,
    Grade {
        reply: Option<&'a str>,
    },
    /// The judge's answer to `ask_judge`.
    Judged {
        text: &'a str,
    },
}

impl Request<'_> {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Describe { .. } => "describe",
            Self::Open { .. } => "open",
            Self::Act(_) => "act",
            Self::Solve => "solve",
            Self::Grade { .. } => "grade",
            Self::Judged { .. } => "judged",
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Description {
    /// Each is a [`Listed`], with any further fields that the program wants back.
    pub tasks: Vec<Value>,
    pub tools: Vec<Tool>,
    #[serde(default)]
    pub settings: BTreeMap<String, Vec<Value>>,
    #[serde(default)]
    pub fails_if_cut_short: bool,
    #[serde(default)]
    pub asks_judge: bool,
}

#[derive(Deserialize)]
pub(super) struct Listed {
    pub id: String,
    pub split: Option<Split>,
    pub group: Option<String>,
    #[serde(default)]
    pub secrets: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Opened {
    pub task: String,
    /// This task's tools, if they are not all of the suite's.
    pub tools: Option<Vec<Tool>>,
    pub state: Option<State>,
    #[serde(default)]
    pub ends_itself: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct State {
    text: String,
    choices: BTreeMap<String, Vec<Value>>,
}

impl From<State> for Observation {
    fn from(State { text, choices }: State) -> Self {
        Self { text, choices, choices_expire: true }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Acted {
    output: String,
    ok: Option<bool>,
    exit_code: Option<i64>,
    done: bool,
    state: Option<State>,
}

impl From<Acted> for ToolResult {
    fn from(Acted { output, ok, exit_code, done, state }: Acted) -> Self {
        let ok = ok.or(exit_code.map(|code| code == 0));
        Self { output, ok, exit_code, done, observation: state.map(Into::into), ..Self::default() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Solved {
    /// The final reply that goes with the solution. `None` if the task has no solution.
    pub reply: Option<String>,
}

/// A score, or first a question for the study's judge.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Graded {
    pub score: Option<f64>,
    #[serde(default)]
    pub feedback: String,
    pub ask_judge: Option<Vec<Said>>,
}

#[derive(Deserialize)]
#[serde(tag = "role", content = "content", rename_all = "snake_case")]
pub(super) enum Said {
    System(String),
    User(String),
    Assistant(String),
}

pub(super) fn question(conversation: Vec<Said>) -> model::Request {
    let mut request = model::Request::default();
    for said in conversation {
        match said {
            Said::System(text) => request.system += &text,
            Said::User(text) => request.messages.push(Message::User(text)),
            Said::Assistant(text) => request.messages.push(Message::Assistant(Reply::saying(text))),
        }
    }
    request
}
