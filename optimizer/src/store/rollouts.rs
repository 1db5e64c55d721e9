//! Rollouts and their transcripts.

use std::collections::HashMap;

use anyhow::Result;
use harness_tuner_core::{Digest, Outcome, Totals};
use sqlx::types::Json;

use super::Run;
use super::writer::Statement;
use crate::agents::Graded;
use crate::name_of;

/// A graded rollout.
#[derive(Clone, Debug, PartialEq, sqlx::FromRow)]
pub struct Rollout {
    pub id: i64,
    pub trial_id: i64,
    pub score: f64,
    pub feedback: String,
    pub model_calls: u32,
    pub reused_steps: u32,
    /// What it costs, with the requests that our cache answered. `None` is unknown.
    pub tokens: Option<i64>,
    pub usd: Option<f64>,
    pub derived_from: Option<i64>,
}

impl Rollout {
    pub fn is_solved(&self) -> bool {
        self.score >= 1.0
    }
}

impl Run {
    /// Written before the work starts, so that a rollout lost to a crash counts as spent.
    pub async fn start_rollout(&self, trial_id: i64, kinship: Option<&Digest>) -> Result<i64> {
        let insert = sqlx::query(
            "INSERT INTO rollouts (run_id, trial_id, status, kinship) VALUES (?, ?, 'started', ?)",
        );
        let insert = insert.bind(&self.id).bind(trial_id).bind(kinship.map(Digest::as_str));
        Ok(self.store.writer.commit([insert]).await?)
    }

    /// `run_seconds` is how long the whole run has taken so far.
    pub async fn score_rollout(
        &self,
        id: i64,
        graded: &Graded,
        cost: Totals,
        millis: u64,
        run_seconds: f64,
    ) -> Result<()> {
        let mut statements = self.grading(id, "scored", graded, cost, millis);
        let update = sqlx::query("UPDATE runs SET seconds = max(seconds, ?) WHERE id = ?");
        statements.push(update.bind(run_seconds).bind(&self.id));
        self.store.writer.commit(statements).await?;
        Ok(())
    }

    /// Records a rollout that was read off `source` instead of being run.
    pub async fn derive_rollout(
        &self,
        trial_id: i64,
        source: i64,
        graded: &Graded,
        cost: Totals,
    ) -> Result<()> {
        let mut write = self.store.write().await?;
        let insert = sqlx::query(
            "INSERT INTO rollouts (run_id, trial_id, status, derived_from) VALUES (?, ?, 'derived', ?)",
        );
        let id = insert
            .bind(&self.id)
            .bind(trial_id)
            .bind(source)
            .execute(&mut *write)
            .await?
            .last_insert_rowid();
        for statement in self.grading(id, "derived", graded, cost, 0) {
            statement.execute(&mut *write).await?;
        }
        Ok(write.commit().await?)
    }

    fn grading(
        &self,
        id: i64,
        status: &str,
        Graded { grade, outcome }: &Graded,
        cost: Totals,
        millis: u64,
    ) -> Vec<Statement> {
        let is_known = cost.unknown == 0;
        let update = sqlx::query("UPDATE rollouts SET status = ?, millis = ?, score = ?, feedback = ?, stop = ?, model_calls = ?, reused_steps = ?, tokens = ?, usd = ? WHERE id = ?")
            .bind(status)
            .bind(millis as i64)
            .bind(grade.score)
            .bind(&grade.feedback)
            .bind(outcome.as_ref().map(|outcome| name_of(&outcome.stop)))
            .bind(cost.calls as i64)
            .bind(outcome.as_ref().map_or(0, |outcome| outcome.transcript.certificates().count() as i64))
            .bind(i64::try_from(cost.usage.tokens()).ok().filter(|_| is_known))
            .bind(cost.usd.filter(|_| is_known))
            .bind(id);
        let transcript = outcome.as_ref().map(|outcome| {
            let insert = sqlx::query("INSERT INTO transcripts VALUES (?, ?, ?)");
            insert.bind(id).bind(&self.id).bind(Json(outcome))
        });
        [update].into_iter().chain(transcript).collect()
    }

    /// Ends a rollout that had a fault, or without one was only a probe.
    pub async fn end_ungraded(&self, id: i64, fault: Option<&str>, millis: u64) -> Result<()> {
        let update = sqlx::query(
            "UPDATE rollouts SET status = iif(?1 IS NULL, 'probe', 'fault'), feedback = coalesce(?1, ''), millis = ?2 WHERE id = ?3",
        );
        self.store.writer.commit([update.bind(fault).bind(millis as i64).bind(id)]).await?;
        Ok(())
    }

    /// A batch's graded rollouts, by trial.
    pub async fn graded(&self, batch_id: i64) -> Result<HashMap<i64, Rollout>> {
        let query = "SELECT rollouts.* FROM rollouts JOIN trials ON trials.id = trial_id WHERE batch_id = ? AND score IS NOT NULL";
        let rows: Vec<Rollout> =
            sqlx::query_as(query).bind(batch_id).fetch_all(&self.store.pool).await?;
        Ok(rows.into_iter().map(|rollout| (rollout.trial_id, rollout)).collect())
    }

    /// How many tries of each of a batch's trials ended in a fault.
    pub async fn faults(&self, batch_id: i64) -> Result<HashMap<i64, u32>> {
        let query = "SELECT trial_id, count(*) FROM rollouts JOIN trials ON trials.id = trial_id WHERE batch_id = ? AND status = 'fault' GROUP BY 1";
        Ok(sqlx::query_as(query)
            .bind(batch_id)
            .fetch_all(&self.store.pool)
            .await?
            .into_iter()
            .collect())
    }

    /// The rollouts of earlier batches that differ from a job only in their limits.
    pub async fn kin(&self, kinship: &Digest, before_batch: i64) -> Result<Vec<Rollout>> {
        let query = "SELECT rollouts.* FROM rollouts JOIN trials ON trials.id = trial_id
            WHERE rollouts.run_id = ? AND kinship = ? AND status = 'scored' AND batch_id < ? ORDER BY trial_id";
        Ok(sqlx::query_as(query)
            .bind(&self.id)
            .bind(kinship.as_str())
            .bind(before_batch)
            .fetch_all(&self.store.pool)
            .await?)
    }

    /// Every graded rollout, with the hash of its configuration.
    pub async fn all_graded(&self) -> Result<Vec<(Rollout, Digest)>> {
        #[derive(sqlx::FromRow)]
        struct Row {
            #[sqlx(flatten)]
            rollout: Rollout,
            config: String,
        }
        let query = "SELECT rollouts.*, config FROM rollouts JOIN trials ON trials.id = trial_id
            WHERE rollouts.run_id = ? AND score IS NOT NULL ORDER BY rollouts.id";
        let rows: Vec<Row> =
            sqlx::query_as(query).bind(&self.id).fetch_all(&self.store.pool).await?;
        Ok(rows.into_iter().map(|row| (row.rollout, row.config.into())).collect())
    }

    pub async fn outcome(&self, rollout_id: i64) -> Result<Option<Outcome>> {
        let query = sqlx::query_scalar::<_, Json<Outcome>>(
            "SELECT body FROM transcripts WHERE rollout_id = ?",
        );
        Ok(query.bind(rollout_id).fetch_optional(&self.store.pool).await?.map(|body| body.0))
    }
}
