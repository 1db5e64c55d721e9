//! The `reuse` section: which decisions run without another model call.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::section;

section! {
    /// Decision reuse.
    Reuse {
        /// If left out, rules run as under `full` and the model is not invited to write graphs.
        mode: Option<ReuseMode>,
        /// Invite the model to write graphs. If left out, any `mode` but `off` does.
        invite: Option<bool>,
        /// The most reused steps in a row. 8 if left out.
        max_steps: Option<usize>,
        selector: SelectorUse,
        /// Behind the gateway: let the model's graph finish a task, once `tools.check` has passed.
        may_finish: bool,
        rules: Vec<Rule>,
    }
}

impl Reuse {
    pub fn mode(&self) -> ReuseMode {
        self.mode.unwrap_or(ReuseMode::Full)
    }

    pub fn invites(&self) -> bool {
        self.invite.unwrap_or(self.mode.is_some_and(|mode| mode != ReuseMode::Off))
    }

    pub fn max_steps(&self) -> usize {
        self.max_steps.unwrap_or(8)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReuseMode {
    /// The graph lasts, and calls are skipped.
    Full,
    /// The graph is dropped after one step.
    SingleUse,
    /// The graph runs, and the model is still called.
    CallAnyway,
    /// The graph never runs.
    Off,
}

/// When the selector model is consulted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SelectorUse {
    /// Never: what it would settle goes back to the model.
    Never,
    /// When several steps are eligible, or a guard is in prose.
    #[default]
    WhenNeeded,
    /// Before every reused step.
    Always,
}

section! {
    /// A decision stored in the configuration.
    Rule {
        after: After,
        /// A guard over `result`. "The step succeeded" if left out.
        when: Option<String>,
        /// A guard in prose, which the selector judges.
        ask: Option<String>,
        then: Then,
    }
}

section! {
    /// The steps that a rule follows. All the given parts must hold.
    After {
        tool: Option<String>,
        /// An expression over the step's `args`.
        r#where: Option<String>,
        /// Whether the step ran the task's public check.
        public_check: Option<bool>,
    }
}

section! {
    /// What a rule does: one of `tool`, `public_check` and `finish`.
    Then {
        tool: Option<String>,
        /// Text may bind `{{ task }}`, or an argument of the step before such as `{{ args.path }}`.
        args: Map<String, Value>,
        /// Run the task's public check.
        public_check: bool,
        /// End the task with this reply.
        finish: Option<String>,
    }
}

/// A rule in words.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { after, when, ask, then } = self;
        match (after.public_check, &after.tool) {
            (Some(true), _) | (_, None) => write!(f, "after the public check")?,
            (_, Some(tool)) => write!(f, "after `{tool}`")?,
        }
        if let Some(condition) = &after.r#where {
            write!(f, " where {condition}")?;
        }
        write!(f, ", if {}", when.as_deref().unwrap_or("it succeeded"))?;
        if let Some(ask) = ask {
            write!(f, " and the selector finds that {ask}")?;
        }
        match (&then.finish, &then.tool) {
            (Some(reply), _) => write!(f, ", finish with {reply:?}"),
            (None, Some(tool)) => write!(f, ", run {tool} {}", Value::Object(then.args.clone())),
            (None, None) => write!(f, ", run the public check"),
        }
    }
}
