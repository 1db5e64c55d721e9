//! How a run went: its iterations, its calls, and the runs of the same study before it.

use std::collections::BTreeMap;

use anyhow::Result;
use harness_tuner_search::stats::Verdict;
use serde::Serialize;

use super::{Arm, Section, TestReport};
use crate::console::wording::{count, or_unknown, percent, usd};
use crate::mean;
use crate::name_of;
use crate::store::{Run, Spent, TEST};

const NIGHTS: u32 = 30;

#[derive(Debug, Serialize)]
pub struct History {
    /// What each iteration's rollouts measured. Iteration 0 is the seed's first rollouts.
    pub iterations: Vec<Measured>,
    /// Steps that ran without a model call, in all rollouts that were run.
    pub avoided_calls: u64,
    pub retried_calls: u64,
    /// The tested runs of the same study file, up to this one.
    pub nights: Vec<Night>,
}

#[derive(Debug, Serialize)]
pub struct Measured {
    pub iteration: u32,
    pub rollouts: usize,
    pub success: f64,
    pub tokens_per_task: Option<f64>,
    pub usd_per_task: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Night {
    pub run: String,
    pub started_at: String,
    pub verdict: Verdict,
    pub seed: Arm,
    pub frozen: Arm,
}

impl History {
    pub async fn read(run: &Run) -> Result<Self> {
        let records = run.records().await?;
        let mut by_iteration = BTreeMap::<_, Vec<_>>::new();
        for record in records.iter().filter(|row| row.phase == "search" && row.score.is_some()) {
            by_iteration.entry(record.iteration).or_default().push(record);
        }
        let iterations = by_iteration.into_iter().map(|(iteration, rows)| Measured {
            iteration,
            rollouts: rows.len(),
            success: mean(rows.iter().filter_map(|row| row.score)).unwrap_or(0.0),
            tokens_per_task: mean(rows.iter().filter_map(|row| Some(row.tokens? as f64))),
            usd_per_task: mean(rows.iter().filter_map(|row| row.usd)),
        });
        let mut nights = Vec::new();
        for earlier in run.lineage(NIGHTS).await? {
            let started_at = earlier.row().await?.started_at;
            nights.extend(earlier.note(TEST).await?.map(|test: TestReport| Night {
                run: earlier.id,
                started_at,
                verdict: test.comparison.verdict,
                seed: test.seed,
                frozen: test.frozen,
            }));
        }
        let were_run = records.iter().filter(|row| row.status == "scored");
        Ok(Self {
            iterations: iterations.collect(),
            avoided_calls: were_run.map(|row| u64::from(row.reused_steps)).sum(),
            retried_calls: run.retried_calls().await?,
            nights,
        })
    }

    /// All of it, for a terminal.
    pub fn sections(&self, spent: &Spent) -> String {
        let all = self.trend().into_iter().chain(self.spending(spent)).chain([self.measured()]);
        all.map(|section| section.to_string()).collect()
    }

    pub fn measured(&self) -> Section {
        let rows = self.iterations.iter().map(|row| {
            [
                if row.iteration == 0 { "seed".into() } else { row.iteration.to_string() },
                count(row.rollouts as f64),
                percent(row.success),
                or_unknown(row.tokens_per_task, count),
            ]
        });
        let header = ["Iteration", "Rollouts", "Success", "Tokens a task"];
        Section::new("All candidates of each iteration, as measured", header, rows)
    }

    /// Spend by role, and the calls made, avoided and retried.
    pub fn spending(&self, spent: &Spent) -> [Section; 2] {
        let share = |tokens: u64| tokens as f64 / spent.usage.tokens().max(1) as f64;
        let roles = spent.by_role.iter().map(|(role, totals)| {
            [
                name_of(role),
                count(totals.calls as f64),
                count(totals.usage.tokens() as f64),
                percent(share(totals.usage.tokens())),
                or_unknown(totals.usd, usd),
            ]
        });
        let calls = [
            ("Made", spent.calls),
            ("Retries among them", self.retried_calls),
            ("Of unknown usage among them", spent.unknown_calls),
            ("Avoided by a reused step", self.avoided_calls),
            ("Answered by the request cache", spent.cached_calls),
        ];
        [
            Section::new("Spend by role", ["Role", "Calls", "Tokens", "Share", "Money"], roles)
                .without("Money", spent.usd.is_none())
                .with_bars(spent.by_role.values().map(|totals| share(totals.usage.tokens()))),
            Section::new(
                "Model calls",
                ["In the whole run", "Calls"],
                calls.map(|(label, calls)| [label.into(), count(calls as f64)]),
            ),
        ]
    }

    /// `None` until there are two runs to compare.
    pub fn trend(&self) -> Option<Section> {
        let rows = self.nights.iter().map(|Night { run, verdict, seed, frozen, .. }| {
            let both = |write: fn(&Arm) -> String| format!("{} to {}", write(seed), write(frozen));
            [
                run.clone(),
                name_of(verdict),
                both(|arm| percent(arm.success.value)),
                both(|arm| or_unknown(arm.tokens_per_task, count)),
            ]
        });
        let header = ["Run", "Verdict", "Success", "Tokens a task"];
        (self.nights.len() > 1).then(|| {
            Section::new("Runs of this study, from seed to frozen", header, rows).noting(
                "Each row is that run's own held-out test. Its tasks may differ from the others'.",
            )
        })
    }
}
