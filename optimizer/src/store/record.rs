//! A run's rows in bulk, for reports and exports. Nothing here writes.

use anyhow::Result;
use harness_tuner_core::Digest;
use serde::Serialize;

use super::Run;

/// One try at a trial, with its place in the run.
#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct Record {
    pub rollout: i64,
    pub phase: String,
    pub iteration: u32,
    #[sqlx(try_from = "String")]
    pub config: Digest,
    /// Why the configuration was first tried.
    pub reason: String,
    pub task: String,
    /// A hash of the task, which is the same in every run.
    #[serde(skip)]
    pub task_content: String,
    pub split: String,
    pub replicate: u32,
    pub status: String,
    pub score: Option<f64>,
    pub stop: Option<String>,
    pub model_calls: u32,
    pub reused_steps: u32,
    pub tokens: Option<i64>,
    pub usd: Option<f64>,
    pub millis: i64,
    pub feedback: String,
}

impl Record {
    /// Whether it was graded in a held-out test or in an evaluation, and not in the search.
    pub fn is_measurement(&self) -> bool {
        self.score.is_some() && matches!(self.phase.as_str(), "test" | "eval")
    }
}

impl Run {
    /// Every rollout, in planned order.
    pub async fn records(&self) -> Result<Vec<Record>> {
        let query = "SELECT rollouts.id AS rollout, phase, batches.iteration, trials.config, reason,
                trials.task_id AS task, content AS task_content, split, replicate, status, score, stop,
                model_calls, reused_steps, tokens, usd, millis, feedback
            FROM rollouts
            JOIN trials ON trials.id = trial_id
            JOIN batches ON batches.id = batch_id
            JOIN candidates ON (candidates.run_id, candidates.config) = (?1, trials.config)
            JOIN tasks ON (tasks.run_id, tasks.task_id) = (?1, trials.task_id)
            WHERE rollouts.run_id = ?1 ORDER BY trial_id, rollouts.id";
        Ok(sqlx::query_as(query).bind(&self.id).fetch_all(&self.store.pool).await?)
    }

    /// How many requests were a second or later try.
    pub async fn retried_calls(&self) -> Result<u64> {
        let query =
            sqlx::query_scalar("SELECT count(*) FROM calls WHERE run_id = ? AND attempt > 1");
        Ok(query.bind(&self.id).fetch_one(&self.store.pool).await?)
    }

    /// The last `most` tested runs of the same study file, up to this one, the oldest first.
    pub async fn lineage(&self, most: u32) -> Result<Vec<Run>> {
        let query = "SELECT other.id FROM runs AS own
            JOIN runs AS other ON other.study_file = own.study_file AND other.rowid <= own.rowid
            JOIN notes ON (notes.run_id, notes.name) = (other.id, ?)
            WHERE own.id = ? ORDER BY other.rowid DESC LIMIT ?";
        let query = sqlx::query_scalar(query).bind(crate::store::TEST).bind(&self.id).bind(most);
        let ids: Vec<String> = query.fetch_all(&self.store.pool).await?;
        Ok(ids.iter().rev().map(|id| self.store.run(id)).collect())
    }
}
