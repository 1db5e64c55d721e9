//! The ledger: one row for each physical request, in tokens and money.

use std::ops::AddAssign;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Four disjoint token counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Input that was neither read from the provider's cache nor written to it.
    pub input: u64,
    /// Input read from the provider's cache.
    pub cached_input: u64,
    /// Input written to the provider's cache.
    pub cache_write: u64,
    /// All output, reasoning included.
    pub output: u64,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        [self.cached_input, self.cache_write, self.output]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached_input = self.cached_input.saturating_add(other.cached_input);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
    }
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    /// The price of `input` if left out.
    pub cached_input: Option<f64>,
    /// The price of `input` if left out.
    pub cache_write: Option<f64>,
    pub output: f64,
}

impl Price {
    /// The four rates, in the order of [`Usage`].
    pub fn rates(&self) -> [f64; 4] {
        let or_input = |rate: Option<f64>| rate.unwrap_or(self.input);
        [self.input, or_input(self.cached_input), or_input(self.cache_write), self.output]
    }

    pub fn usd(&self, usage: Usage) -> f64 {
        let counts = [usage.input, usage.cached_input, usage.cache_write, usage.output];
        self.rates().iter().zip(counts).map(|(rate, count)| rate * count as f64).sum::<f64>() / 1e6
    }

    /// The most that this many input and output tokens can cost, however the cache treats them.
    pub fn at_most(&self, input: u64, output: u64) -> f64 {
        let [plain, cached, written, generated] = self.rates();
        (plain.max(cached).max(written) * input as f64 + generated * output as f64) / 1e6
    }
}

/// What a request was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Task,
    Selector,
    Summary,
    Proposer,
    Judge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    Answered,
    /// Our own cache answered: it counts in a rollout's cost, but nothing was spent.
    Cached,
    /// The server turned the request away or was never reached, which providers do not bill.
    Refused,
    /// The request was sent and no whole reply came back. It may have been billed.
    Broken,
}

/// One request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub role: Role,
    /// How many turns the transcript had when the request was made.
    pub turn: usize,
    /// 1 for the first try, and one more for each retry.
    pub attempt: u32,
    pub status: CallStatus,
    /// `None` is unknown, which is not zero.
    pub usage: Option<Usage>,
    /// The part of the output that was reasoning.
    pub reasoning: u64,
    /// `None` without prices or without usage.
    pub usd: Option<f64>,
    pub millis: u64,
    pub error: Option<String>,
}

impl Call {
    /// A request that was given up before it was sent.
    pub fn unsent(role: Role) -> Self {
        let (status, usage) = (CallStatus::Refused, Some(Usage::default()));
        Self {
            role,
            turn: 0,
            attempt: 1,
            status,
            usage,
            reasoning: 0,
            usd: None,
            millis: 0,
            error: None,
        }
    }
}

/// The sum of some calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub calls: u64,
    /// Calls whose usage is unknown, and so is missing from `usage` and `usd`.
    pub unknown: u64,
    pub usage: Usage,
    pub usd: Option<f64>,
}

impl Totals {
    pub fn of<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Self {
        let mut totals = Self::default();
        calls.into_iter().for_each(|call| totals.add(call));
        totals
    }

    pub fn add(&mut self, call: &Call) {
        self.calls += 1;
        self.unknown += u64::from(call.usage.is_none());
        self.usage += call.usage.unwrap_or_default();
        self.usd = call.usd.map(|usd| usd + self.usd.unwrap_or(0.0)).or(self.usd);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum MeterError {
    #[error("the budget of {0} is used up")]
    Exhausted(String),
    #[error("the ledger cannot be written: {0}")]
    Storage(String),
}

/// Holds requests to a budget, and records them as they happen.
#[async_trait]
pub trait Meter: Send + Sync {
    /// Sets aside the most that a request can cost, and returns a ticket for it.
    async fn reserve(&self, role: Role, tokens: u64, usd: f64) -> Result<i64, MeterError>;

    /// Replaces a reservation with what happened. A cached call has no ticket.
    async fn settle(&self, ticket: Option<i64>, call: &Call) -> Result<(), MeterError>;
}

/// The calls of one task.
#[derive(Default)]
pub struct Ledger {
    pub calls: Vec<Call>,
    /// Stamped on each new call.
    pub turn: usize,
    meter: Option<Arc<dyn Meter>>,
}

impl Ledger {
    pub fn metered(meter: Arc<dyn Meter>) -> Self {
        Self { meter: Some(meter), ..Self::default() }
    }

    pub fn totals(&self) -> Totals {
        Totals::of(&self.calls)
    }

    /// Asks the meter, if there is one, for leave to spend this much.
    pub async fn reserve(
        &self,
        role: Role,
        tokens: u64,
        usd: f64,
    ) -> Result<Option<i64>, MeterError> {
        match &self.meter {
            Some(meter) => meter.reserve(role, tokens, usd).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn record(&mut self, ticket: Option<i64>, call: Call) -> Result<(), MeterError> {
        if let Some(meter) = &self.meter {
            meter.settle(ticket, &call).await?;
        }
        self.calls.push(call);
        Ok(())
    }
}
