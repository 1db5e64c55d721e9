//! The share of the tasks that each split gets.

use harness_tuner_core::Digest;
use harness_tuner_core::input::Invalid;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Split;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shares {
    #[serde(default)]
    pub train: f64,
    #[serde(default)]
    pub validation: f64,
    #[serde(default)]
    pub test: f64,
    #[serde(default)]
    pub by: Order,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Hash,
    /// The oldest tasks train, and the newest are the test.
    Date,
}

impl Default for Shares {
    fn default() -> Self {
        Self { train: 0.2, validation: 0.2, test: 0.6, by: Order::Hash }
    }
}

impl Shares {
    pub(crate) fn validate(self) -> Result<(), Invalid> {
        let shares = [self.train, self.validation, self.test];
        let total: f64 = shares.iter().sum();
        if shares.iter().all(|share| *share >= 0.0) && (total - 1.0).abs() < 0.011 {
            return Ok(());
        }
        let fix = "give shares that add up to 1, such as {train: 0.2, validation: 0.2, test: 0.6}";
        Err(Invalid::new("", format!("the shares add up to {total:.2}, or one is negative"), fix))
    }

    pub(crate) fn at(self, position: f64) -> Split {
        match position * (self.train + self.validation + self.test) {
            position if position < self.train => Split::Train,
            position if position < self.train + self.validation => Split::Validation,
            _ => Split::Test,
        }
    }

    /// The split of each of a fixed set of names: exactly these shares, in the order of their hashes.
    pub fn dealt(self, names: &[String]) -> Vec<Split> {
        let hashes: Vec<_> = names.iter().map(Digest::of).collect();
        let mut sorted = hashes.clone();
        sorted.sort();
        let rank = |hash| sorted.partition_point(|other| other < hash) as f64;
        hashes.iter().map(|hash| self.at((rank(hash) + 0.5) / names.len() as f64)).collect()
    }
}
