//! The SQLite record of every run, rollout and model call.

mod batches;
mod cache;
mod calls;
mod earlier;
mod edits;
mod record;
mod rollouts;
mod runs;
mod seal;
mod writer;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use sqlx::migrate::MigrateError;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Sqlite, SqlitePool, Transaction};

pub use batches::{Batch, Candidate, Phase, Plan, Trial};
pub use calls::Spent;
pub use earlier::{CONDITIONS, Earlier};
pub use edits::{Author, Edit};
pub use record::Record;
pub use rollouts::Rollout;
pub use runs::{Run, RunRow, Status};
pub use writer::WriteError;
use writer::Writer;

pub(crate) const DATABASE: &str = "harness-tuner.db";

/// The names of a run's notes.
pub const FINDINGS: &str = "findings";
pub const FROZEN: &str = "frozen";
pub const TEST: &str = "test";

#[derive(Clone)]
pub struct Store {
    pool: SqlitePool,
    writer: Writer,
    folder: PathBuf,
}

impl Store {
    /// Opens the database in `folder`, making both if need be.
    pub async fn open(folder: &Path) -> Result<Self> {
        let file = folder.join(DATABASE);
        Self::connect(folder, &file)
            .await
            .with_context(|| format!("cannot open {}", file.display()))
    }

    /// Opens the database for a command that has no use for an empty one.
    pub async fn open_existing(folder: &Path) -> Result<Self> {
        if !Self::exists(folder) {
            bail!(
                "there are no runs in {}\n  fix: run `harness-tuner optimize`, or give --runs-dir",
                folder.display()
            );
        }
        Self::open(folder).await
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(DATABASE).exists()
    }

    async fn connect(folder: &Path, file: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder.join("locks"))?;
        // SQLite's migrations take no lock of their own, so two first runs would collide.
        let migrating = std::fs::File::create(folder.join("locks/migrations"))?;
        migrating.lock()?;
        let options = SqliteConnectOptions::new()
            .filename(file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            // A reservation must survive a power cut, or a resumed run could overspend.
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(120));
        // SQLite has one writer, and waiting for a connection is cheaper than for its lock.
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false)
            .acquire_timeout(Duration::from_secs(600));
        let pool = pool.connect_with(options).await?;
        match sqlx::migrate!().run(&pool).await {
            Err(MigrateError::VersionMissing(version)) => {
                bail!(
                    "its format ({version}) is newer than this release reads\n  fix: upgrade harness-tuner"
                )
            }
            migrated => migrated?,
        }
        Ok(Self { writer: Writer::start(pool.clone()), pool, folder: folder.to_owned() })
    }

    async fn write(&self) -> sqlx::Result<Transaction<'static, Sqlite>> {
        begin(&self.pool).await
    }
}

/// Takes the write lock at once: one taken midway can fail while another process writes.
async fn begin(pool: &SqlitePool) -> sqlx::Result<Transaction<'static, Sqlite>> {
    pool.begin_with("BEGIN IMMEDIATE").await
}

/// Reads back what [`crate::name_of`] wrote.
fn named<T: DeserializeOwned>(name: &str) -> serde_json::Result<T> {
    serde_json::from_value(name.into())
}
