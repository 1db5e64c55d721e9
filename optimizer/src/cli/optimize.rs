//! `optimize`: search, validate, freeze and test.

use std::path::PathBuf;

use anyhow::Result;
use harness_tuner_core::ConfigFile;
use harness_tuner_core::input::Invalid;
use serde_json::json;

use super::session::{Limits, Session};
use super::{Common, freeze, inspect, test};
use crate::console::tell;
use crate::console::wording::counted;
use crate::dispatch::OutOfBudget;
use crate::load;
use crate::search::{Allowance, Findings, Search, shape};
use crate::store::FINDINGS;
use crate::study;
use crate::suites::Split;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The study file [default: study.yaml, else the built-in quick start]
    study: Option<PathBuf>,
    /// Rounds of proposing edits and trying candidates
    #[arg(long, default_value_t = 8, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    iterations: u16,
    /// Seeds the search's random choices
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// Freeze, and leave the held-out tasks unopened
    #[arg(long)]
    no_test: bool,
    /// Start from this configuration or frozen file in place of the study's seed, and have to beat it
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Reuse no rollout of an earlier run
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    limits: Limits,
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let Args { iterations, seed, no_test, fresh, limits, .. } = args;
    let start = args.from.as_deref().map(ConfigFile::read).transpose()?;
    let mut study = load::study(study::source(args.study.as_deref())?, &common.runs_dir).await?;
    if let Some(file) = start {
        study.start_from(&file)?;
    }
    let (train, validation) =
        (study.tasks(Split::Train)?.len(), study.tasks(Split::Validation)?.len());
    let held_out = if no_test { 0 } else { study.tasks(Split::Test)?.len() };
    if study.space.is_empty() {
        let fix = "list the knobs to search, such as `space: {max_calls: {min: 1, max: 16}}`";
        return Err(study
            .source
            .locate(Invalid::new("space", "there is nothing to search", fix))
            .into());
    }
    let allowance = Allowance::new(
        study.budget(limits.budget)?,
        iterations.into(),
        shape(&study),
        2 * held_out,
    )
    .map_err(|fault| study.source.locate(fault))?;
    let budget = allowance.budget;
    let options = json!({"iterations": iterations, "seed": seed, "no_test": no_test, "fresh": fresh, "budget": budget});
    let session = Session::open(common, "optimize", &study, &limits, options.clone()).await?;
    let run = &session.run;
    tell(&format!(
        "Run {}: {}, with {train} training, {validation} validation and {} test tasks, in at most {}.",
        run.id,
        counted(study.space.len(), "knob"),
        study.splits.test.len(),
        counted(budget.rollouts.unwrap_or_default(), "rollout"),
    ));
    let worked = session.work(budget, allowance.total(), async |dispatcher| {
        // A run that was stopped in its test is frozen already, maybe at a point that a user chose.
        if run.note::<Findings>(FINDINGS).await?.is_none() {
            let findings =
                Search::new(&study, dispatcher, allowance, seed).await?.run(!fresh).await?;
            freeze::write(run, &findings, study.tuned_with(), options).await?;
        }
        if no_test { Ok(()) } else { test::held_out(&study, dispatcher).await }
    });
    let worked = worked.await;
    let is_frozen = run.frozen_file().exists();
    if worked.as_ref().err().is_none_or(|error| is_frozen && error.is::<OutOfBudget>()) {
        inspect::conclude(run, common).await?;
    }
    worked
}
