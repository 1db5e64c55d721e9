//! All that is known of a run, read back from the store.

use std::path::PathBuf;

use anyhow::Result;
use harness_tuner_core::Frozen;
use serde::Serialize;
use serde_json::Value;

use super::{History, TestReport};
use crate::search::Findings;
use crate::store::{Edit, FINDINGS, FROZEN, Run, Spent, Status, TEST};

#[derive(Debug, Serialize)]
pub struct Summary {
    pub run: String,
    pub status: Status,
    pub study: String,
    pub started_at: String,
    pub seconds: f64,
    /// The path of the frozen file.
    pub frozen: Option<PathBuf>,
    /// The configuration in it.
    pub config: Option<Value>,
    pub spent: Spent,
    pub test: Option<TestReport>,
    pub search: Option<Findings>,
    pub edits: Vec<Edit>,
    pub history: History,
}

impl Summary {
    pub async fn read(run: &Run) -> Result<Self> {
        let (row, frozen) = (run.row().await?, run.note::<Frozen>(FROZEN).await?);
        Ok(Self {
            run: row.id,
            status: row.status,
            study: row.study_file,
            started_at: row.started_at,
            seconds: row.seconds,
            frozen: frozen.is_some().then(|| std::path::absolute(run.frozen_file())).transpose()?,
            config: frozen.map(|frozen| frozen.config),
            spent: run.spent().await?,
            test: run.note(TEST).await?,
            search: run.note(FINDINGS).await?,
            edits: run.edits().await?,
            history: History::read(run).await?,
        })
    }
}
