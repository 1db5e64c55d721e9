//! What `optimize` will cost.

use anyhow::{Result, ensure};
use harness_tuner_core::Totals;
use serde::Serialize;

use super::Checkup;
use crate::console::wording::{count, counted, usd};
use crate::dispatch::Dispatcher;
use crate::mean;
use crate::store::{Batch, Candidate, Phase};
use crate::study::{Budget, Study};
use crate::suites::Split;

/// What has been seen of costs.
#[derive(Default)]
pub(super) struct Sample {
    /// Whole rollouts of the seed, with their verdicts.
    pub rollouts: Vec<Totals>,
    pub verdict: Vec<Totals>,
}

#[derive(Clone, Copy, Serialize)]
struct Cost {
    tokens: f64,
    usd: Option<f64>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Basis {
    /// The cost if each task took one call.
    FirstCall,
    Pilot,
}

#[derive(Serialize)]
pub(super) struct Forecast {
    basis: Basis,
    #[serde(flatten)]
    cost: Cost,
}

impl Cost {
    fn mean(all: &[Totals]) -> Option<Self> {
        let tokens = mean(all.iter().map(|one| one.usage.tokens() as f64))?;
        Some(Self { tokens, usd: mean(all.iter().filter_map(|one| one.usd)) })
    }

    fn times(self, factor: f64) -> Self {
        Self { tokens: self.tokens * factor, usd: self.usd.map(|usd| usd * factor) }
    }

    /// How many times the budget pays for this.
    fn within(self, budget: Budget) -> f64 {
        let by_tokens = budget.tokens.map(|cap| cap as f64 / self.tokens);
        let by_money = budget.usd.zip(self.usd).map(|(cap, usd)| cap / usd);
        by_tokens.into_iter().chain(by_money).fold(f64::INFINITY, f64::min)
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} tokens", count(self.tokens))?;
        self.usd.iter().try_for_each(|money| write!(f, " ({})", usd(*money)))
    }
}

impl Checkup {
    /// Runs the seed on the first training tasks, and returns what each rollout spent.
    pub(super) async fn run_pilot(
        &mut self,
        study: &Study,
        size: usize,
        dispatcher: &Dispatcher,
    ) -> Result<Vec<Totals>> {
        if size == 0 {
            return Ok(Vec::new());
        }
        dispatcher.progress.stage("Pilot");
        let tasks = study.tasks(Split::Train)?;
        let ids = tasks.iter().take(size).map(|task| task.id.clone()).collect();
        let plan = || vec![(Candidate::given(study.seed.clone(), "seed"), ids)];
        let tried = dispatcher.run_batch(Batch::only(Phase::Eval), tasks, plan).await?;
        let (mut spent, mut solved) = (Vec::new(), 0);
        for rollout in tried.iter().filter_map(|tried| tried.rollout.as_ref()) {
            spent.push(Totals::of(&dispatcher.run.calls(rollout.id).await?));
            solved += usize::from(rollout.is_solved());
        }
        ensure!(
            spent.len() == tried.len(),
            "the seed could not be run on all of the pilot's tasks"
        );
        ensure!(spent.iter().all(|one| one.unknown == 0), "some of the pilot's usage is unknown");
        self.notes
            .push(format!("Pilot: the seed solved {solved} of {}.", counted(tried.len(), "task")));
        Ok(spent)
    }

    pub(super) fn forecast(&mut self, study: &Study, sample: &Sample, budget: Budget) {
        let Some(rollouts) = self.rollouts.map(|rollouts| rollouts as f64) else { return };
        let first_call = self
            .first_call_tokens
            .map(|tokens| Cost { tokens: tokens as f64, usd: self.first_call_usd });
        let (basis, cost, mut note) = match (Cost::mean(&sample.rollouts), first_call) {
            (Some(each), _) => {
                let cost = each.times(rollouts);
                (
                    Basis::Pilot,
                    cost,
                    format!(
                        "Cost: about {cost}, if all rollouts cost what the pilot's did: {each} each."
                    ),
                )
            }
            (None, Some(each)) => {
                let mut cost = each.times(rollouts);
                let mut note = format!(
                    "Cost: about {cost} for each call that a task takes; later calls are longer."
                );
                if let Some(verdict) = Cost::mean(&sample.verdict) {
                    let judge = verdict.times(rollouts * study.judged_share());
                    note += &format!(" The judge adds {judge}.");
                    cost = Cost {
                        tokens: cost.tokens + judge.tokens,
                        usd: cost.usd.zip(judge.usd).map(|(own, judge)| own + judge),
                    };
                }
                (
                    Basis::FirstCall,
                    cost,
                    note + "\n  `--pilot 3` runs three whole tasks, for a closer figure.",
                )
            }
            (None, None) => return,
        };
        let caps =
            [budget.tokens.map(|cap| format!("{} tokens", count(cap as f64))), budget.usd.map(usd)];
        let caps = Vec::from_iter(caps.into_iter().flatten()).join(" and ");
        note += &match (cost.within(budget) * rollouts) as usize {
            _ if caps.is_empty() => "\n  Nothing caps tokens or money: see `budget`.".into(),
            paid if paid as f64 >= rollouts => {
                format!("\n  The run cannot spend more than its budget of {caps}.")
            }
            paid => format!(
                "\n  The budget of {caps} pays for only about {} like that, and the test takes {}.",
                counted(paid, "rollout"),
                2 * self.test
            ),
        };
        self.notes.push(note);
        self.cost = Some(Forecast { basis, cost });
    }
}
