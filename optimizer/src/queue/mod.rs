//! Rollouts on many machines. Orders go out through an apalis queue on PostgreSQL, and each worker
//! then talks to the run directly, asking leave for every request. So the budget and the ledger work
//! just as they do on one machine, and SQLite stays the record.

mod bundle;
mod mailbox;
mod remote;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use apalis_postgres::{Config, PostgresStorage};
use harness_tuner_core::{Call, Digest, MeterError, Role};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Executor, PgPool};

pub use remote::Remote;
pub use worker::work;

use crate::agents::{Fault, Graded};
use mailbox::{Address, Mailbox};

const HEARTBEAT: Duration = Duration::from_secs(2);
/// A worker that is silent this long is taken for dead.
const SILENCE: Duration = Duration::from_secs(12);

const SCHEMA: &str = "
    BEGIN;
    SELECT pg_advisory_xact_lock(hashtext('harness_tuner'));
    CREATE SCHEMA IF NOT EXISTS harness_tuner;
    CREATE TABLE IF NOT EXISTS harness_tuner.bundles (
        hash text PRIMARY KEY, study_file text NOT NULL, study_text text NOT NULL,
        archive bytea NOT NULL, used_at timestamptz NOT NULL DEFAULT now());
    CREATE TABLE IF NOT EXISTS harness_tuner.messages (
        id bigserial PRIMARY KEY, mailbox text NOT NULL, body text NOT NULL,
        sent_at timestamptz NOT NULL DEFAULT now());
    DELETE FROM harness_tuner.bundles WHERE used_at < now() - interval '30 days';
    DELETE FROM harness_tuner.messages WHERE sent_at < now() - interval '1 day';
    DELETE FROM apalis.jobs WHERE job_type LIKE 'harness-tuner %' AND done_at < now() - interval '1 day';
    COMMIT";

/// One try at one rollout. It may be delivered twice, and only the first claim on it is granted.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Order {
    run: Address,
    bundle: Digest,
    config: Arc<Value>,
    task_id: String,
    /// The worker's copy of the task must hash the same.
    content: Digest,
    replicate: u32,
}

/// From a worker to the run.
#[derive(Serialize, Deserialize)]
enum Report {
    Claim,
    Alive,
    Reserve { role: Role, tokens: u64, usd: f64 },
    Settle { ticket: Option<i64>, call: Call },
    Done(Box<Result<Graded, Fault>>),
}

/// From the run to a worker. A letter that nobody waits for any more gets `null`.
#[derive(Serialize, Deserialize)]
enum Answer {
    Granted,
    Reserved(Result<Option<i64>, MeterError>),
}

struct Connection {
    pool: PgPool,
    mailbox: Arc<Mailbox>,
}

impl Connection {
    async fn open(url: &str) -> Result<Self> {
        let name = format!("harness-tuner-{:016x}", rand::random::<u64>());
        // The address may hold a password, so no message repeats it.
        let options = url.parse::<PgConnectOptions>().ok().filter(|_| url.starts_with("postgres"));
        let options = options.context("--queue is not a PostgreSQL address\n  fix: write it like postgres://user@host/database")?;
        let pool = PgPoolOptions::new()
            .max_connections(4)
            .test_before_acquire(false)
            .acquire_timeout(Duration::from_secs(10))
            // The record is the run's, and it asks again for what a crash loses here.
            .after_connect(|connection, _| {
                Box::pin(async {
                    connection.execute("SET synchronous_commit = off").await.map(drop)
                })
            });
        let pool = pool
            .connect_with(options.application_name(&name))
            .await
            .context("cannot reach the queue")?;
        PostgresStorage::setup(&pool).await.context("cannot set up the queue")?;
        sqlx::raw_sql(SCHEMA).execute(&pool).await.context("cannot set up the queue")?;
        Ok(Self { mailbox: Mailbox::open(pool.clone(), name).await?, pool })
    }

    /// Each release has a queue of its own, since two may not run a configuration alike.
    fn orders(&self) -> PostgresStorage<Order> {
        let queue = concat!("harness-tuner ", env!("CARGO_PKG_VERSION"));
        PostgresStorage::new(&self.pool).with_config(
            Config::default()
                .queue(queue)
                .batch_size(1)
                .heartbeat_interval(HEARTBEAT)
                .missed_heartbeats(6),
        )
    }
}
