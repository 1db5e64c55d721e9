//! The commands, through the real binary.
#![cfg(test)]

mod budgets;
mod commands;
mod doctor;
mod faults;
mod from_git;
mod from_logs;
mod input;
mod judge;
mod ledger;
mod miniwob;
mod nightly;
mod optimize;
mod project;
mod proposer;
mod proxied;
#[cfg(feature = "queue")]
mod queue;
mod reuse;
mod serve;
mod stored;
mod verify;
