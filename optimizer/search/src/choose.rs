//! Picking points on all the draws together: the incumbent, the finalists and the winner.

use rayon::prelude::*;

use crate::climb::{climb, worthiest};
use crate::interval::mean;
use crate::model::Forecast;
use crate::{Estimate, Knob, Objective, Point, Posterior};

/// A finalist must be this likely to be better. Two have the chance, and both were picked for it.
const SURELY_BETTER: f64 = 0.95;
const SURELY_SAFE: f64 = 0.9;
/// The expected gain must also be this many times the chance of harm, unless that is negligible.
const HARM_PRICE: f64 = 4.0;
const NEGLIGIBLE: f64 = 0.015;
/// A change from the seed must be expected to gain this much, or it is left out.
const CHANGE_PRICE: f64 = 0.002;
/// It must also be this likely to help. An even chance of a large gain is well worth having.
const SUPPORT: f64 = 0.3;
/// What an unsafe pick is taken to cost, from bold to wary.
const CAUTIONS: [f64; 4] = [0.1, 0.3, 1.0, 3.0];
/// The number of draws that a point is chosen on.
const JURY: usize = 120;

impl Posterior {
    /// The incumbent: the point with the best expected gain, less a price for its risk.
    pub fn best(&self) -> Point {
        self.optimum(self.objective, CAUTIONS[0])
    }

    /// The best point and a more cautious one. Neither is the seed, so there may be fewer.
    pub fn finalists(&self) -> Vec<Point> {
        let posterior = self.refined();
        let optimum = |&caution: &f64| posterior.optimum(self.objective, caution);
        let mut points: Vec<_> = CAUTIONS.par_iter().map(optimum).collect();
        points.retain(|point| !point.is_seed());
        let Some(best) = points.first().cloned() else {
            // Nothing is worth its risk so far, but validation may still clear a long shot.
            return Some(optimum(&0.0)).filter(|point| !point.is_seed()).into_iter().collect();
        };
        points.retain(|point| *point != best);
        let passing = points.iter().find(|point| posterior.estimate(point).passes());
        let cautious = passing.or(points.last()).cloned();
        std::iter::once(best).chain(cautious).collect()
    }

    /// The gate: of the finalists given to [`Self::fit`], the best that is 95% likely to be better
    /// than the seed and 90% likely to be within the allowed loss, and whose gain is worth
    /// its chance of harm. `None` keeps the seed.
    pub fn winner(&self) -> Option<Point> {
        let estimates = self.nominees.iter().map(|point| (point, self.estimate(point)));
        let passing = estimates.filter(|(_, estimate)| estimate.passes());
        worthiest(passing.map(|(point, estimate)| (point.clone(), estimate.gain.value)))
    }

    /// Points that no other here beats on both success and cost, from the cheapest up.
    pub fn frontier(&self) -> Vec<(Point, Estimate)> {
        let trade = |&halving_worth: &f64| {
            self.optimum(Objective { halving_worth, max_success_drop: 1.0 }, 0.0)
        };
        let mut points: Vec<_> = [0.0, 0.02, 0.05, 0.12, 0.3].par_iter().map(trade).collect();
        points.extend(self.nominees.iter().cloned().chain([Point::default()]));
        let estimates = points.iter().map(|point| (point.clone(), self.estimate(point)));
        let mut frontier: Vec<_> = estimates.collect();
        frontier.sort_by(|(_, a), (_, b)| {
            let by_cost = a.cost_ratio.value.total_cmp(&b.cost_ratio.value);
            by_cost.then(b.success.value.total_cmp(&a.success.value))
        });
        let mut record = f64::MIN;
        frontier.retain(|(_, estimate)| {
            let is_record = estimate.success.value > record;
            record = record.max(estimate.success.value);
            is_record
        });
        frontier
    }

    fn optimum(&self, objective: Objective, caution: f64) -> Point {
        let seed = Point::default().levels(&self.space);
        let draws = self.model.draws.iter().zip(self.forecasts(&Point::default()));
        let jury: Vec<_> = draws.step_by(self.model.draws.len().div_ceil(JURY)).collect();
        let vote = |new: Forecast, old: &Forecast| {
            let change = new.success - old.success;
            // The price of risk comes in over a few points, so that there is a slope to climb.
            let risk =
                (objective.excess_loss(change - 0.01) / 0.02).min(1.0) * f64::from(change < 0.0);
            objective.gain_from_log(change, new.log_cost - old.log_cost) - caution * risk
        };
        let worth = |levels: &[usize]| {
            let votes = jury.iter().map(|(draw, old)| vote(self.model.forecast(draw, levels), old));
            let edits = |(knob, &level): (&Knob, &usize)| {
                knob.lineage(level).take_while(|&level| level != knob.seed).count()
            };
            let changes: usize = self.space.knobs.iter().zip(levels).map(edits).sum();
            mean(votes) - CHANGE_PRICE * changes as f64
        };
        // Knobs that only help together are out of a climb's reach from the seed, so it also
        // starts from the best of the points that were tried.
        let tried = self.runs.keys().step_by(self.runs.len().div_ceil(200).max(1));
        let tried = tried.map(|trial| trial.point.levels(&self.space));
        let start = worthiest(tried.map(|levels| (levels.clone(), worth(&levels))));
        let peaks = start.into_iter().chain([seed.clone()]).map(|at| climb(&self.space, at, worth));
        let mut levels = worthiest(peaks).unwrap_or(seed.clone());

        // A change goes if its expected gain rests on a few lucky draws.
        for knob in 0..levels.len() {
            let mut without = levels.clone();
            without[knob] = seed[knob];
            let helps = jury.iter().map(|(draw, old)| {
                let [with, without] = [&levels, &without].map(|at| self.model.forecast(draw, at));
                f64::from(vote(with, old) > vote(without, old))
            });
            if mean(helps) < SUPPORT {
                levels = without;
            }
        }
        Point::from_levels(&self.space, &levels)
    }
}

impl Estimate {
    /// Whether the point would pass the gate.
    pub fn passes(&self) -> bool {
        let bearable = (self.gain.value / HARM_PRICE).max(NEGLIGIBLE);
        self.p_better >= SURELY_BETTER && self.p_safe >= SURELY_SAFE && self.p_harmful <= bearable
    }
}
