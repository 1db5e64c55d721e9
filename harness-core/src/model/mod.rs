//! Models: back ends that send a request, and a client that retries and keeps the ledger.

mod client;
#[cfg(feature = "embedded")]
mod embedded;
mod http;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use client::{Cache, Client};
pub(crate) use http::headers;

use crate::Usage;
pub use crate::api::*;

/// Something that answers requests.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Makes exactly one physical request.
    async fn send(&self, request: &Request) -> Result<Answer, Failure>;

    /// Whether the model has native tool calls.
    fn has_tool_calls(&self) -> bool {
        true
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub reply: Reply,
    /// `None` if the server reported none.
    pub usage: Option<Usage>,
    /// The part of the output that was reasoning.
    pub reasoning: u64,
}

/// A physical request that brought no whole reply.
#[derive(Debug)]
pub struct Failure {
    pub error: ModelError,
    /// Whether the model may have begun work, so that the request may be billed.
    pub begun: bool,
    /// The final usage, if the server reported it all the same.
    pub usage: Option<Usage>,
}

impl Failure {
    pub fn refused(error: ModelError) -> Self {
        Self { error, begun: false, usage: None }
    }

    pub fn broken(error: ModelError) -> Self {
        Self { error, begun: true, usage: None }
    }
}
