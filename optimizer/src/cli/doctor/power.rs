//! What loss of success a paired test of this many tasks can detect.

use std::fmt;

use harness_tuner_search::Objective;
use serde::Serialize;

use crate::console::wording::counted;

/// The normal quantiles of a 95% interval, and of finding a loss 4 times in 5.
const CONFIDENCE: f64 = 1.96;
const POWER: f64 = 0.8416;
/// The share of tasks that are taken to be won or lost by chance, besides the loss.
const FLIPS: f64 = 0.1;

#[derive(Serialize)]
pub(super) struct Power {
    #[serde(skip)]
    tasks: usize,
    /// `None` if not even the largest loss would show.
    detectable_loss: Option<f64>,
    /// The loss that the test cannot rule out even when no task changes.
    loss_not_ruled_out: f64,
    allowed_loss: f64,
    /// The test tasks that would detect the allowed loss.
    tasks_for_allowed_loss: Option<usize>,
}

/// Connor's sample size for McNemar's test, which is the test that Tango's interval makes of no change.
fn tasks_to_detect(loss: f64) -> f64 {
    let changed = (loss + FLIPS).min(1.0);
    ((CONFIDENCE * changed.sqrt() + POWER * (changed - loss * loss).sqrt()) / loss).powi(2)
}

impl Power {
    pub(super) fn of(tasks: usize, Objective { max_success_drop, .. }: Objective) -> Option<Self> {
        let mut losses = (1..=900).map(|tenths| f64::from(tenths) / 1000.0);
        (tasks > 0).then(|| Self {
            tasks,
            detectable_loss: losses.find(|loss| tasks_to_detect(*loss) <= tasks as f64),
            loss_not_ruled_out: CONFIDENCE.powi(2) / (tasks as f64 + CONFIDENCE.powi(2)),
            allowed_loss: max_success_drop,
            tasks_for_allowed_loss: (max_success_drop > 0.0)
                .then(|| tasks_to_detect(max_success_drop).ceil() as usize),
        })
    }
}

impl fmt::Display for Power {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let points = |share: f64| format!("{} points", (1000.0 * share).round() / 10.0);
        write!(f, "Test: {} ", counted(self.tasks, "task"))?;
        match self.detectable_loss {
            Some(loss) => write!(
                f,
                "would detect a loss of {} of success, 4 times in 5, if one task in ten also flips by chance.",
                points(loss)
            )?,
            None => write!(f, "cannot detect any loss of success.")?,
        }
        write!(
            f,
            "\n  With no task changed, a loss of {} is not ruled out.",
            points(self.loss_not_ruled_out)
        )?;
        self.tasks_for_allowed_loss.iter().filter(|needed| **needed > self.tasks).try_for_each(
            |needed| {
                write!(
                    f,
                    " Detecting the {} that you allow takes {}.",
                    points(self.allowed_loss),
                    counted(*needed, "task")
                )
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use harness_tuner_search::stats::{Outcome, Verdict, compare};
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_real_test_detects_the_promised_loss_about_four_times_in_five() {
        let objective = Objective { halving_worth: 0.05, max_success_drop: 0.02 };
        let outcome = |solved: bool| Outcome { score: solved.into(), tokens: None, usd: None };
        let mut random = ChaCha8Rng::seed_from_u64(0);
        for tasks in [30, 100, 400] {
            let power = Power::of(tasks, objective).unwrap();
            let lost = power.detectable_loss.unwrap() + FLIPS / 2.0;
            let is_detected = |_: &usize| {
                let luck = (0..tasks).map(|_| random.random::<f64>());
                let pairs =
                    luck.map(|luck| (outcome(luck < 1.0 - FLIPS / 2.0), outcome(luck > lost)));
                compare(&Vec::from_iter(pairs), objective, false, 0).verdict == Verdict::Worse
            };
            let detected = (0..1000).filter(is_detected).count();
            assert!((770..870).contains(&detected), "{tasks} tasks: {detected} in 1,000");

            let unchanged =
                compare(&vec![(outcome(true), outcome(true)); tasks], objective, false, 0);
            assert!((unchanged.success_change.low + power.loss_not_ruled_out).abs() < 1e-4);
        }
    }
}
