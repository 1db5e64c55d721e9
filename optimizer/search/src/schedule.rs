//! Sharing a budget of rollouts among the iterations and the validation.

use serde::{Deserialize, Serialize};

use crate::Shape;

/// The seed and two finalists.
const ARMS: usize = 3;
const LEAST_VALIDATION: usize = 2 * ARMS;
const LEAST_SEARCH: usize = 12;
const LEAST_PER_ITERATION: usize = 2;
/// The model is fitted again between batches. Smaller ones would leave workers idle.
const LEAST_BATCH: usize = 12;
/// Beyond this many batches in a run, fitting more often finds nothing more.
const ENOUGH_BATCHES: usize = 16;
/// A batch waits for its last rollout, so a large one is whole waves of the default number of jobs.
const WAVE: usize = 8;
const LEAST_WAVES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    /// For each iteration, the sizes of its batches.
    pub rounds: Vec<Vec<usize>>,
    /// The sizes of the validation batches.
    pub validation: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("too few rollouts to learn anything: searching and validating take at least {least}")]
pub struct TooFew {
    pub least: usize,
}

impl Schedule {
    /// Shares out exactly `rollouts`, unless there are no iterations to give them to.
    pub fn share(rollouts: usize, iterations: usize, shape: Shape) -> Result<Schedule, TooFew> {
        let least_search = iterations.saturating_mul(LEAST_PER_ITERATION).max(LEAST_SEARCH);
        let least = least_search.saturating_add(LEAST_VALIDATION);
        if rollouts < least {
            return Err(TooFew { least });
        }
        // A deterministic agent's training rollouts hold no luck for the validation to average out.
        let wanted = match shape.deterministic || shape.validation_tasks == 0 {
            true => (ARMS * shape.validation_tasks).min((rollouts / 8).max(LEAST_VALIDATION)),
            false => (rollouts / 4).max(LEAST_VALIDATION),
        };
        let tasks_each = wanted.min(rollouts - least_search) / ARMS;
        let batches = |size: usize| {
            split(size, (size / LEAST_BATCH).clamp(1, ENOUGH_BATCHES.div_ceil(iterations)))
        };
        let mut rounds: Vec<_> =
            split(rollouts - tasks_each * ARMS, iterations).into_iter().map(batches).collect();
        fill_waves(&mut rounds);
        Ok(Schedule {
            rounds,
            validation: split(tasks_each, tasks_each.min(2)).iter().map(|n| n * ARMS).collect(),
        })
    }

    pub fn rollouts(&self) -> usize {
        self.rounds.iter().flatten().chain(&self.validation).sum()
    }
}

/// Passes each large batch's odd rollouts on to the next.
fn fill_waves(rounds: &mut [Vec<usize>]) {
    let mut sizes = rounds.iter_mut().flatten().peekable();
    while let Some((size, next)) = sizes.next().zip(sizes.peek_mut()) {
        let odd = if *size >= LEAST_WAVES * WAVE { *size % WAVE } else { 0 };
        (*size, **next) = (*size - odd, **next + odd);
    }
}

fn split(total: usize, parts: usize) -> Vec<usize> {
    (0..parts).map(|part| total / parts + usize::from(part < total % parts)).collect()
}
