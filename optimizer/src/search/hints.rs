//! Trying the values that a proposer suggests for existing knobs. The posterior tries new levels by
//! itself, but a level that it already knows needs a push.

use std::collections::HashSet;

use harness_tuner_core::Digest;
use harness_tuner_search::{Level, Point, Trial};

use super::Search;
use crate::store::{Batch, Edit, Plan};

const ROLLOUTS_PER_HINT: usize = 2;
/// A smaller batch would be too much in the hands of the proposer.
const LEAST_BATCH: usize = 8 * ROLLOUTS_PER_HINT;

impl Search<'_> {
    /// The best point with each of this iteration's hints, in the iteration's first batch.
    pub(super) fn hints(&self, batch: Batch, best: &Point, size: usize) -> Plan {
        let space = &self.memory.knobs.space;
        let is_due = batch.round == 0 && size >= LEAST_BATCH;
        let fresh =
            self.edits.iter().filter(|(edit, _)| is_due && edit.iteration == batch.iteration);
        fresh
            .filter_map(|(edit, place)| Some((edit, (*place)?)))
            .filter(|(_, (knob, level))| space.knobs[*knob].levels[*level] == Level::default())
            .flat_map(|(edit, (knob, level))| {
                let trials = self.first_trials(edit, best.with(space, knob, level));
                self.memory.plan(trials, best, &format!("proposed, because {}", edit.reason))
            })
            .collect()
    }

    fn first_trials(&self, edit: &Edit, point: Point) -> Vec<Trial> {
        let of_point = self.memory.tried.iter().filter(|tried| tried.trial.point == point);
        let seen = of_point.map(|tried| tried.task).chain(edit.drawn_from.iter().copied());
        let seen: HashSet<_> = seen.collect();
        let mut tasks: Vec<_> = (0..self.shape.train_tasks)
            .filter(|task| !seen.contains(task) && self.memory.knobs.space.admits(&point, *task))
            .collect();
        let order = self.random("hint");
        tasks.sort_by_cached_key(|task| Digest::of(&(order, task)));
        let trial = |task| Trial { point: point.clone(), task };
        tasks.into_iter().take(ROLLOUTS_PER_HINT).map(trial).collect()
    }
}
