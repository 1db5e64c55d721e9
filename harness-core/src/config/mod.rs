//! A harness configuration: everything that the search may tune. Every field is optional, and an
//! empty configuration changes nothing about an agent.

mod frozen;
mod results;
mod reuse;
mod validate;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use frozen::{ConfigFile, FROZEN_FORMAT, Frozen, TunedWith};
pub use results::{KnownResults, ResultFormat};
pub use reuse::{After, Reuse, ReuseMode, Rule, SelectorUse, Then};

use crate::{Action, Template};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Defines a section whose fields may all be left out, and are left out when written back.
macro_rules! section {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$field_doc])* #[serde(skip_serializing_if = "crate::config::is_default")] pub $field: $kind,)*
        }
    };
}
use section;

section! {
    /// How the loop between a model and its tools behaves.
    Config {
        prompt: Prompt,
        tools: Tools,
        context: Context,
        reuse: Reuse,
        stop: Stop,
        sampling: Sampling,
        /// Settings that the environment declares, such as how a page is shown.
        env: Map<String, Value>,
    }
}

section! {
    /// What the model is told.
    Prompt {
        /// The system prompt. `original` is an outside agent's own.
        system: Option<Template>,
        /// The first user message, from `task`, `observation` and `public_check`.
        task: Option<Template>,
        /// What the model reads after acting, from `result` and `task`.
        result: Option<Template>,
        /// Show the environment's first look, such as a list of files, with the task.
        first_look: bool,
        /// How many examples to show: those most like the task. All, if left out.
        examples_shown: Option<usize>,
        /// Solved tasks to learn from.
        examples: Vec<Example>,
    }
}

section! {
    /// A solved task.
    Example {
        /// The id of the training task that it was taken from.
        from: Option<String>,
        task: String,
        observation: String,
        actions: Vec<Action>,
        /// The final reply.
        reply: Option<String>,
    }
}

section! {
    /// Which tools the model has, and how it calls them.
    Tools {
        /// The names of the tools to offer. All, if left out.
        offered: Option<Vec<String>>,
        /// Descriptions that replace the tools' own, by name.
        descriptions: BTreeMap<String, String>,
        format: ActionFormat,
        /// Hold `json` and `lines` replies to a grammar where the server can. True if left out.
        constrain: Option<bool>,
        /// Explain `json` and `lines` in the system prompt. True if left out.
        explain: Option<bool>,
        /// Behind the gateway: the command that is the public check.
        check: Option<String>,
        /// Behind the gateway: how to read each tool's results, by name.
        results: BTreeMap<String, ResultFormat>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionFormat {
    /// The provider's own tool calls.
    #[default]
    Native,
    /// One JSON object a reply.
    Json,
    /// One line an action.
    Lines,
}

section! {
    /// How much of the history the model reads again. Once reasoning is signed only clipping
    /// goes on, because text that was sent once must not change.
    Context {
        /// Show only this many of the latest turns.
        keep_last: Option<usize>,
        /// Cut the middle out of each result longer than this many characters.
        clip_chars: Option<usize>,
        /// Hide the results of all but this many of the latest turns.
        mask_after: Option<usize>,
        /// Move the mask this many turns at a time, so that the provider's cache lasts between
        /// moves. 4 if left out.
        mask_step: Option<usize>,
        /// Leave out the reasoning and commentary of all but the latest turn.
        drop_reasoning: bool,
        /// Leave out the content of a file that a later action wrote again.
        keep_last_write: bool,
        /// Past this many turns, have the model summarise the older half.
        summarize_after: Option<usize>,
    }
}

section! {
    /// When to give up, or to finish early. Limits are checked before each model call.
    Stop {
        /// Replies of the task model. The native loop allows 50 if left out.
        max_calls: Option<usize>,
        max_tokens: Option<u64>,
        max_usd: Option<f64>,
        max_seconds: Option<f64>,
        /// Turns in a row that repeat the actions and results of the turn before.
        max_repeats: Option<usize>,
        /// Turns in a row that bring no result that is new.
        max_stalls: Option<usize>,
        /// Finish as soon as the task's public check passes.
        on_public_check: bool,
    }
}

section! {
    /// Settings for the model. Those left out are left to the server.
    Sampling {
        temperature: Option<f64>,
        top_p: Option<f64>,
        max_output_tokens: Option<u64>,
        /// As the provider names it, such as `low`.
        reasoning_effort: Option<String>,
    }
}
