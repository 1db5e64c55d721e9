//! The gateway: a proxy that applies a configuration to an unmodified agent.
//!
//! It is the controller's second driver. Each request holds its conversation's whole history, from
//! which a [`Transcript`](crate::Transcript) is rebuilt, so the gateway needs no state to be right.

mod account;
mod answer;
mod books;
mod consult;
mod edit;
mod estimate;
mod exchange;
mod history;
mod listen;
mod mark;
mod memory;
mod policy;
mod serve;
mod steer;
mod tools;
mod upstream;

use std::fs::File;
use std::sync::Arc;

pub use reqwest::Url;
use tokio::sync::mpsc::UnboundedSender;

use self::books::Books;
pub use self::books::{Entry, Event, Prediction, Treatment};
pub use self::history::{certified, is_client_context};
pub use self::listen::listen;
use self::memory::Memory;
pub use self::policy::Policy;
use self::upstream::Upstream;
use crate::Price;
use crate::model::{ModelError, ModelSpec};

pub const DEFAULT_MAX_BODY_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub struct Options {
    /// The provider's base address, such as `https://api.openai.com/v1`.
    pub upstream: Url,
    /// Change nothing, and record what the rules would have done.
    pub shadow: bool,
    /// The share of conversations to leave untouched, from 0 to 1.
    pub holdback: f64,
    pub max_body_bytes: usize,
    /// In place of the price in a frozen file.
    pub price: Option<Price>,
    /// Gets an [`Entry`] as a line of JSON for each request.
    pub log: Option<File>,
    pub tenant: Option<Tenant>,
}

/// The one agent that a gateway serves during a rollout. It has no key of its own.
#[derive(Debug)]
pub struct Tenant {
    /// What the agent presents as its key. Nothing else is let in.
    pub token: String,
    /// The only model that the agent may call, with the key that this names.
    pub model: ModelSpec,
    pub events: UnboundedSender<Event>,
}

impl Options {
    pub fn new(upstream: Url) -> Self {
        Self {
            upstream,
            shadow: false,
            holdback: 0.0,
            max_body_bytes: DEFAULT_MAX_BODY_BYTES,
            price: None,
            log: None,
            tenant: None,
        }
    }
}

pub struct Gateway {
    options: Options,
    upstream: Upstream,
    memory: Memory,
    books: Books,
}

impl Gateway {
    pub fn new(policy: Policy, mut options: Options) -> Result<Arc<Self>, ModelError> {
        let events = options.tenant.as_ref().map(|tenant| tenant.events.clone());
        Ok(Arc::new(Self {
            upstream: Upstream::new(&options)?,
            memory: Memory::new(policy),
            books: Books::new(options.log.take(), events),
            options,
        }))
    }

    /// Applies `policy` to the conversations that begin from now on.
    pub fn reload(&self, policy: Policy) {
        self.memory.add_policy(policy);
    }
}
