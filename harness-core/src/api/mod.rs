//! What is asked of a model and what comes back, apart from any wire format or back end.

mod request;
mod spec;

use std::time::Duration;

pub use request::{Message, Reply, Request, ToolCall};
pub use spec::{Api, GrammarField, ModelSpec};

use crate::MeterError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ModelError {
    /// Worth another try: a rate limit, an outage or a broken stream.
    #[error("the model is unavailable: {message}")]
    Unavailable { message: String, retry_after: Option<Duration> },
    #[error("the request is too long for the model: {0}")]
    ContextOverflow(String),
    /// The server refuses this request, and may take another.
    #[error("the model's server rejected the request: {0}")]
    Rejected(String),
    /// No request can succeed: a bad key, an unknown model or an empty balance.
    #[error("the model cannot be used: {0}")]
    Unusable(String),
    #[error(transparent)]
    Meter(#[from] MeterError),
}
