//! `export --format atif` and `csv`: a run's rollouts, whatever its verdict.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::Common;
use super::export::write_whole;
use crate::console::wording::counted;
use crate::report::rollouts::{self, Trajectories};
use crate::store::Run;

pub(super) async fn csv(run: &Run, file: &Path, common: &Common) -> Result<()> {
    let records = run.records().await?;
    write_whole(file, &rollouts::csv(&records)?)?;
    conclude(run, file, records.len(), common)
}

/// The format has one trajectory in each file.
pub(super) async fn atif(run: &Run, folder: &Path, common: &Common) -> Result<()> {
    let cannot_write = |path: &Path| format!("cannot write {}", path.display());
    std::fs::create_dir_all(folder).with_context(|| cannot_write(folder))?;
    let (mut trajectories, mut written) = (Trajectories::of(run).await?, 0);
    while let Some((rollout, trajectory)) = trajectories.next().await? {
        let file = folder.join(format!("{}-{rollout}.json", run.id));
        std::fs::write(&file, format!("{trajectory:#}\n")).with_context(|| cannot_write(&file))?;
        written += 1;
    }
    conclude(run, folder, written, common)
}

fn conclude(run: &Run, path: &Path, rollouts: usize, common: &Common) -> Result<()> {
    common.print(&json!({"run": run.id, "path": path, "rollouts": rollouts}), || {
        format!("Wrote {} to {}.", counted(rollouts, "rollout"), path.display())
    })
}
