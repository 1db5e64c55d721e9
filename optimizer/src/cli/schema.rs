//! `schema`: the JSON Schema of a file that users write, for editors and other tools.

use anyhow::Result;
use harness_tuner_core::Config;
use schemars::schema_for;

use super::Common;
use crate::study::StudySpec;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Kind {
    Config,
    Study,
}

pub(super) fn run(kind: Kind, common: &Common) -> Result<()> {
    let schema = match kind {
        Kind::Config => schema_for!(Config),
        Kind::Study => schema_for!(StudySpec),
    };
    common.print(&schema, || format!("{:#}", schema.as_value()))
}
