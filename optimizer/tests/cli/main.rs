//! The commands, through the real binary.
#![cfg(test)]

mod bridges;
mod budgets;
mod commands;
mod doctor;
mod environment;
mod faults;
mod from_git;
mod from_logs;
mod input;
mod judge;
mod layers;
mod ledger;
mod miniwob;
mod nightly;
mod optimize;
mod project;
mod proposer;
mod proxied;
mod questions;
#[cfg(feature = "queue")]
mod queue;
mod reuse;
mod schema;
mod serve;
mod stored;
mod verify;
