//! A run's seal: a hash of its rows in each table, so that a later edit shows. It has no key, so it
//! guards against accident and casual change, not against someone who computes it again.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use futures::TryStreamExt;
use harness_tuner_core::Digest;
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, Row, TypeInfo, ValueRef};

use super::Run;

/// The columns are listed, so that a later migration can add one without breaking old seals.
const SEALED: [(&str, &str); 10] = [
    ("runs", "id, command, started_at, fingerprint, study_file, study_text, status, seconds"),
    ("tasks", "task_id, split, content"),
    ("candidates", "config, iteration, parent, reason"),
    ("edits", "id, iteration, author, knob, value, parent, reason, drawn_from, rejection"),
    ("batches", "id, phase, iteration, round, closed"),
    ("trials", "id, batch_id, config, point, task_id, replicate"),
    (
        "rollouts",
        "id, trial_id, status, score, feedback, stop, model_calls, reused_steps, tokens, usd, millis, kinship, derived_from",
    ),
    ("transcripts", "rollout_id, body"),
    (
        "calls",
        "id, rollout_id, role, status, turn, attempt, input, cached_input, cache_write, output, reasoning, usd, reserved_tokens, reserved_usd, millis, error",
    ),
    ("notes", "name, value"),
];

type Seal = BTreeMap<String, Digest>;

pub(super) fn no_rows() -> Digest {
    Digest::of_bytes(b"")
}

impl Run {
    pub(super) async fn seal(&self) -> Result<()> {
        let seal = self.hash_tables().await?;
        sqlx::query("UPDATE runs SET seal = ? WHERE id = ?")
            .bind(Json(seal))
            .bind(&self.id)
            .execute(&self.store.pool)
            .await?;
        Ok(())
    }

    /// The tables whose rows changed since the run ended. `None` if it has no seal.
    pub async fn changed_tables(&self) -> Result<Option<Vec<String>>> {
        let query =
            sqlx::query_scalar::<_, Option<Json<Seal>>>("SELECT seal FROM runs WHERE id = ?");
        let Some(sealed) = query.bind(&self.id).fetch_one(&self.store.pool).await? else {
            return Ok(None);
        };
        let now = self.hash_tables().await?.into_iter();
        Ok(Some(
            now.filter(|(table, hash)| sealed.get(table) != Some(hash))
                .map(|(table, _)| table)
                .collect(),
        ))
    }

    /// Refuses a run that was edited, before a change whose new seal would vouch for the edit.
    pub(super) async fn check_seal(&self) -> Result<()> {
        match self.changed_tables().await?.iter().flatten().next() {
            Some(table) => bail!(
                "rows of run {} in `{table}` were changed after it ended\n  fix: start a new run, with another --seed",
                self.id
            ),
            None => Ok(()),
        }
    }

    async fn hash_tables(&self) -> Result<Seal> {
        let mut seal = Seal::new();
        for (table, columns) in SEALED {
            let key = if table == "runs" { "id" } else { "run_id" };
            let query = sqlx::query(AssertSqlSafe(format!(
                "SELECT {columns} FROM {table} WHERE {key} = ? ORDER BY 1"
            )));
            let mut rows = query.bind(&self.id).fetch(&self.store.pool);
            let mut chain = no_rows();
            while let Some(row) = rows.try_next().await? {
                // A REAL goes by its bits, since SQLite's way of printing one has changed before.
                let cell = |index| match row.try_get_raw(index)?.type_info().name() {
                    "REAL" => row
                        .try_get(index)
                        .map(|real: Option<f64>| Some(real?.to_bits().to_string())),
                    _ => row.try_get_unchecked::<Option<String>, _>(index),
                };
                let cells = (0..row.len()).map(cell).collect::<sqlx::Result<Vec<_>>>()?;
                chain = Digest::of_bytes(&serde_json::to_vec(&(chain, cells))?);
            }
            seal.insert(table.into(), chain);
        }
        Ok(seal)
    }
}
