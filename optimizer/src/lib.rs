//! The outer loop of harness-tuner, and its commands. To use a frozen configuration from Rust, see
//! the crate `harness-tuner-core`.

pub mod agents;
pub mod audit;
pub mod cli;
pub mod dispatch;
mod harvest;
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
