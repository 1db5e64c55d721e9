//! The stored ledger.

use std::collections::BTreeMap;

use anyhow::Result;
use harness_tuner_core::{Call, CallStatus, Role, Totals, Usage};
use serde::Serialize;

use super::{Run, WriteError, named};
use crate::name_of;

/// What a run paid for: physical requests, and rollouts that were started.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Spent {
    pub rollouts: usize,
    pub usage: Usage,
    pub usd: Option<f64>,
    pub calls: u64,
    /// Calls that are missing from `usage` and `usd`, because their usage is unknown.
    pub unknown_calls: u64,
    pub by_role: BTreeMap<Role, Totals>,
    /// Rollouts that ended in an infrastructure error or were cut off. They are never scored.
    pub faults: usize,
    /// Requests that our cache answered, and rollouts read off others: both free.
    pub cached_calls: u64,
    pub derived_rollouts: usize,
    /// What budgets count: `usage` and `usd`, plus the reservations of the unknown calls.
    #[serde(skip)]
    pub charged: (u64, f64),
    #[serde(skip)]
    pub rollout_seconds: f64,
}

#[derive(sqlx::FromRow)]
struct Counts {
    input: Option<i64>,
    cached_input: Option<i64>,
    cache_write: Option<i64>,
    output: Option<i64>,
}

impl Counts {
    fn usage(&self) -> Option<Usage> {
        let [input, cached_input, cache_write, output] =
            [self.input?, self.cached_input?, self.cache_write?, self.output?]
                .map(|count| count as u64);
        Some(Usage { input, cached_input, cache_write, output })
    }
}

#[derive(sqlx::FromRow)]
struct CallRow {
    role: String,
    status: String,
    turn: u32,
    attempt: u32,
    #[sqlx(flatten)]
    counts: Counts,
    reasoning: i64,
    usd: Option<f64>,
    millis: i64,
    error: Option<String>,
}

#[derive(sqlx::FromRow)]
struct RoleRow {
    role: String,
    calls: i64,
    unknown: i64,
    #[sqlx(flatten)]
    counts: Counts,
    usd: Option<f64>,
    held_tokens: f64,
    held_usd: f64,
}

impl Run {
    /// Writes the row of a request that is about to be sent.
    pub async fn open_call(
        &self,
        rollout: Option<i64>,
        role: Role,
        tokens: u64,
        usd: f64,
    ) -> Result<i64, WriteError> {
        let insert = sqlx::query(
            "INSERT INTO calls (run_id, rollout_id, role, status, reserved_tokens, reserved_usd) VALUES (?, ?, ?, 'sent', ?, ?)",
        );
        let insert =
            insert.bind(&self.id).bind(rollout).bind(name_of(&role)).bind(tokens as i64).bind(usd);
        self.store.writer.commit([insert]).await
    }

    /// Completes the row `id`, or without one writes a whole row.
    pub async fn close_call(
        &self,
        id: Option<i64>,
        rollout: Option<i64>,
        call: &Call,
    ) -> Result<(), WriteError> {
        let count =
            |pick: fn(Usage) -> u64| call.usage.map(|usage| pick(usage).min(1 << 48) as i64);
        let upsert = sqlx::query(
            "INSERT INTO calls (id, run_id, rollout_id, role, status, turn, attempt, input, cached_input, cache_write, output, reasoning, usd, millis, error)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
             ON CONFLICT (id) DO UPDATE
             SET (status, turn, attempt, input, cached_input, cache_write, output, reasoning, usd, millis, error)
               = (?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)",
        )
        .bind(id)
        .bind(&self.id)
        .bind(rollout)
        .bind(name_of(&call.role))
        .bind(name_of(&call.status))
        .bind(call.turn as i64)
        .bind(call.attempt)
        .bind(count(|usage| usage.input))
        .bind(count(|usage| usage.cached_input))
        .bind(count(|usage| usage.cache_write))
        .bind(count(|usage| usage.output))
        .bind(call.reasoning as i64)
        .bind(call.usd)
        .bind(call.millis as i64)
        .bind(&call.error);
        self.store.writer.commit([upsert]).await.map(drop)
    }

    /// The calls of a rollout, in order. One that never ended counts as broken.
    pub async fn calls(&self, rollout_id: i64) -> Result<Vec<Call>> {
        let query = sqlx::query_as("SELECT * FROM calls WHERE rollout_id = ? ORDER BY id");
        let rows: Vec<CallRow> = query.bind(rollout_id).fetch_all(&self.store.pool).await?;
        let call = |row: CallRow| {
            Ok(Call {
                role: named(&row.role)?,
                turn: row.turn as usize,
                attempt: row.attempt,
                status: if row.status == "sent" { CallStatus::Broken } else { named(&row.status)? },
                usage: row.counts.usage(),
                reasoning: row.reasoning as u64,
                usd: row.usd,
                millis: row.millis as u64,
                error: row.error,
            })
        };
        rows.into_iter().map(call).collect()
    }

    pub async fn spent(&self) -> Result<Spent> {
        let counting = "SELECT count(*) FILTER (WHERE status != 'derived'),
                count(*) FILTER (WHERE status IN ('started', 'fault')),
                count(*) FILTER (WHERE status = 'derived'),
                total(millis) / 1000,
                (SELECT count(*) FROM calls WHERE run_id = ?1 AND status = 'cached')
            FROM rollouts WHERE run_id = ?1";
        let (rollouts, faults, derived, rollout_seconds, cached_calls): (u32, u32, u32, f64, u64) =
            sqlx::query_as(counting).bind(&self.id).fetch_one(&self.store.pool).await?;
        let [rollouts, faults, derived_rollouts] =
            [rollouts, faults, derived].map(|count| count as usize);
        let mut spent = Spent {
            rollouts,
            faults,
            derived_rollouts,
            rollout_seconds,
            cached_calls,
            ..Spent::default()
        };

        let summing = "SELECT role, count(*) AS calls, count(*) - count(input) AS unknown,
                sum(input) AS input, sum(cached_input) AS cached_input, sum(cache_write) AS cache_write,
                sum(output) AS output, sum(usd) AS usd,
                total(reserved_tokens) FILTER (WHERE input IS NULL) AS held_tokens,
                total(reserved_usd) FILTER (WHERE input IS NULL) AS held_usd
            FROM calls WHERE run_id = ? AND status != 'cached' GROUP BY role";
        for row in
            sqlx::query_as::<_, RoleRow>(summing).bind(&self.id).fetch_all(&self.store.pool).await?
        {
            let totals = Totals {
                calls: row.calls as u64,
                unknown: row.unknown as u64,
                usage: row.counts.usage().unwrap_or_default(),
                usd: row.usd,
            };
            spent.calls += totals.calls;
            spent.unknown_calls += totals.unknown;
            spent.usage += totals.usage;
            spent.usd = row.usd.map(|usd| usd + spent.usd.unwrap_or(0.0)).or(spent.usd);
            spent.charged.0 += totals.usage.tokens() + row.held_tokens as u64;
            spent.charged.1 += row.usd.unwrap_or(0.0) + row.held_usd;
            spent.by_role.insert(named(&row.role)?, totals);
        }
        Ok(spent)
    }
}
