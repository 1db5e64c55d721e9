//! The gateway's usage log: the conversations that it changed, against those that it held back.

use std::collections::BTreeMap;

use harness_tuner_core::gateway::{Entry, Treatment};
use harness_tuner_core::{StopReason, Totals};
use harness_tuner_search::Interval;
use serde::Serialize;

use super::tally::merge;
use crate::mean;

/// With fewer on either side, the interval below cannot be trusted.
pub(super) const MIN_CONVERSATIONS: usize = 20;

#[derive(Clone, Copy)]
struct Conversation {
    treatment: Treatment,
    totals: Totals,
    avoided: u64,
}

/// A conversation's lines can lie anywhere in the logs, so each has its sums here.
#[derive(Default)]
pub(super) struct Conversations {
    by_id: BTreeMap<String, Conversation>,
    shadow: BTreeMap<Option<usize>, Shadowed>,
}

/// What a rule would have done, in the conversations that the gateway only watched.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct Shadowed {
    /// From 1. `None` stands for `stop.on_public_check`.
    pub(super) rule: Option<usize>,
    pub(super) fired: u64,
    pub(super) right: u64,
    /// The tokens of the calls that it was right about.
    pub(super) tokens: u64,
}

#[derive(Debug, Serialize)]
pub(super) struct Side {
    pub(super) conversations: usize,
    pub(super) calls: Option<f64>,
    pub(super) avoided_calls: Option<f64>,
    pub(super) tokens: Option<f64>,
    pub(super) usd: Option<f64>,
}

/// The figures of a side are means for one conversation, and the ratios are applied over held back.
#[derive(Debug, Serialize)]
pub(super) struct Comparison {
    pub(super) applied: Side,
    pub(super) held_back: Side,
    pub(super) token_ratio: Option<Interval>,
    pub(super) usd_ratio: Option<Interval>,
    /// Conversations left out of both sides, because a call's usage is unknown.
    pub(super) unknown: usize,
    pub(super) shadow: Vec<Shadowed>,
}

impl Conversations {
    pub(super) fn add(&mut self, entry: &Entry) {
        let totals = Totals::of(&entry.call);
        let is_limit = !matches!(
            entry.stop,
            None | Some(StopReason::Finished | StopReason::PublicCheckPassed)
        );
        let avoided = (entry.call.is_none() && !is_limit).into();
        if entry.treatment != Treatment::Side {
            self.join(
                &entry.conversation,
                Conversation { treatment: entry.treatment, totals, avoided },
            );
        }
        if let Some(prediction) = entry.shadow {
            let right = u64::from(prediction.matched);
            let rule = prediction.rule.map(|position| position.saturating_add(1));
            self.predict(Shadowed { rule, fired: 1, right, tokens: right * totals.usage.tokens() });
        }
    }

    fn join(&mut self, id: &str, more: Conversation) {
        match self.by_id.get_mut(id) {
            Some(known) => {
                if matches!(more.treatment, Treatment::Applied | Treatment::HeldBack) {
                    known.treatment = more.treatment;
                }
                merge(&mut known.totals, more.totals);
                known.avoided += more.avoided;
            }
            None => drop(self.by_id.insert(id.into(), more)),
        }
    }

    fn predict(&mut self, more: Shadowed) {
        let sum = self
            .shadow
            .entry(more.rule)
            .or_insert(Shadowed { rule: more.rule, ..Shadowed::default() });
        (sum.fired, sum.right) = (sum.fired + more.fired, sum.right + more.right);
        sum.tokens = sum.tokens.saturating_add(more.tokens);
    }

    pub(super) fn merge(&mut self, other: Self) {
        other.by_id.into_iter().for_each(|(id, more)| self.join(&id, more));
        other.shadow.into_values().for_each(|more| self.predict(more));
    }

    pub(super) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(super) fn compare(&self) -> Comparison {
        type Measure = fn(&Conversation) -> Option<f64>;
        let values = |treatment, measure: Measure| -> Vec<f64> {
            let side = self
                .by_id
                .values()
                .filter(|each| each.treatment == treatment && each.totals.unknown == 0);
            side.filter_map(measure).collect()
        };
        let [calls, avoided, tokens, usd]: [Measure; 4] = [
            |each| Some(each.totals.calls as f64),
            |each| Some(each.avoided as f64),
            |each| Some(each.totals.usage.tokens() as f64),
            |each| each.totals.usd,
        ];
        let side = |treatment| Side {
            conversations: values(treatment, calls).len(),
            calls: mean(values(treatment, calls)),
            avoided_calls: mean(values(treatment, avoided)),
            tokens: mean(values(treatment, tokens)),
            usd: mean(values(treatment, usd)),
        };
        let ratio = |measure| {
            ratio_of_means(
                &values(Treatment::Applied, measure),
                &values(Treatment::HeldBack, measure),
            )
        };
        Comparison {
            applied: side(Treatment::Applied),
            held_back: side(Treatment::HeldBack),
            token_ratio: ratio(tokens),
            usd_ratio: ratio(usd),
            unknown: self.by_id.values().filter(|each| each.totals.unknown > 0).count(),
            shadow: self.shadow.values().copied().collect(),
        }
    }
}

/// A 95% interval for two independent samples, by the delta method on the ratio's logarithm.
fn ratio_of_means(above: &[f64], below: &[f64]) -> Option<Interval> {
    /// Student's quantile for the smallest side allowed.
    const QUANTILE: f64 = 2.093;
    let moments = |values: &[f64]| {
        let centre = mean(values.iter().copied())
            .filter(|centre| *centre > 0.0 && values.len() >= MIN_CONVERSATIONS)?;
        let spread = mean(values.iter().map(|value| (value / centre - 1.0).powi(2)))?;
        Some((centre, spread / (values.len() - 1) as f64))
    };
    let ((above, above_variance), (below, below_variance)) = moments(above).zip(moments(below))?;
    let (value, reach) =
        (above / below, (QUANTILE * (above_variance + below_variance).sqrt()).exp());
    Some(Interval { value, low: value / reach, high: value * reach })
}
