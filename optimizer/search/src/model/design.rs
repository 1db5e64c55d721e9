//! The features' values on the recorded rollouts, laid out for the sampler's inner loops.

use super::features::{Features, is_range};
use super::groups::Grouping;
use crate::{Evidence, Knob, Space};

pub(super) struct Design {
    pub(super) rows: usize,
    /// The curves, then the pairs, then the finalists.
    pub(super) columns: Vec<Column>,
    /// A column is the product of two of these, so that pairs take no memory of their own.
    factors: Vec<Vec<f32>>,
    pub(super) tasks: Grouping,
    /// For each knob, the rollouts that share a task and about the same level.
    pub(super) tastes: Vec<Grouping>,
}

/// It is used less its mean, which keeps it apart from the intercept and so helps the chain mix.
pub(super) struct Column {
    factors: [usize; 2],
    pub(super) mean: f64,
    /// The sum of squares about the mean.
    pub(super) squares: f64,
}

const ONES: usize = 0;

impl Design {
    pub(super) fn new(
        space: &Space,
        features: &Features,
        rows: &[Vec<usize>],
        evidence: &[Evidence],
    ) -> Self {
        let mut factors = vec![vec![1.0; rows.len()]];
        let mut add = |value: &dyn Fn(&[usize]) -> f32| {
            factors.push(rows.iter().map(|row| value(row)).collect());
            factors.len() - 1
        };
        let mut products = Vec::new();
        for curve in &features.curves {
            let parts = &curve.parts;
            products.push([ONES, add(&|row| parts.iter().map(|(knob, at)| at[row[*knob]]).sum())]);
        }
        let switches = features.switches.iter();
        let switches: Vec<_> =
            switches.map(|switch| add(&|row| switch.is_on(row).into())).collect();
        products.extend(features.pairs.iter().map(|pair| pair.map(|switch| switches[switch])));
        for finalist in &features.finalists {
            products.push([ONES, add(&|row| (row == finalist).into())]);
        }

        let column = |[a, b]: [usize; 2]| {
            let sum = dot(&factors[a], &factors[b], &factors[ONES]);
            let mean = sum / rows.len().max(1) as f64;
            let squares = if a == ONES { dot(&factors[b], &factors[b], &factors[a]) } else { sum };
            Column { factors: [a, b], mean, squares: (squares - sum * mean).max(0.0) }
        };
        let columns = products.into_iter().map(column).collect();
        let taste = |(index, knob): (usize, &Knob)| {
            let cell = |(rollout, row): (&Evidence, &Vec<usize>)| {
                rollout.task * knob.levels.len() + band(knob, row[index])
            };
            Grouping::new(evidence.iter().zip(rows).map(cell).collect())
        };
        let tastes = space.knobs.iter().enumerate().map(taste).collect();
        let tasks = Grouping::new(evidence.iter().map(|rollout| rollout.task).collect());
        Self { rows: rows.len(), columns, factors, tasks, tastes }
    }

    /// The inner product of the uncentred column with `values`.
    pub(super) fn dot(&self, column: &Column, values: &[f32]) -> f64 {
        let [a, b] = column.factors;
        dot(&self.factors[a], &self.factors[b], values)
    }

    /// Takes `amount` times the centred column from `values`.
    pub(super) fn subtract(&self, column: &Column, amount: f64, values: &mut [f32]) {
        let [a, b] = column.factors.map(|factor| &self.factors[factor]);
        let (amount, mean) = (amount as f32, column.mean as f32);
        for ((value, a), b) in values.iter_mut().zip(a).zip(b) {
            *value -= amount * (a * b - mean);
        }
    }
}

/// Levels in one band suit the same tasks. A range has three.
pub(super) fn band(knob: &Knob, level: usize) -> usize {
    if is_range(knob) { 3 * level / knob.levels.len() } else { level }
}

/// Half of a fit's time, so it uses the widest vectors that the processor has.
fn dot(a: &[f32], b: &[f32], c: &[f32]) -> f64 {
    pulp::Arch::new().dispatch(Dot([a, b, c]))
}

struct Dot<'a>([&'a [f32]; 3]);

impl pulp::WithSimd for Dot<'_> {
    type Output = f64;

    /// The lanes are fixed, so the result is the same whatever the vectors' width.
    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> f64 {
        const LANES: usize = 16;
        let [(a, a_rest), (b, b_rest), (c, c_rest)] = self.0.map(<[f32]>::as_chunks::<LANES>);
        let mut sums = [0.0; LANES];
        for ((a, b), c) in a.iter().zip(b).zip(c) {
            for lane in 0..LANES {
                sums[lane] += a[lane] * b[lane] * c[lane];
            }
        }
        let rest = a_rest.iter().zip(b_rest).zip(c_rest).map(|((a, b), c)| a * b * c);
        f64::from(sums.into_iter().chain(rest).sum::<f32>())
    }
}
