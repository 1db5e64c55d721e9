//! The result of a held-out test.

use std::collections::HashSet;

use harness_tuner_core::Digest;
use harness_tuner_search::Objective;
use harness_tuner_search::stats::{Comparison, Verdict};
use serde::{Deserialize, Serialize};

use super::{Arm, compare};
use crate::dispatch::Tried;
use crate::store::Spent;
use crate::study::CostUnit;
use crate::suites::Subsets;

/// Each opening is one more chance in 40 of a gain by luck.
const MAX_OPENINGS: u32 = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestReport {
    #[serde(flatten)]
    pub comparison: Comparison,
    pub seed: Arm,
    pub frozen: Arm,
    pub won_tasks: Vec<String>,
    pub lost_tasks: Vec<String>,
    /// Tasks left out of both arms, because infrastructure errors kept one from a grade.
    pub left_out: Vec<String>,
    /// After how many tasks the saving has paid for the whole run.
    pub payback_tasks: Option<u64>,
    /// How many runs, this one included, have been tested on these tasks.
    pub openings: u32,
    /// The tasks have been looked at too often to count as unseen.
    pub used_up: bool,
}

impl TestReport {
    pub fn new(
        tried: &[Tried],
        [seed, frozen]: [&Digest; 2],
        objective: Objective,
        unit: CostUnit,
        spent: &Spent,
        openings: u32,
        subsets: &Subsets,
    ) -> Self {
        let ungraded = |config: &Digest| -> HashSet<_> {
            tried
                .iter()
                .filter(|tried| tried.rollout.is_none() && tried.trial.config == *config)
                .map(|tried| tried.trial.task_id.clone())
                .collect()
        };
        let (seed_lacks, frozen_lacks) = (ungraded(seed), ungraded(frozen));
        let left_out = &seed_lacks | &frozen_lacks;
        let arm = |config: &Digest| {
            let own = tried.iter().filter(|tried| {
                tried.trial.config == *config && !left_out.contains(&tried.trial.task_id)
            });
            Arm::with_subsets(own, subsets)
        };
        let (old, new) = (arm(seed), arm(frozen));

        let mut comparison = compare(&old, &new, objective, unit);
        comparison.verdict = match comparison.verdict {
            _ if seed == frozen => Verdict::SeedKept,
            // A configuration must gain nothing from the tasks on which it crashes.
            Verdict::Better | Verdict::Cheaper
                if frozen_lacks.len() > seed_lacks.len() + old.tasks / 50 =>
            {
                Verdict::Inconclusive
            }
            verdict => verdict,
        };
        let (cost, saving) = match unit {
            CostUnit::Tokens => {
                (Some(spent.usage.tokens() as f64), old.tokens_per_task.zip(new.tokens_per_task))
            }
            CostUnit::Usd => (spent.usd, old.usd_per_task.zip(new.usd_per_task)),
        };
        let saving = saving.map(|(old, new)| old - new).filter(|saving| *saving > 0.0);
        let where_ahead = |a: &Arm, b: &Arm| {
            a.paired(b).filter(|(_, a, b)| a.score > b.score).map(|(id, ..)| id.clone()).collect()
        };
        let mut left_out: Vec<_> = left_out.into_iter().collect();
        left_out.sort();
        Self {
            comparison,
            won_tasks: where_ahead(&new, &old),
            lost_tasks: where_ahead(&old, &new),
            seed: old,
            frozen: new,
            left_out,
            payback_tasks: cost.zip(saving).map(|(cost, saving)| (cost / saving).ceil() as u64),
            openings,
            used_up: openings > MAX_OPENINGS,
        }
    }
}
