//! Freezing a configuration, and `freeze`, which takes another point of the frontier.

use anyhow::{Context, Result, bail};
use harness_tuner_core::{Frozen, TunedWith};
use serde_json::{Value, json};

use super::{Common, Named, inspect};
use crate::search::Findings;
use crate::store::{Batch, FINDINGS, FROZEN, Phase, Run, Status, Store};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    named: Named,
    /// The point's number, as `show` lists it
    #[arg(long, value_name = "N")]
    point: usize,
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let store = Store::open_existing(&common.runs_dir).await?;
    let run = store.find(&args.named.run).await?;
    let row = run.row().await?;
    let _lock = store.lock(&row.fingerprint.into())?;
    let (frozen, mut findings) = read(&run).await?;
    if run.batch(Batch::only(Phase::Test)).await?.is_some() {
        bail!(
            "run {} has been tested, and a choice made after the test would spoil it\n  fix: run `optimize --no-test`, then choose",
            run.id
        );
    }
    let point = args.point.checked_sub(1).and_then(|index| findings.frontier.get(index));
    let point = point
        .with_context(|| format!("the frontier's points are 1 to {}", findings.frontier.len()))?;
    findings.winner = Some(point.clone()).filter(|point| point.config != findings.seed);
    let mut options = frozen.provenance["options"].clone();
    options["frontier_point"] = args.point.into();
    run.reopen().await?;
    write(&run, &findings, frozen.tuned_with, options).await?;
    run.end(Status::Finished, row.seconds).await?;
    inspect::conclude(&run, common).await
}

/// Writes the winner, or without one the seed, to the run's frozen file and to the store.
pub(super) async fn write(
    run: &Run,
    findings: &Findings,
    tuned_with: TunedWith,
    options: Value,
) -> Result<()> {
    let row = run.row().await?;
    let provenance = json!({
        "harness_tuner": env!("CARGO_PKG_VERSION"),
        "run": run.id,
        "started_at": row.started_at,
        "study": std::path::Path::new(&row.study_file).file_name().map(|name| name.to_string_lossy()),
        "fingerprint": row.fingerprint,
        "options": options,
        "seed_config": findings.seed,
        "changed": findings.winner.iter().flat_map(|winner| &winner.changes).map(|change| &change.knob).collect::<Vec<_>>(),
    });
    let config = run
        .config(findings.winner.as_ref().map_or(&findings.seed, |winner| &winner.config))
        .await?;
    let frozen = Frozen::new(config, tuned_with, provenance);
    super::export::write_whole(&run.frozen_file(), &frozen.to_yaml()?)?;
    run.set_note(FROZEN, &frozen).await?;
    run.set_note(FINDINGS, findings).await
}

pub(super) async fn read(run: &Run) -> Result<(Frozen, Findings)> {
    let both = run.note(FROZEN).await?.zip(run.note(FINDINGS).await?);
    both.with_context(|| format!("run {} has frozen nothing\n  fix: finish it with the `optimize` command that started it", run.id))
}
