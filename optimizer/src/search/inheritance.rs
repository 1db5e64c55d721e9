//! Reusing the training rollouts of earlier runs, once a spot check shows no drift. Validation and
//! the test are always run afresh, so drift that the check misses can cost a gain but not fake one.

use std::collections::HashMap;

use anyhow::Result;
use harness_tuner_core::Digest;
use harness_tuner_search::Point;

use super::Search;
use crate::console::wording::counted;
use crate::store::{Batch, Earlier, Phase, Plan, Rollout};

const SPOT_CHECKS: usize = 12;
const SPOT_CHECK: Batch = Batch { phase: Phase::Search, iteration: 0, round: 1 };
const ADOPTED: Batch = Batch { phase: Phase::Search, iteration: 0, round: 2 };
/// A mean change this many standard errors from none is drift.
const STANDARD_ERRORS: f64 = 2.0;
/// A smaller change in cost is not worth losing the rollouts for.
const COST_TOLERANCE: f64 = 0.05;

impl Search<'_> {
    pub(super) async fn inherit(&mut self) -> Result<()> {
        let (run, progress) = (&self.dispatcher.run, &self.dispatcher.progress);
        let is_decided = run.batch(ADOPTED).await?.is_some();
        let mut earlier = if is_decided { Vec::new() } else { self.earlier().await? };
        if earlier.len() < 2 * SPOT_CHECKS || !self.allowance.can_spare(SPOT_CHECKS) {
            earlier.clear();
        }
        earlier.sort_by_cached_key(|(point, old)| {
            Digest::of(&(self.seed, point, &old.task_id, old.replicate))
        });
        let (checked, rest) = earlier.split_at(earlier.len().min(SPOT_CHECKS));

        progress.stage("Spot check");
        let again = self
            .dispatcher
            .run_batch(SPOT_CHECK, &self.memory.tasks, || self.plan_of(checked))
            .await?;
        self.allowance.take(again.len());
        if !is_decided {
            let pairs: Vec<_> = checked
                .iter()
                .zip(&again)
                .filter_map(|((_, old), new)| Some((&old.rollout, new.rollout.as_ref()?)))
                .collect();
            let has_drifted = !checked.is_empty() && has_drifted(&pairs, self.shape.deterministic);
            let kept = if has_drifted { &[] } else { rest };
            if has_drifted {
                run.mark_drift().await?;
                progress.end_stage(
                    "results have drifted since earlier runs, whose rollouts are set aside",
                );
            } else if !kept.is_empty() {
                progress.end_stage(&format!(
                    "no drift, so {} of earlier runs are reused",
                    counted(kept.len(), "rollout")
                ));
            }
            run.adopt(
                ADOPTED,
                self.plan_of(kept),
                &kept.iter().map(|(_, old)| old.rollout.id).collect::<Vec<_>>(),
            )
            .await?;
        }
        let adopted = self.dispatcher.run_batch(ADOPTED, &self.memory.tasks, Plan::new).await?;

        self.learn([again, adopted].concat()).await
    }

    /// The earlier rollouts whose configurations are points of this space, less the ones that this
    /// run has made again.
    async fn earlier(&self) -> Result<Vec<(Point, Earlier)>> {
        let (run, mut points, mut usable) = (&self.dispatcher.run, HashMap::new(), Vec::new());
        for old in run.earlier_rollouts().await? {
            if !points.contains_key(&old.config) {
                let config = run.config(&old.config).await?;
                let point = self
                    .memory
                    .knobs
                    .point_of(&config)
                    .filter(|point| Digest::of(&self.memory.config(point)) == old.config);
                points.insert(old.config.clone(), point);
            }
            let is_repeat = self.memory.tried.iter().any(|new| {
                (&new.trial.config, &new.trial.task_id, new.trial.replicate)
                    == (&old.config, &old.task_id, old.replicate)
            });
            usable.extend(
                points[&old.config].clone().filter(|_| !is_repeat).map(|point| (point, old)),
            );
        }
        Ok(usable)
    }

    fn plan_of(&self, rollouts: &[(Point, Earlier)]) -> Plan {
        let trial = |(point, old): &(Point, Earlier)| {
            (
                self.memory.candidate(point.clone(), &Point::default(), "tried by an earlier run"),
                vec![old.task_id.clone()],
            )
        };
        rollouts.iter().map(trial).collect()
    }
}

/// Each pair is one configuration on one task, then and now.
fn has_drifted(pairs: &[(&Rollout, &Rollout)], is_deterministic: bool) -> bool {
    let scores: Vec<_> = pairs.iter().map(|(old, new)| new.score - old.score).collect();
    let costs: Vec<_> = pairs
        .iter()
        .filter_map(|(old, new)| Some(((new.tokens? + 1) as f64 / (old.tokens? + 1) as f64).ln()))
        .collect();
    let has_shifted = |changes: &[f64], tolerance: f64| {
        let (sum, squares) = (
            changes.iter().sum::<f64>(),
            changes.iter().map(|change| change * change).sum::<f64>(),
        );
        sum.abs() > tolerance * changes.len() as f64
            && sum.abs() >= STANDARD_ERRORS * squares.sqrt()
    };
    pairs.len() < SPOT_CHECKS / 2
        || is_deterministic && scores.iter().any(|change| *change != 0.0)
        || has_shifted(&scores, 0.0)
        || has_shifted(&costs, COST_TOLERANCE)
}
