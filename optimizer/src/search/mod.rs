//! The outer loop: edit, plan, roll out and learn, then validate. The choices are made by the pure
//! search crate. It is given no test task.

mod allowance;
mod conclusion;
mod editor;
mod examples;
mod findings;
mod hints;
mod inheritance;
mod knobs;
mod memory;
mod miner;
mod proposer;
mod screen;
mod setup;

use anyhow::{Result, bail};
use harness_tuner_core::Digest;
use harness_tuner_search::{Objective, Point, Posterior, Shape, Trial};

pub use allowance::{Allowance, DEFAULT_ROLLOUTS};
pub use findings::{Assessed, Effect, Findings, describe_cost, describe_estimate};
pub use knobs::Change;
pub(crate) use miner::Miner;
pub use setup::shape;

use crate::dispatch::{Amount, DeadEnd, Dispatcher, OutOfBudget, Tried};
use crate::mean;
use crate::store::{Batch, Phase, Plan};
use editor::{Editor, Placed, Standing};
use memory::Memory;

pub struct Search<'a> {
    dispatcher: &'a Dispatcher,
    allowance: Allowance,
    memory: Memory,
    editor: Editor,
    edits: Vec<Placed>,
    shape: Shape,
    objective: Objective,
    seed: u64,
}

impl Search<'_> {
    /// `may_inherit` allows the rollouts of earlier runs as evidence.
    pub async fn run(mut self, may_inherit: bool) -> Result<Findings> {
        self.pilot().await?;
        if may_inherit {
            self.inherit().await?;
        }
        let rounds = self.allowance.schedule.rounds.clone();
        let mut iterations = Vec::new();
        let mut posterior = self.fit(&[]);
        for (iteration, batches) in (1..).zip(&rounds) {
            let stage = format!("Iteration {iteration}/{}", rounds.len());
            self.dispatcher.progress.stage(&stage);
            self.dispatcher.progress.expect(self.allowance.ahead());
            if self.edit(iteration, &posterior).await? {
                posterior = self.fit(&[]);
            }
            for round in 0..batches.len() as u32 {
                // Within an iteration only planning needs a fit, and a stored batch is not planned.
                let fitted = (round == 0).then_some(&posterior);
                self.explore(Batch { phase: Phase::Search, iteration, round }, fitted).await?;
            }
            posterior = self.fit(&[]);
            let best = self.assess(&posterior, &posterior.best(), iteration).await?;
            self.dispatcher.progress.end_stage(&format!(
                "best so far, by estimate: {}",
                describe_estimate(&best.estimate, self.memory.unit)
            ));
            iterations.push(best);
        }
        let finalists = posterior.finalists();
        let posterior = self.validate(&finalists).await?;
        self.conclude(&posterior, &finalists, iterations).await
    }

    fn fit(&self, finalists: &[Point]) -> Posterior {
        let evidence = self.memory.evidence();
        Posterior::fit(
            &self.memory.knobs.space,
            self.shape,
            self.objective,
            &evidence,
            finalists,
            self.random("fit"),
        )
    }

    /// A seed that depends only on the run's, the purpose, and how far the run has come.
    fn random(&self, purpose: &str) -> u64 {
        Digest::of(&(self.seed, purpose, self.memory.tried.len())).number()
    }

    async fn pilot(&mut self) -> Result<()> {
        self.dispatcher.progress.stage("Seed");
        let mut tasks: Vec<_> = (0..self.shape.train_tasks).collect();
        tasks.sort_by_cached_key(|task| Digest::of(&(self.seed, task)));
        let trials = tasks
            .into_iter()
            .take(self.allowance.pilot)
            .map(|task| Trial { point: Point::default(), task });
        let plan = self.memory.plan(trials.collect(), &Point::default(), "");
        let tried = self
            .dispatcher
            .run_batch(Batch::only(Phase::Search), &self.memory.tasks, || plan)
            .await?;
        let rollouts = || tried.iter().filter_map(|tried| tried.rollout.as_ref());
        if rollouts().next().is_none() {
            bail!(OutOfBudget("the budget is too small for one rollout, whose requests are each reserved at their largest\n  fix: raise it, or lower `model.max_output_tokens`".into()));
        }
        let tokens = mean(rollouts().filter_map(|rollout| Some(rollout.tokens? as f64)));
        if tokens.is_none() && self.objective.halving_worth > 0.0 {
            bail!(DeadEnd(
                "no token usage was reported, so costs cannot be compared\n  fix: have the agent or its server report usage, or set `objective.halving_worth: 0`"
            ));
        }
        let usd = mean(rollouts().filter_map(|rollout| rollout.usd)).unwrap_or(0.0);
        self.dispatcher.purse.set_typical(Amount {
            tokens: tokens.unwrap_or(0.0),
            usd,
            seconds: 0.0,
        });
        self.allowance.check(&self.dispatcher.purse)?;
        self.learn(tried).await
    }

    /// Takes in this iteration's edits, made now or before a resumption. Says whether there are any.
    async fn edit(&mut self, iteration: u32, posterior: &Posterior) -> Result<bool> {
        let run = &self.dispatcher.run;
        let mut edits = run.edits().await?;
        edits.retain(|edit| edit.iteration == iteration);
        if edits.is_empty()
            && self.allowance.can_search(&self.dispatcher.purse)
            && run.batch(Batch { phase: Phase::Search, iteration, round: 0 }).await?.is_none()
        {
            let Memory { knobs, tasks, tried, .. } = &self.memory;
            let train = &tasks[..self.shape.train_tasks];
            let standing = Standing {
                iteration,
                knobs,
                posterior,
                best: posterior.best(),
                edits: &self.edits,
                train,
                tried,
            };
            edits = self.editor.edits(&standing, self.dispatcher).await?;
            run.add_edits(&edits).await?;
        }
        let any = !edits.is_empty();
        for edit in edits {
            let place = edit.rejection.is_none().then(|| self.memory.knobs.admit(&edit)).flatten();
            self.edits.push((edit, place));
        }
        Ok(any)
    }

    async fn explore(&mut self, batch: Batch, fitted: Option<&Posterior>) -> Result<()> {
        let size = self.allowance.next_batch(&self.dispatcher.purse);
        let plan = || match fitted {
            Some(posterior) => self.plan(batch, posterior, size),
            None => self.plan(batch, &self.fit(&[]), size),
        };
        let tried = self.dispatcher.run_batch(batch, &self.memory.tasks, plan).await?;
        let paid = tried.iter().filter(|tried| {
            tried.rollout.as_ref().is_none_or(|rollout| rollout.derived_from.is_none())
        });
        self.allowance.give_back(size.saturating_sub(paid.count()));
        self.learn(tried).await
    }

    fn plan(&self, batch: Batch, posterior: &Posterior, size: usize) -> Plan {
        let best = posterior.best();
        let mut plan = self.hints(batch, &best, size);
        let left = size - plan.iter().map(|(_, tasks)| tasks.len()).sum::<usize>();
        let drawn = posterior.plan(left, self.random("plan"));
        plan.extend(self.memory.plan(drawn, &best, "drawn from the posterior"));
        plan
    }

    /// Reads the examples and habits in a batch of training rollouts.
    async fn learn(&mut self, batch: Vec<Tried>) -> Result<()> {
        for Tried { trial, task, rollout, .. } in &batch {
            let Some(rollout) = rollout.as_ref().filter(|rollout| rollout.derived_from.is_none())
            else {
                continue;
            };
            let is_example = rollout.is_solved() && self.memory.learns_examples();
            if (is_example || self.editor.miner.is_some())
                && let Some(outcome) = self.dispatcher.run.outcome(rollout.id).await?
            {
                if is_example {
                    self.memory.examples.learn(
                        &self.memory.knobs.config(&trial.point),
                        &trial.task_id,
                        &outcome.transcript,
                    );
                }
                if let Some(miner) = &mut self.editor.miner {
                    miner.read(
                        *task,
                        &outcome.transcript,
                        self.dispatcher.agent.fails_if_cut_short(&self.memory.tasks[*task]),
                    );
                }
            }
        }
        self.memory.tried.extend(batch);
        Ok(())
    }
}
