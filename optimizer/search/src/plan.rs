//! Choosing the next training rollouts, by Thompson sampling.

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::climb::{climb, worthiest};
use crate::interval::mean;
use crate::model::Draw;
use crate::normal::cdf;
use crate::random::Random;
use crate::{Knob, Point, Posterior, Trial};

/// The seed gets one training rollout in this many, since every gain is measured from it.
const SEED_PERIOD: usize = 16;
/// Each level is put into this many rollouts, whatever the model expects of it.
const FAIR_TRY: usize = 3;
/// The gain that a rollout gives up to try a level, on average, times the root of its tries.
const CURIOSITY: f64 = 0.22;
/// What is known of a level beforehand, in tries.
const PRIOR_TRIES: usize = 8;
/// A model's proposals are many and often poor, so they get this share of that curiosity.
const PROPOSAL_TRUST: f64 = 0.3;
/// A task that always fails is worth more turns than one that never does: only it can show a gain.
const HOPE: f64 = 0.3;
/// The number of tasks considered for one rollout.
const SHORTLIST: usize = 64;

/// For each level of each knob, the rollouts that had it.
type Tries = Vec<Vec<usize>>;

impl Posterior {
    /// At most `rollouts` trials on training tasks, sorted so that like points are together.
    pub fn plan(&self, rollouts: usize, seed: u64) -> Vec<Trial> {
        let mut random = Random::new(seed, 0);
        let mut batch = Batch::new(self);
        let seed_runs: usize =
            self.runs.iter().filter(|(t, _)| t.point.is_seed()).map(|r| r.1).sum();
        let due = (self.runs.values().sum::<usize>() + rollouts).div_ceil(SEED_PERIOD);
        for _ in 0..due.max(4).saturating_sub(seed_runs).min(rollouts.div_ceil(3)) {
            batch.add(Point::default(), &mut random);
        }

        let tries = self.tries();
        let owed = self.owed(&tries, &mut random);
        let candidate = |index: usize| {
            let mut random = Random::new(seed, 1 + index);
            let draw = &self.model.draws[random.below(self.model.draws.len())];
            let point = self.thompson(draw, &tries, &mut random);
            match owed.get(index).filter(|_| index < rollouts / 2) {
                Some(&(knob, level)) => point.with(&self.space, knob, level),
                None => point,
            }
        };
        let wanted = rollouts - batch.trials.len();
        for mut point in (0..wanted).into_par_iter().map(candidate).collect::<Vec<_>>() {
            // A point with no task left to run on gives way to a neighbour.
            for _ in 0..4 * self.space.knobs.len() {
                if batch.add(point.clone(), &mut random) {
                    break;
                }
                let knob = random.below(self.space.knobs.len());
                point = point.with(
                    &self.space,
                    knob,
                    random.below(self.space.knobs[knob].levels.len()),
                );
            }
        }
        batch.trials.sort();
        batch.trials
    }

    pub(crate) fn times_run(&self, trial: &Trial) -> usize {
        self.runs.get(trial).copied().unwrap_or(0)
    }

    pub(crate) fn would_count(&self, trial: &Trial) -> bool {
        let is_repeat = self.shape.deterministic && self.runs.contains_key(trial);
        !is_repeat && self.space.admits(&trial.point, trial.task)
    }

    /// The best point if `draw` were the truth, but with a pull towards one random level of each
    /// knob. The pull is in proportion to the level's standard error, so that a level is not given
    /// up on a few unlucky rollouts, and knobs that seem not to matter keep varying.
    fn thompson(&self, draw: &Draw, tries: &Tries, random: &mut Random) -> Point {
        let seed = Point::default().levels(&self.space);
        let baseline = self.model.forecast(draw, &seed);
        let whim = |(knob, tries): (&Knob, &Vec<usize>)| {
            let level = random.below(knob.levels.len());
            let reach = usize::from(knob.ordered && tries.len() > 3);
            let alike =
                tries.iter().enumerate().filter(|(other, _)| other.abs_diff(level) <= reach);
            let seen = alike.map(|(_, tries)| tries).sum::<usize>() + PRIOR_TRIES;
            let trust = if knob.levels[level].proposed { PROPOSAL_TRUST } else { 1.0 };
            (level, trust * CURIOSITY * random.exponential() / (seen as f64).sqrt())
        };
        let (whims, pulls): (Vec<_>, Vec<_>) = self.space.knobs.iter().zip(tries).map(whim).unzip();
        let worth = |levels: &[usize]| {
            let forecast = self.model.forecast(draw, levels);
            let excess = self.objective.excess_loss(forecast.success - baseline.success);
            let met = levels.iter().zip(&whims).zip(&pulls).filter(|((a, b), _)| a == b);
            self.gain(forecast, baseline) - 2.0 * excess + met.map(|(_, pull)| pull).sum::<f64>()
        };
        let peaks = [whims.clone(), seed.clone()].map(|start| climb(&self.space, start, worth));
        Point::from_levels(&self.space, &worthiest(peaks).unwrap_or(seed))
    }

    fn tries(&self) -> Tries {
        let mut tries: Tries = self.space.knobs.iter().map(|k| vec![0; k.levels.len()]).collect();
        for (trial, times) in &self.runs {
            for (tries, level) in tries.iter_mut().zip(trial.point.levels(&self.space)) {
                tries[level] += times;
            }
        }
        tries
    }

    /// Each choice once for every rollout that it is short of a fair try, the least tried first.
    fn owed(&self, tries: &Tries, random: &mut Random) -> Vec<(usize, usize)> {
        let mut owed = Vec::new();
        for (index, knob) in self.space.knobs.iter().enumerate().filter(|(_, knob)| !knob.ordered) {
            for level in (0..knob.levels.len()).filter(|&level| level != knob.seed) {
                let fair = if knob.levels[level].proposed { 1 } else { FAIR_TRY };
                owed.extend((tries[index][level]..fair).map(|turn| (turn, index, level)));
            }
        }
        owed.sort_by_cached_key(|&(turn, ..)| (turn, random.below(usize::MAX)));
        owed.into_iter().map(|(_, knob, level)| (knob, level)).collect()
    }
}

/// A training batch in the making.
struct Batch<'a> {
    posterior: &'a Posterior,
    trials: Vec<Trial>,
    planned: BTreeSet<Trial>,
    /// The rollouts of each training task, run or planned.
    uses: Vec<usize>,
}

impl<'a> Batch<'a> {
    fn new(posterior: &'a Posterior) -> Self {
        let mut uses = vec![0; posterior.shape.train_tasks];
        for (trial, times) in &posterior.runs {
            if let Some(uses) = uses.get_mut(trial.task) {
                *uses += times;
            }
        }
        Self { posterior, trials: Vec::new(), planned: BTreeSet::new(), uses }
    }

    /// Gives the point a task, if one is left. Tasks take turns, and a hard or doubtful one gets
    /// more of them.
    fn add(&mut self, point: Point, random: &mut Random) -> bool {
        let Posterior { model, space, shape, .. } = self.posterior;
        if shape.train_tasks == 0 {
            return false;
        }
        let levels = point.levels(space);
        let some_draws = model.draws.iter().step_by(8);
        let strength = mean(some_draws.map(|draw| model.strength(draw, &levels)));
        let first = random.below(shape.train_tasks);
        let mut trial = Trial { point, task: 0 };
        let open = (first..shape.train_tasks).chain(0..first).filter_map(|task| {
            trial.task = task;
            let is_planned = self.planned.contains(&trial);
            if !self.posterior.would_count(&trial) || (is_planned && shape.deterministic) {
                return None;
            }
            let repeats = self.posterior.times_run(&trial) + usize::from(is_planned);
            let chance = cdf(strength + model.ease[task]);
            let doubt = 0.1 + (chance + HOPE) * (1.0 - chance);
            Some((task, doubt / (self.uses[task] + 1) as f64 / (repeats + 1) as f64))
        });
        let Some(task) = worthiest(open.take(SHORTLIST)) else { return false };
        trial.task = task;
        self.uses[task] += 1;
        self.planned.insert(trial.clone());
        self.trials.push(trial);
        true
    }
}
