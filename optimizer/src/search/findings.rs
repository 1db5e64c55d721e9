//! What a search concludes. The estimates come from its model of the training and validation
//! rollouts, and are not measurements on held-out tasks.

use harness_tuner_core::Digest;
use harness_tuner_search::Estimate;
use serde::{Deserialize, Serialize};

use super::Change;
use crate::console::wording::{count, percent, usd};
use crate::study::CostUnit;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    /// The unit of the estimated costs.
    pub unit: CostUnit,
    pub seed: Digest,
    /// The best configuration after each iteration.
    pub iterations: Vec<Assessed>,
    pub finalists: Vec<Assessed>,
    /// The finalist that passed validation, or the point of the frontier that a user chose.
    pub winner: Option<Assessed>,
    /// Configurations that no other beats in both success and cost.
    pub frontier: Vec<Assessed>,
    /// Each edit that was tried, against the best configuration without it.
    pub effects: Vec<Effect>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assessed {
    pub config: Digest,
    /// From the seed.
    pub changes: Vec<Change>,
    pub estimate: Estimate,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Effect {
    #[serde(flatten)]
    pub change: Change,
    pub estimate: Estimate,
}

pub fn describe_cost(value: f64, unit: CostUnit) -> String {
    match unit {
        CostUnit::Tokens => format!("{} tokens", count(value)),
        CostUnit::Usd => usd(value),
    }
}

pub fn describe_estimate(estimate: &Estimate, unit: CostUnit) -> String {
    format!("{} at {}", percent(estimate.success.value), describe_cost(estimate.cost.value, unit))
}
