//! The ways in which knobs may act: alone, in pairs, or as a whole finalist.

use std::cmp::Reverse;

use crate::{Knob, Point, Space};

/// Pairs beyond this many, those least tried, are taken to have no effect.
const MOST_PAIRS: usize = 1200;
/// How firmly the prior expects the sign of an effect on success. See [`Curve::lean`].
const RANGE_LEAN: f64 = 0.8;
const SEED_LEAN: f64 = 0.3;

/// What is expected of a change before there is evidence.
#[derive(Clone, Copy)]
struct Outlook {
    /// How many others a knob is expected to interact with.
    partners: f64,
    /// The lean of a choice that is not the seed's.
    choice_lean: f64,
    /// So few rollouts cannot show that an agent's outcomes hardly ever change.
    calm_rollouts: f64,
}

/// A search finds only what it thinks possible.
const OPEN: Outlook = Outlook { partners: 2.0, choice_lean: 0.0, calm_rollouts: 0.0 };
/// Finalists were picked for looking good, so they are judged with more doubt.
const WARY: Outlook = Outlook { partners: 0.5, choice_lean: -0.3, calm_rollouts: 30.0 };

#[derive(Clone, Debug)]
pub(super) struct Features {
    /// Where each knob's levels start in a table of all levels, and then the table's length.
    pub(super) offsets: Vec<usize>,
    pub(super) curves: Vec<Curve>,
    pub(super) switches: Vec<Switch>,
    /// Switches that may do more together than apart.
    pub(super) pairs: Vec<[usize; 2]>,
    pub(super) pair_odds: Vec<f64>,
    /// The levels of each finalist, which may differ from the sum of its parts.
    pub(super) finalists: Vec<Vec<usize>>,
    /// The least that the odds of every effect are multiplied by.
    pub(super) least_liveliness: f64,
}

/// An effect that adds up over knobs.
#[derive(Clone, Debug)]
pub(super) struct Curve {
    /// For each knob that it concerns, the value at each level.
    pub(super) parts: Vec<(usize, Vec<f32>)>,
    /// The prior odds that it has an effect.
    pub(super) odds: f64,
    /// The prior mean of its effect on success, in prior standard deviations.
    pub(super) lean: f64,
}

/// Some levels of one knob, never the seed's.
#[derive(Clone, Debug)]
pub(super) struct Switch {
    pub(super) knob: usize,
    on: Vec<bool>,
}

impl Switch {
    pub(super) fn is_on(&self, levels: &[usize]) -> bool {
        self.on[levels[self.knob]]
    }
}

impl Features {
    pub(super) fn new(space: &Space, rows: &[Vec<usize>], finalists: &[Point]) -> Self {
        let outlook = if finalists.is_empty() { OPEN } else { WARY };
        let mut offsets = vec![0];
        let (mut curves, mut switches) = (Vec::new(), Vec::new());
        for (index, knob) in space.knobs.iter().enumerate() {
            offsets.push(offsets[index] + knob.levels.len());
            let shapes =
                if is_range(knob) { range_shapes(knob) } else { choice_shapes(knob, outlook) };
            let curve = |(values, odds, lean)| Curve { parts: vec![(index, values)], odds, lean };
            curves.extend(shapes.into_iter().map(curve));
            switches.extend(switch_sets(knob).into_iter().map(|on| Switch { knob: index, on }));
        }
        curves.extend(proposer_curve(space));
        let pairs = pairs(&switches, rows);
        // Every two knobs are as likely to interact as any other two, however many switches they have.
        let mut counts = vec![0.0; space.knobs.len()];
        switches.iter().for_each(|switch| counts[switch.knob] += 1.0);
        let odds = outlook.partners / (space.knobs.len() as f64).max(4.0);
        let share =
            |pair: &[usize; 2]| pair.iter().fold(odds, |odds, &s| odds / counts[switches[s].knob]);
        let pair_odds = pairs.iter().map(share).collect();
        let finalists = finalists.iter().map(|point| point.levels(space)).collect();
        let least_liveliness = (outlook.calm_rollouts / rows.len().max(1) as f64).min(1.0);
        Self { offsets, curves, switches, pairs, pair_odds, finalists, least_liveliness }
    }
}

pub(super) fn is_range(knob: &Knob) -> bool {
    knob.ordered && knob.levels.len() > 2
}

fn tabulate<T>(knob: &Knob, value: impl Fn(usize) -> T) -> Vec<T> {
    (0..knob.levels.len()).map(value).collect()
}

/// The values at each level, the odds and the lean of a curve of one knob.
type Outline = (Vec<f32>, f64, f64);

/// A slope, cliffs, slopes that level off at either end, and peaks. Success tends to fall away
/// towards the ends of a range, and someone chose the seed's value to be on top of any cliff.
fn range_shapes(knob: &Knob) -> Vec<Outline> {
    let last = knob.levels.len() - 1;
    let each = 1.0 / last as f64;
    let share = |part: usize, whole: usize| part as f32 / whole as f32;

    let mut shapes = vec![(tabulate(knob, |level| 1.5 * share(level, last)), 0.65, 0.0)];
    for knot in 1..=last {
        let beyond = |level| f32::from((level >= knot) != (knob.seed >= knot));
        shapes.push((tabulate(knob, |level| 1.6 * beyond(level)), 0.55 * each, -RANGE_LEAN));
    }
    for knot in 1..last {
        let below = |level: usize| share(knot.saturating_sub(level), knot);
        let above = |level: usize| share(level.saturating_sub(knot), last - knot);
        let peak = |level: usize| (-(4.0 * share(level.abs_diff(knot), last)).powi(2) / 2.0).exp();
        shapes.push((tabulate(knob, |level| 1.5 * below(level)), 0.33 * each, -RANGE_LEAN));
        shapes.push((tabulate(knob, |level| 1.5 * above(level)), 0.33 * each, -RANGE_LEAN));
        shapes.push((tabulate(knob, peak), 0.55 * each, RANGE_LEAN));
    }
    shapes
}

/// An effect for each level, which its variants inherit. Among many, the seed's tends to be good.
fn choice_shapes(knob: &Knob, outlook: Outlook) -> Vec<Outline> {
    let count = knob.levels.len();

    let shape = |level| match level == knob.seed {
        true => (tabulate(knob, |other| f32::from(other == level)), 0.55, SEED_LEAN),
        false => {
            (family(knob, level).into_iter().map(f32::from).collect(), 1.3, outlook.choice_lean)
        }
    };
    (0..count).filter(|&level| level != knob.seed || count > 2).map(shape).collect()
}

/// A level and its descendants.
fn family(knob: &Knob, head: usize) -> Vec<bool> {
    tabulate(knob, |level| level != knob.seed && knob.lineage(level).any(|older| older == head))
}

/// What all proposed edits have in common, so that a poor proposer soon gets few rollouts.
fn proposer_curve(space: &Space) -> Option<Curve> {
    let edits = |knob: &Knob| {
        let proposed = |&level: &usize| knob.levels[level].proposed;
        tabulate(knob, |level| 0.6 * knob.lineage(level).filter(proposed).count() as f32)
    };
    let parts = space.knobs.iter().map(edits).enumerate();
    let parts: Vec<_> = parts.filter(|(_, edits)| edits.iter().any(|&edit| edit > 0.0)).collect();
    (!parts.is_empty()).then_some(Curve { parts, odds: 2.0, lean: 0.0 })
}

/// Each choice; and for a range, any move to one side of the seed and a far one.
fn switch_sets(knob: &Knob) -> Vec<Vec<bool>> {
    let (seed, count) = (knob.seed, knob.levels.len());
    let mut sets: Vec<_> = if is_range(knob) {
        let below = [seed, seed.div_ceil(2)].map(|end| tabulate(knob, |level| level < end));
        let above = [seed, (seed + count - 1) / 2].map(|end| tabulate(knob, |level| level > end));
        below.into_iter().chain(above).collect()
    } else {
        (0..count).filter(|&level| level != seed).map(|level| family(knob, level)).collect()
    };
    sets.dedup();
    sets.retain(|set| set.contains(&true));
    sets
}

fn pairs(switches: &[Switch], rows: &[Vec<usize>]) -> Vec<[usize; 2]> {
    let all = (0..switches.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    let mut pairs: Vec<_> = all.filter(|&[a, b]| switches[a].knob != switches[b].knob).collect();
    if pairs.len() > MOST_PAIRS {
        let bits = |switch: &Switch| -> Vec<u64> {
            let push = |word: u64, row: &Vec<usize>| word << 1 | u64::from(switch.is_on(row));
            rows.chunks(64).map(|rows| rows.iter().fold(0, push)).collect()
        };
        let bits: Vec<_> = switches.iter().map(bits).collect();
        pairs.sort_by_cached_key(|&[a, b]| {
            Reverse(bits[a].iter().zip(&bits[b]).map(|(a, b)| (a & b).count_ones()).sum::<u32>())
        });
        pairs.truncate(MOST_PAIRS);
    }
    pairs
}
