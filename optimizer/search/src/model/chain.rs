//! One Markov chain of one model.

use super::design::Design;
use super::effects::Effects;
use super::features::Features;
use super::groups::GroupEffect;
use super::response::{Fit, Response};
use super::surface::Surface;
use crate::Space;
use crate::random::Random;

/// Each knob's effect by task is drawn again once in this many sweeps.
const TASTE_PERIOD: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Length {
    warm_up: usize,
    draws: usize,
    sweeps_per_draw: usize,
}

/// Planning a batch can do with rough draws; the gate reads small probabilities off them.
#[derive(Clone, Copy)]
pub(crate) enum Care {
    Quick,
    Thorough,
}

impl Length {
    pub(super) fn new(rollouts: usize, care: Care) -> Self {
        match care {
            Care::Quick => Self { warm_up: 70, draws: 60, sweeps_per_draw: 2 },
            Care::Thorough if rollouts > 2000 => {
                Self { warm_up: 100, draws: 200, sweeps_per_draw: 1 }
            }
            Care::Thorough => Self { warm_up: 100, draws: 300, sweeps_per_draw: 3 },
        }
    }
}

pub(super) struct Sample {
    pub(super) surfaces: Vec<Surface>,
    /// The mean effect of each task that was run, in units of the noise.
    pub(super) ease: Vec<f64>,
}

pub(super) fn run(
    space: &Space,
    features: &Features,
    design: &Design,
    response: Response,
    length: Length,
    mut random: Random,
) -> Sample {
    let mut sample = Sample { surfaces: Vec::new(), ease: vec![0.0; design.tasks.keys.len()] };
    let offset = match response {
        Response::Success { .. } => 0.0,
        Response::Cost { offset, .. } => offset,
        Response::Unknown => {
            return Sample { surfaces: vec![Surface::flat(features); length.draws], ..sample };
        }
    };
    let (prior, random) = (response.prior(), &mut random);
    let mut fit = Fit::new(design.rows);
    let mut effects = Effects::new(features, &prior);
    let mut tasks = GroupEffect::new(&design.tasks);
    let mut tastes: Vec<_> = design.tastes.iter().map(GroupEffect::new).collect();

    for sweep in 1..=length.warm_up + length.draws * length.sweeps_per_draw {
        response.update(&mut fit, &mut tasks, random);
        let liveliness = response.liveliness(&fit).max(features.least_liveliness);
        let (noise, residuals) = (fit.noise, &mut fit.residuals);
        tasks.update(&prior.task_scales, prior.centre_spread, noise, residuals, random);
        effects.update(sweep, design, liveliness, noise, residuals, random);
        // Effects by task start late, or they would soak up what a knob does on every task.
        if sweep > length.warm_up / 3 {
            for taste in tastes.iter_mut().skip(sweep % TASTE_PERIOD).step_by(TASTE_PERIOD) {
                taste.update(&prior.taste_scales, 0.0, noise, residuals, random);
            }
        }
        if sweep > length.warm_up && (sweep - length.warm_up).is_multiple_of(length.sweeps_per_draw)
        {
            let mut surface = Surface::of(&effects, features, design);
            surface.intercept += tasks.centre + offset;
            surface.noise = tastes.iter().fold(noise, |sum, taste| sum.hypot(taste.scale));
            surface.spread = surface.noise.hypot(tasks.scale);
            if matches!(response, Response::Cost { .. }) {
                surface.weigh_by_cost(space, features, &tasks, &tastes);
            }
            for (ease, value) in sample.ease.iter_mut().zip(&tasks.values) {
                *ease += (value - tasks.centre) / surface.noise / length.draws as f64;
            }
            sample.surfaces.push(surface);
        }
    }
    sample
}
