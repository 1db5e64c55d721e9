//! Ties one rollout's requests, which come one at a time, to the purse and the stored ledger.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use harness_tuner_core::{Call, Meter, MeterError, Role};

use super::Purse;
use crate::store::{Run, WriteError};

pub(super) struct RunMeter {
    run: Run,
    purse: Arc<Purse>,
    rollout: Option<i64>,
    /// The tokens and dollars charged for the request in flight.
    charged: Mutex<Option<(f64, f64)>>,
}

impl RunMeter {
    pub(super) fn new(run: Run, purse: Arc<Purse>, rollout: Option<i64>) -> Self {
        Self { run, purse, rollout, charged: Mutex::default() }
    }

    /// Ends the request in flight and starts `next`. With its cost unknown, the whole charge stands.
    fn replace(&self, cost: Option<(f64, f64)>, next: Option<(f64, f64)>) {
        let mut charged = self.charged.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((tokens, usd)) = std::mem::replace(&mut *charged, next) {
            let (used_tokens, used_usd) = cost.unwrap_or((tokens, usd));
            self.purse.refund(tokens - used_tokens, usd - used_usd);
        }
    }
}

fn storage(error: WriteError) -> MeterError {
    MeterError::Storage(error.to_string())
}

#[async_trait]
impl Meter for RunMeter {
    async fn reserve(&self, role: Role, tokens: u64, usd: f64) -> Result<i64, MeterError> {
        self.purse.charge(tokens as f64, usd).await?;
        self.replace(None, Some((tokens as f64, usd)));
        self.run.open_call(self.rollout, role, tokens, usd).await.map_err(storage)
    }

    async fn settle(&self, ticket: Option<i64>, call: &Call) -> Result<(), MeterError> {
        self.run.close_call(ticket, self.rollout, call).await.map_err(storage)?;
        self.replace(
            call.usage.map(|usage| (usage.tokens() as f64, call.usd.unwrap_or(0.0))),
            None,
        );
        Ok(())
    }
}

impl Drop for RunMeter {
    fn drop(&mut self) {
        self.replace(None, None);
    }
}
