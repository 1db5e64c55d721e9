//! The outer loop of harness-tuner, and its commands. To use a frozen configuration from Rust, see
//! the crate `harness-tuner-core`.
//!
//! Each module imports only from those before it: `console`, `clients`, `suites`, `study`, `agents`,
//! `load`, `store`, `dispatch`, `queue`, `search`, `report`, `audit`, `harvest`, `cli`.

pub mod agents;
pub mod audit;
pub mod cli;
pub mod clients;
pub mod console;
pub mod dispatch;
mod harvest;
pub mod load;
#[cfg(feature = "queue")]
pub mod queue;
pub mod report;
pub mod search;
pub mod store;
pub mod study;
pub mod suites;

/// The name that a variant without fields has in files and in the database.
pub(crate) fn name_of(variant: &impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (count, sum) =
        values.into_iter().fold((0, 0.0), |(count, sum), value| (count + 1, sum + value));
    (count > 0).then(|| sum / f64::from(count))
}
