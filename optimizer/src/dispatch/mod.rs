//! Running batches of trials within a budget. A batch is stored before it runs and its results are
//! read back in planned order, so neither a crash nor the number of jobs changes what follows.

mod attempt;
mod meter;
mod pool;
mod prefix;
mod purse;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use harness_tuner_core::Ledger;
use tokio::sync::watch;

pub use attempt::cost_of;
pub use purse::{Amount, Purse, fault_reserve};

use crate::agents::{Agent, Job};
use crate::console::Progress;
use crate::store::{Batch, Phase, Plan, Rollout, Run, Trial};
use crate::suites::Task;
use attempt::{MAX_TRIES, Work};

/// A budget ran out before work that the command cannot do without.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OutOfBudget(pub String);

/// What the run has recorded so far makes it useless to resume.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DeadEnd(pub &'static str);

/// A trial, after its batch has run.
#[derive(Clone, Debug)]
pub struct Tried {
    pub trial: Trial,
    /// The task's position in the list that the batch was given.
    pub task: usize,
    /// `None` if faults or the budget kept it from a grade.
    pub rollout: Option<Rollout>,
    /// Every try ended in a fault.
    pub is_broken: bool,
}

#[derive(Clone)]
pub struct Dispatcher {
    pub run: Run,
    pub agent: Arc<dyn Agent>,
    pub purse: Arc<Purse>,
    pub progress: Arc<Progress>,
    /// How many rollouts run at once.
    jobs: usize,
    /// A trial that has been graded, to tell an outage by.
    known_good: watch::Sender<Option<Work>>,
}

impl Dispatcher {
    pub fn new(
        run: Run,
        agent: Arc<dyn Agent>,
        purse: Purse,
        progress: Progress,
        jobs: usize,
    ) -> Self {
        Self {
            run,
            agent,
            purse: purse.into(),
            progress: progress.into(),
            jobs,
            known_good: watch::Sender::new(None),
        }
    }

    /// A ledger that is held to the budget, and stored as it is written.
    pub fn ledger(&self, rollout: Option<i64>) -> Ledger {
        Ledger::metered(Arc::new(meter::RunMeter::new(
            self.run.clone(),
            Arc::clone(&self.purse),
            rollout,
        )))
    }

    /// Runs what is left of a batch. `plan` is called only if the batch is not stored yet.
    ///
    /// When the budget runs out, a search or a validation makes do with the grades that it has. A
    /// test or an evaluation fails with [`OutOfBudget`], since a part of one would mislead.
    pub async fn run_batch(
        &self,
        batch: Batch,
        tasks: &[Arc<Task>],
        plan: impl FnOnce() -> Plan,
    ) -> Result<Vec<Tried>> {
        let (batch_id, is_closed) = match self.run.batch(batch).await? {
            Some(stored) => stored,
            None => (self.run.plan(batch, plan()).await?, false),
        };
        let tried = self.results(batch_id, tasks).await?;
        let (graded, ungraded): (Vec<_>, Vec<_>) =
            tried.iter().partition(|tried| tried.rollout.is_some());
        if let Some(work) = self.work(batch, batch_id, graded.first().copied(), tasks).await?.pop()
        {
            self.known_good.send_replace(Some(work));
        }
        self.progress.skip(if is_closed { tried.len() } else { graded.len() });
        if is_closed {
            return Ok(tried);
        }
        let exhausted = self.run_all(self.work(batch, batch_id, ungraded, tasks).await?).await?;
        if let (Some(budget), Phase::Test | Phase::Eval) = (exhausted, batch.phase) {
            bail!(OutOfBudget(format!("the budget of {budget} ran out")));
        }
        self.run.close(batch_id).await?;
        self.results(batch_id, tasks).await
    }

    async fn work(
        &self,
        batch: Batch,
        batch_id: i64,
        trials: impl IntoIterator<Item = &Tried>,
        tasks: &[Arc<Task>],
    ) -> Result<Vec<Work>> {
        let (mut configs, mut work) = (HashMap::new(), Vec::new());
        for Tried { trial, task, .. } in trials {
            let config = match configs.entry(&trial.config) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => slot.insert(Arc::new(self.run.config(&trial.config).await?)),
            };
            let job = Job {
                config: Arc::clone(config),
                task: Arc::clone(&tasks[*task]),
                replicate: trial.replicate,
                may_use_cache: batch.phase == Phase::Search,
            };
            work.push(Work { job, batch_id, trial_id: trial.id, is_given: trial.point.is_seed() });
        }
        Ok(work)
    }

    async fn results(&self, batch_id: i64, tasks: &[Arc<Task>]) -> Result<Vec<Tried>> {
        let positions: HashMap<_, _> =
            tasks.iter().enumerate().map(|(position, task)| (task.id.as_str(), position)).collect();
        let (mut graded, faults) =
            (self.run.graded(batch_id).await?, self.run.faults(batch_id).await?);
        let tried = |trial: Trial| {
            let task = *positions
                .get(trial.task_id.as_str())
                .with_context(|| format!("task `{}` is no longer in the study", trial.task_id))?;
            let rollout = graded.remove(&trial.id);
            let is_broken = rollout.is_none()
                && faults.get(&trial.id).is_some_and(|faults| *faults >= MAX_TRIES);
            Ok(Tried { trial, task, rollout, is_broken })
        };
        self.run.trials(batch_id).await?.into_iter().map(tried).collect()
    }
}
