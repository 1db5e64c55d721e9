//! What the gateway records: the usage log, metrics, and the events of a rollout.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::memory::lock;
use crate::graph::Certificate;
use crate::model::{ModelError, Reply};
use crate::wire::string;
use crate::{Call, MeterError, Role, StopReason, Transcript};

/// What was done with a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Treatment {
    Applied,
    HeldBack,
    Shadow,
    /// A title, a compaction or another request that is no turn of the agent's.
    Side,
    /// It came from another agent, model or set of tools than the file was tuned with.
    Mismatch,
    #[default]
    Unreadable,
}

impl Treatment {
    pub(super) fn name(self) -> String {
        string(&json!(self)).into()
    }
}

/// One line of the usage log. It holds no prompt and no key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Seconds since 1970.
    pub time: u64,
    /// A hash of the client's id for the conversation, or else of its task.
    pub conversation: String,
    /// The version of the configuration.
    pub config: String,
    pub model: String,
    pub treatment: Treatment,
    /// `None` when the gateway answered the request itself.
    pub call: Option<Call>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<StopReason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow: Option<Prediction>,
}

/// In shadow: a rule would have answered this request, and so saved its call.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// The rule's position, from 0. `None` for `stop.on_public_check`.
    pub rule: Option<usize>,
    /// The model did what the rule would have done.
    pub matched: bool,
}

/// What the gateway of a rollout tells its owner.
#[derive(Debug)]
pub enum Event {
    /// The body of a turn's request, as it would go to the provider.
    Sending(axum::body::Bytes),
    /// A request waits for leave to spend this much.
    Reserve {
        role: Role,
        tokens: u64,
        usd: f64,
        ticket: oneshot::Sender<Result<Option<i64>, MeterError>>,
    },
    /// A request has ended. `reply` is there if it was a turn of the agent's.
    Settled {
        ticket: Option<i64>,
        call: Call,
        reply: Option<Box<Reply>>,
        error: Option<ModelError>,
    },
    /// The conversation as it now stands. [`certified`](super::certified) completes it.
    Seen(Box<Transcript>),
    Stopped(StopReason),
}

type Counters<N = u64> = Family<Vec<(&'static str, String)>, Counter<N, AtomicU64>>;

pub(super) struct Books {
    log: Option<Mutex<File>>,
    events: Option<UnboundedSender<Event>>,
    warned: Mutex<HashSet<String>>,
    registry: Registry,
    calls: Counters,
    avoided: Counter,
    stops: Counters,
    tokens: Counters,
    usd: Counters<f64>,
    unknown_usage: Counter,
    predictions: Counters,
    predicted_tokens: Counters,
}

impl Books {
    pub(super) fn new(log: Option<File>, events: Option<UnboundedSender<Event>>) -> Self {
        let mut registry = Registry::with_prefix("harness_tuner");
        macro_rules! metric {
            ($name:literal, $help:literal, $kind:ty) => {{
                let metric = <$kind>::default();
                registry.register($name, $help, metric.clone());
                metric
            }};
        }
        Self {
            log: log.map(Mutex::new),
            events,
            warned: Mutex::default(),
            calls: metric!("calls", "Requests sent to the provider", Counters),
            avoided: metric!("avoided_calls", "Requests answered without the model", Counter),
            stops: metric!("limit_stops", "Requests refused by a stop rule", Counters),
            tokens: metric!("tokens", "Tokens that the provider reported", Counters),
            usd: metric!("usd", "Their price in US dollars", Counters<f64>),
            unknown_usage: metric!("unknown_usage", "Calls whose usage is unknown", Counter),
            predictions: metric!("shadow_calls", "Calls that a rule would have avoided", Counters),
            predicted_tokens: metric!("shadow_tokens", "The tokens of those calls", Counters),
            registry,
        }
    }

    pub(super) fn record(&self, entry: &Entry) {
        self.count(entry);
        if let Some(log) = &self.log
            && let Err(error) = lock(log).write_all(format!("{}\n", json!(entry)).as_bytes())
        {
            self.warn_once(format!("the usage log cannot be written: {error}"));
        }
    }

    fn count(&self, entry: &Entry) {
        let name = |value: serde_json::Value| string(&value).to_owned();
        let Some(call) = &entry.call else {
            match entry.stop {
                None | Some(StopReason::Finished | StopReason::PublicCheckPassed) => {
                    self.avoided.inc()
                }
                Some(limit) => self.stops.get_or_create(&vec![("limit", name(json!(limit)))]).inc(),
            };
            return;
        };
        let treatment = ("treatment", entry.treatment.name());
        let labels = vec![
            treatment.clone(),
            ("role", name(json!(call.role))),
            ("status", name(json!(call.status))),
        ];
        self.calls.get_or_create(&labels).inc();
        self.unknown_usage.inc_by(call.usage.is_none().into());
        let usage = call.usage.unwrap_or_default();
        let kinds = ["input", "cached_input", "cache_write", "output"];
        for (kind, count) in kinds.into_iter().zip([
            usage.input,
            usage.cached_input,
            usage.cache_write,
            usage.output,
        ]) {
            self.tokens
                .get_or_create(&vec![treatment.clone(), ("kind", kind.into())])
                .inc_by(count);
        }
        if let Some(usd) = call.usd {
            self.usd.get_or_create(&vec![treatment]).inc_by(usd);
        }
        if let Some(Prediction { rule, matched }) = entry.shadow {
            let rule = rule.map_or("on_public_check".into(), |rule| rule.to_string());
            let labels = vec![("rule", rule), ("matched", matched.to_string())];
            self.predictions.get_or_create(&labels).inc();
            self.predicted_tokens.get_or_create(&labels).inc_by(usage.tokens());
        }
    }

    pub(super) fn metrics(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }

    pub(super) fn warn_once(&self, warning: String) {
        if lock(&self.warned).insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }

    /// The event is made only if someone listens.
    pub(super) fn tell(&self, event: impl FnOnce() -> Event) {
        if let Some(events) = &self.events {
            // An owner that has gone needs to hear nothing.
            let _ = events.send(event());
        }
    }

    pub(super) async fn reserve(
        &self,
        role: Role,
        tokens: u64,
        usd: f64,
    ) -> Result<Option<i64>, MeterError> {
        let (ticket, answer) = oneshot::channel();
        self.tell(|| Event::Reserve { role, tokens, usd, ticket });
        answer.await.unwrap_or_else(|_| Err(MeterError::Storage("the rollout has ended".into())))
    }
}
