//! Runs: starting, resuming and finding them, and their conclusions.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use harness_tuner_core::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::types::Json;

use super::Store;
use crate::name_of;
use crate::study::Study;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum Status {
    /// Under way, or killed.
    Running,
    Stopped,
    Failed,
    /// It cannot go on, as when its budget ran out, so the same command starts a new run.
    Abandoned,
    Finished,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct RunRow {
    pub id: String,
    pub command: String,
    pub started_at: String,
    pub fingerprint: String,
    pub study_file: String,
    pub study_text: String,
    pub status: Status,
    pub seconds: f64,
}

/// One run's part of the store.
#[derive(Clone)]
pub struct Run {
    pub(super) store: Store,
    pub id: String,
}

impl Store {
    /// Keeps other processes from the same run until the file is dropped or this process dies.
    pub fn lock(&self, fingerprint: &Digest) -> Result<File> {
        let file = File::create(self.folder.join("locks").join(fingerprint.short()))?;
        file.try_lock().map_err(|_| {
            anyhow!("another process is doing this run\n  fix: wait for it, or change --seed")
        })?;
        Ok(file)
    }

    /// All runs, the newest first.
    pub async fn runs(&self) -> Result<Vec<RunRow>> {
        Ok(sqlx::query_as("SELECT * FROM runs ORDER BY rowid DESC").fetch_all(&self.pool).await?)
    }

    pub fn run(&self, id: &str) -> Run {
        Run { store: self.clone(), id: id.into() }
    }

    /// The run with this id. `latest` is the newest search, or without any the newest run.
    pub async fn find(&self, name: &str) -> Result<Run> {
        let query = "SELECT id FROM runs WHERE ?1 IN (id, 'latest') ORDER BY command = 'optimize' DESC, rowid DESC";
        let id: Option<String> =
            sqlx::query_scalar(query).bind(name).fetch_optional(&self.pool).await?;
        let missing = || {
            format!(
                "there is no run `{name}` in {}\n  fix: `harness-tuner runs` lists them",
                self.folder.display()
            )
        };
        Ok(self.run(&id.with_context(missing)?))
    }

    /// The runs of this command that have not ended, the newest first.
    pub async fn unfinished(&self, command: &str) -> Result<Vec<RunRow>> {
        let query = "SELECT * FROM runs WHERE command = ? AND status IN ('running', 'stopped', 'failed') ORDER BY rowid DESC";
        Ok(sqlx::query_as(query).bind(command).fetch_all(&self.pool).await?)
    }

    pub async fn start(&self, command: &str, fingerprint: &Digest, study: &Study) -> Result<Run> {
        let now = jiff::Timestamp::now();
        let id = format!("{}-{:04x}", now.strftime("%Y%m%d-%H%M%S"), rand::random::<u16>());
        let mut write = self.write().await?;
        sqlx::query("INSERT INTO runs (id, command, started_at, fingerprint, study_file, study_text, status) VALUES (?, ?, ?, ?, ?, ?, 'running')")
            .bind(&id)
            .bind(command)
            .bind(format!("{now:.0}"))
            .bind(fingerprint.as_str())
            .bind(std::path::absolute(&study.source.file)?.to_string_lossy())
            .bind(&study.source.text)
            .execute(&mut *write)
            .await?;
        let tasks: Vec<_> = study
            .splits
            .all()
            .map(|(split, task)| (&task.id, name_of(&split), &task.content))
            .collect();
        sqlx::query(
            "INSERT INTO tasks SELECT ?, value ->> 0, value ->> 1, value ->> 2 FROM json_each(?)",
        )
        .bind(&id)
        .bind(Json(tasks))
        .execute(&mut *write)
        .await?;
        write.commit().await?;
        Ok(self.run(&id))
    }
}

impl Run {
    pub fn frozen_file(&self) -> PathBuf {
        self.store.folder.join(&self.id).join("frozen.yaml")
    }

    pub async fn row(&self) -> Result<RunRow> {
        Ok(sqlx::query_as("SELECT * FROM runs WHERE id = ?")
            .bind(&self.id)
            .fetch_one(&self.store.pool)
            .await?)
    }

    /// Marks the run as under way again.
    pub async fn reopen(&self) -> Result<()> {
        self.check_seal().await?;
        sqlx::query("UPDATE runs SET status = 'running', seal = NULL WHERE id = ?")
            .bind(&self.id)
            .execute(&self.store.pool)
            .await?;
        Ok(())
    }

    /// Records how the run ended, and seals its rows.
    pub async fn end(&self, status: Status, seconds: f64) -> Result<()> {
        let update = sqlx::query("UPDATE runs SET status = ?, seconds = ? WHERE id = ?");
        // Through the writer, so that the last writes of rollouts that were cut off are sealed too.
        self.store.writer.commit([update.bind(status).bind(seconds).bind(&self.id)]).await?;
        self.seal().await
    }

    /// The id and content hash of each task of a split.
    pub async fn tasks(&self, split: crate::suites::Split) -> Result<Vec<(String, String)>> {
        let query = sqlx::query_as(
            "SELECT task_id, content FROM tasks WHERE run_id = ? AND split = ? ORDER BY task_id",
        );
        Ok(query.bind(&self.id).bind(name_of(&split)).fetch_all(&self.store.pool).await?)
    }

    /// How many runs, this one included, have been scored on the most used of its test tasks.
    pub async fn test_openings(&self) -> Result<u32> {
        let query = "SELECT coalesce(max(openings), 0) FROM (
            SELECT count(DISTINCT run_id) AS openings FROM tasks
            WHERE split = 'test'
              AND content IN (SELECT content FROM tasks WHERE run_id = ? AND split = 'test')
              AND (run_id, task_id) IN (SELECT trials.run_id, task_id FROM batches JOIN trials ON batch_id = batches.id
                  WHERE phase IN ('test', 'eval'))
            GROUP BY content)";
        Ok(sqlx::query_scalar(query).bind(&self.id).fetch_one(&self.store.pool).await?)
    }

    pub async fn note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let query = sqlx::query_scalar("SELECT value FROM notes WHERE run_id = ? AND name = ?");
        let text: Option<String> =
            query.bind(&self.id).bind(name).fetch_optional(&self.store.pool).await?;
        text.map(|text| {
            serde_json::from_str(&text).with_context(|| format!("reading the run's {name}"))
        })
        .transpose()
    }

    pub async fn set_note(&self, name: &str, value: &(impl Serialize + Sync)) -> Result<()> {
        let query = sqlx::query("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)");
        query.bind(&self.id).bind(name).bind(Json(value)).execute(&self.store.pool).await?;
        Ok(())
    }
}
