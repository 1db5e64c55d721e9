//! How one configuration did on a set of tasks. Replicates are averaged within each task first,
//! because the task is the unit of evidence.

use std::collections::BTreeMap;

use harness_tuner_search::stats::{self, Comparison, Outcome};
use harness_tuner_search::{Interval, Objective};
use serde::{Deserialize, Serialize};
use serde_json::Number;

use crate::dispatch::Tried;
use crate::mean;
use crate::store::Rollout;
use crate::study::CostUnit;
use crate::suites::Subsets;

/// The bootstrap's seed is fixed, so that the same rollouts always give the same intervals.
const BOOTSTRAP_SEED: u64 = 0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arm {
    pub tasks: usize,
    /// With replicates, a task counts by the share of its rollouts that solved it.
    pub solved: Number,
    pub success: Interval,
    /// The mean grade, which differs from success where grades are partial.
    pub score: f64,
    /// Over the tasks whose usage is known.
    pub tokens_per_task: Option<f64>,
    pub tokens_interval: Option<Interval>,
    pub tokens_per_solved_task: Option<f64>,
    pub usd_per_task: Option<f64>,
    pub calls_per_task: f64,
    pub reused_steps_per_task: f64,
    pub unknown_usage_tasks: usize,
    /// The same rollouts by kind of task, where the suite has kinds.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub subsets: BTreeMap<String, Arm>,
    #[serde(skip)]
    pub(super) outcomes: BTreeMap<String, Outcome>,
}

impl Arm {
    pub fn with_subsets<'a>(tried: impl IntoIterator<Item = &'a Tried>, subsets: &Subsets) -> Self {
        let (tried, mut parts) = (Vec::from_iter(tried), BTreeMap::<_, Vec<_>>::new());
        for one in &tried {
            if let Some(name) = subsets.get(&one.trial.task_id) {
                parts.entry(name.clone()).or_default().push(*one);
            }
        }
        let subsets = parts.into_iter().map(|(name, part)| (name, Self::new(part))).collect();
        Self { subsets, ..Self::new(tried) }
    }

    pub fn new<'a>(tried: impl IntoIterator<Item = &'a Tried>) -> Self {
        let mut by_task = BTreeMap::<String, Vec<&Rollout>>::new();
        for (trial, rollout) in
            tried.into_iter().filter_map(|tried| Some((&tried.trial, tried.rollout.as_ref()?)))
        {
            by_task.entry(trial.task_id.clone()).or_default().push(rollout);
        }
        type Measure = fn(&Rollout) -> Option<f64>;
        let of_task = |rollouts: &[&Rollout], measure: Measure| {
            mean(rollouts.iter().filter_map(|rollout| measure(rollout)))
        };
        let each = |measure: Measure| {
            by_task.values().filter_map(|rollouts| of_task(rollouts, measure)).collect::<Vec<_>>()
        };
        let [score, tokens, usd]: [Measure; 3] = [
            |rollout| Some(rollout.score),
            |rollout| Some(rollout.tokens? as f64),
            |rollout| rollout.usd,
        ];
        let outcome = |rollouts: &[&Rollout]| Outcome {
            score: of_task(rollouts, score).unwrap_or(0.0),
            tokens: of_task(rollouts, tokens),
            usd: of_task(rollouts, usd),
        };

        let (tasks, known_tokens) = (by_task.len(), each(tokens));
        let solved: f64 = each(|rollout| Some(f64::from(rollout.is_solved()))).iter().sum();
        let success = solved / tasks.max(1) as f64;
        let tokens_per_task = mean(known_tokens.iter().copied());
        Self {
            tasks,
            solved: Number::from_f64(solved)
                .filter(|_| solved.fract() != 0.0)
                .unwrap_or_else(|| (solved as u64).into()),
            success: Interval {
                value: success,
                ..stats::success_interval(solved.round() as usize, tasks)
            },
            score: mean(each(score)).unwrap_or(0.0),
            tokens_per_task,
            tokens_interval: stats::mean_interval(&known_tokens, BOOTSTRAP_SEED),
            tokens_per_solved_task: tokens_per_task
                .filter(|_| solved > 0.0)
                .map(|tokens| tokens / success),
            usd_per_task: mean(each(usd)),
            calls_per_task: mean(each(|rollout| Some(rollout.model_calls.into()))).unwrap_or(0.0),
            reused_steps_per_task: mean(each(|rollout| Some(rollout.reused_steps.into())))
                .unwrap_or(0.0),
            unknown_usage_tasks: tasks - known_tokens.len(),
            subsets: BTreeMap::new(),
            outcomes: by_task
                .iter()
                .map(|(id, rollouts)| (id.clone(), outcome(rollouts)))
                .collect(),
        }
    }

    /// The tasks that both arms have a grade for: each id, this arm's outcome, and the other's.
    pub(super) fn paired<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a String, Outcome, Outcome)> {
        self.outcomes.iter().filter_map(|(id, own)| Some((id, *own, *other.outcomes.get(id)?)))
    }
}

/// `new` against `old`, paired by task.
pub fn compare(old: &Arm, new: &Arm, objective: Objective, unit: CostUnit) -> Comparison {
    let pairs: Vec<_> = old.paired(new).map(|(_, old, new)| (old, new)).collect();
    stats::compare(&pairs, objective, unit == CostUnit::Usd, BOOTSTRAP_SEED)
}
