//! Getting one trial graded: free if it can be, else by running it, with retries.

use std::time::{Duration, Instant};

use anyhow::Result;
use harness_tuner_core::{Call, CallStatus, Digest, Role, Stop, Totals};
use serde::Deserialize;

use super::{Dispatcher, prefix};
use crate::agents::{Fault, Graded, Job};
use crate::suites::Grade;

pub(super) const MAX_TRIES: u32 = 3;
/// More, so that an agent which merely fails often is not taken to be down.
const MAX_PROBES: u32 = 6;

#[derive(Clone)]
pub(super) struct Work {
    pub(super) job: Job,
    pub(super) batch_id: i64,
    pub(super) trial_id: i64,

    /// A configuration that the user gave is at fault itself if it cannot work.
    pub(super) is_given: bool,
}

/// A rollout that came to a grade.
struct Ran {
    id: i64,
    graded: Graded,
    cost: Totals,
    millis: u64,
}

/// The cost of a rollout. A refused request is a row in the ledger, but not a call that was paid
/// for, and production has no judge.
pub fn cost_of(calls: &[Call]) -> Totals {
    Totals::of(
        calls.iter().filter(|call| call.status != CallStatus::Refused && call.role != Role::Judge),
    )
}

impl Dispatcher {
    /// The outer error is the store's.
    pub(super) async fn grade(&self, work: &Work, tries: u32) -> Result<Result<(), Fault>> {
        let kinship = self.agent.kinship(&work.job);
        if let Some(kinship) = kinship.as_ref().filter(|_| work.job.may_use_cache)
            && self.derive(work, kinship).await?
        {
            return Ok(Ok(()));
        }
        let Ran { id, graded, cost, millis } =
            match self.attempts(work, kinship.as_ref(), tries).await? {
                Ok(ran) => ran,
                Err(fault) => return Ok(Err(fault)),
            };
        self.run.score_rollout(id, &graded, cost, millis, self.purse.seconds()).await?;
        self.progress.graded(graded.grade.score, cost);
        Ok(Ok(()))
    }

    /// Runs a graded trial again, only to see whether it still runs. With no budget for that, the
    /// batch is ending anyway.
    pub(super) async fn probe(&self, mut work: Work) -> Result<bool> {
        work.job.may_use_cache = false;
        match self.attempts(&work, None, MAX_PROBES).await? {
            Ok(Ran { id, millis, .. }) => {
                self.run.end_ungraded(id, None, millis).await.map(|()| true)
            }
            Err(fault) => Ok(matches!(fault, Fault::OverBudget(_))),
        }
    }

    async fn attempts(
        &self,
        work: &Work,
        kinship: Option<&Digest>,
        tries: u32,
    ) -> Result<Result<Ran, Fault>> {
        for tried in 1..tries {
            match self.attempt(work, kinship).await? {
                Err(Fault::Infrastructure(problem)) => {
                    tracing::info!(task = work.job.task.id, "retrying a rollout: {problem}")
                }
                ended => return Ok(ended),
            }
            tokio::time::sleep(Duration::from_millis(20) * tried * tried).await;
        }
        self.attempt(work, kinship).await
    }

    async fn derive(&self, work: &Work, kinship: &Digest) -> Result<bool> {
        let limits = Option::<Stop>::deserialize(&work.job.config["stop"])?.unwrap_or_default();
        for source in self.run.kin(kinship, work.batch_id).await? {
            let Some(outcome) = self.run.outcome(source.id).await? else { continue };
            let (grade, calls) = (
                Grade { score: source.score, feedback: source.feedback },
                self.run.calls(source.id).await?,
            );
            let fails_if_cut_short = self.agent.fails_if_cut_short(&work.job.task);
            if let Some((graded, calls)) =
                prefix::under_limits(&limits, grade, outcome, &calls, fails_if_cut_short)
            {
                let cost = cost_of(&calls);
                self.run.derive_rollout(work.trial_id, source.id, &graded, cost).await?;
                self.progress.graded(graded.grade.score, cost);
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn attempt(&self, work: &Work, kinship: Option<&Digest>) -> Result<Result<Ran, Fault>> {
        if let Err(budget) = self.purse.take_rollout() {
            return Ok(Err(Fault::OverBudget(budget)));
        }
        let id = self.run.start_rollout(work.trial_id, kinship).await?;
        let (mut ledger, started) = (self.ledger(Some(id)), Instant::now());
        let time_left = self.purse.time_left().unwrap_or(Duration::MAX);
        let result = match tokio::time::timeout(
            time_left,
            self.agent.roll_out(&work.job, &mut ledger),
        )
        .await
        {
            Err(_) => Err(Fault::OverBudget(self.purse.out_of_time())),
            Ok(Err(Fault::Unworkable(problem))) if work.is_given => {
                Err(Fault::Infrastructure(problem))
            }
            // A candidate must gain nothing by breaking.
            Ok(Err(Fault::Unworkable(problem))) => {
                Ok(Graded { grade: Grade::passed(false, problem), outcome: None })
            }
            Ok(result) => result,
        };
        self.purse.end_rollout(started.elapsed(), result.is_ok());
        let (cost, millis) = (cost_of(&ledger.calls), started.elapsed().as_millis() as u64);
        if let Err(fault) = &result {
            self.run.end_ungraded(id, Some(&fault.to_string()), millis).await?;
        }
        Ok(result.map(|graded| Ran { id, graded, cost, millis }))
    }
}
