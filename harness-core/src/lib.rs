//! An agent harness that reuses decisions instead of calling the model again.
//!
//! A [`Config`] says how the loop between a model and its tools behaves. The [`Controller`] turns
//! a configuration and a [`Transcript`] into the next step, with no I/O, and [`Episode`] carries
//! those steps out against a [`model::Client`] and an [`env::Environment`].

mod api;
mod capped;
mod config;
mod context;
mod controller;
mod digest;
pub mod env;
mod episode;
mod format;
pub mod gateway;
pub mod graph;
pub mod input;
mod ledger;
pub mod model;
pub mod process;
mod prompt;
mod stop;
mod template;
pub mod text;
mod tool;
mod transcript;
mod verify;
pub mod wire;

pub use capped::Capped;
pub use config::*;
pub use context::{MASKED, Window, written_file};
pub use controller::{Controller, Next};
pub use digest::Digest;
pub use episode::{DEFAULT_MAX_CALLS, Episode, EpisodeError, Models, Outcome};
pub use format::Grammar;
pub use ledger::{Call, CallStatus, Ledger, Meter, MeterError, Price, Role, Totals, Usage};
pub use stop::{Progress, StopReason};
pub use template::{Template, TemplateError};
pub use tool::{Action, Observation, Tool, ToolResult};
pub use transcript::{Finish, Intent, Opening, Selection, Step, Summary, Transcript, Turn};
pub use verify::{Discrepancy, verify};
