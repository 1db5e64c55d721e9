//! Whole studies: what is found, and what the gate lets through.

use harness_tuner_search::stats::Verdict;
use harness_tuner_search::{Knob, Point};

use crate::agent::{Agent, when};
use crate::study::{Study, held_out_test};

fn switches(count: usize) -> Vec<Knob> {
    vec![Knob::choice(2, 0); count]
}

/// Like the quick start: a poor seed, 20 knobs of which most do nothing, and large effects.
fn small_model(seed: u64) -> Agent {
    let mut knobs = switches(8);
    knobs.extend(vec![Knob::choice(3, 0); 4]);
    knobs.extend(vec![Knob::ordered(9, 5); 8]);
    let effect = |at: &[usize]| {
        let (labels, lines, one_call, examples) = (at[0] == 1, at[8] == 1, at[1] == 1, at[9]);
        let success = when(labels, 0.8)
            + when(lines, 0.4)
            + when(labels && lines, 1.2)
            + when(one_call && labels, 0.8)
            + 0.7 * examples as f64
            - when(at[8] == 2, 1.5)
            - when(at[2] == 1, 2.0)
            - when(at[13] < 2, 3.0);
        let cost =
            -when(labels, 0.3) - when(lines, 0.5) - when(one_call, 1.1) - when(at[2] == 1, 0.3)
                + 0.25 * examples as f64
                + when(!one_call, 0.1 * (at[12] as f64 - 5.0));
        (success, cost)
    };
    Agent {
        skill: -1.9,
        task_spread: 2.2,
        deterministic: true,
        chaos: 0.4,
        ..Agent::new(knobs, seed, effect)
    }
}

/// Two rules that save calls, the second mostly together with the first.
fn pure_saving(seed: u64) -> Agent {
    let mut knobs = switches(4);
    knobs.extend(vec![Knob::ordered(9, 4); 4]);
    let effect = |at: &[usize]| {
        (0.0, -when(at[0] == 1, 0.45) - when(at[1] == 1, 0.05) - when(at[0] + at[1] == 2, 0.6))
    };
    Agent { skill: 3.0, deterministic: true, cost_noise: 0.1, ..Agent::new(knobs, seed, effect) }
}

/// A third of the cost, for 22 points of success.
fn false_economy(seed: u64) -> Agent {
    let effect = |at: &[usize]| (when(at[0] == 1, -1.45), when(at[0] == 1, -1.1));
    Agent { skill: 1.75, ..Agent::new(switches(4), seed, effect) }
}

fn only_together(seed: u64) -> Agent {
    let effect = |at: &[usize]| (when(at[2] + at[7] == 2, 1.8), 0.1 * (at[2] + at[7]) as f64);
    Agent { skill: -0.5, ..Agent::new(switches(10), seed, effect) }
}

fn tiny(seed: u64) -> Agent {
    let knobs = vec![Knob::choice(2, 0), Knob::choice(3, 0), Knob::ordered(8, 7)];
    let effect = |at: &[usize]| (when(at[0] == 1, 4.0), 0.15 * at[2] as f64);
    Agent { skill: -1.0, ..Agent::new(knobs, seed, effect) }
}

/// In how many of ten studies the pick is `good`.
fn tally(
    agent: impl Fn(u64) -> Agent,
    tasks: usize,
    rollouts: usize,
    good: impl Fn(&Agent, &Point) -> bool,
) -> usize {
    let is_good = |agent: &Agent| good(agent, &Study::run(agent, tasks, rollouts).pick());
    (0..10).map(agent).filter(is_good).count()
}

#[test]
fn a_poor_seed_becomes_far_better_and_cheaper() {
    let good =
        |agent: &Agent, pick: &Point| agent.success(pick) > 0.65 && agent.cost_ratio(pick) < 0.4;
    assert!(tally(small_model, 32, 400, good) >= 9);
}

#[test]
fn a_pure_saving_passes_the_gate_with_no_idle_changes() {
    let both = Point::from(vec![(0, 1), (1, 1)]);
    assert!(tally(pure_saving, 33, 300, |_, pick| *pick == both) >= 9);
}

#[test]
fn a_pure_saving_passes_for_a_noisy_agent_that_nearly_always_succeeds() {
    let noisy = |seed| Agent { deterministic: false, skill: 5.0, ..pure_saving(seed) };
    assert!(tally(noisy, 13, 300, |agent, pick| agent.cost_ratio(pick) < 0.4) >= 8);
}

#[test]
fn a_third_of_the_cost_for_22_points_is_refused() {
    let agent = false_economy(0);
    assert!((agent.success_change(&Point::from(vec![(0, 1)])) + 0.22).abs() < 0.01);
    assert_eq!(tally(false_economy, 18, 200, |agent, pick| agent.success_change(pick) == 0.0), 10);
}

#[test]
fn knobs_that_only_help_together_are_found() {
    assert!(tally(only_together, 13, 400, |agent, pick| agent.success_change(pick) > 0.2) >= 9);
}

#[test]
fn three_knobs_that_together_unlock_the_hard_tasks_are_found_in_few_rollouts() {
    let unlocking = |seed| {
        let effect = |at: &[usize]| (when(at[1] + at[4] + at[6] == 3, 4.0), -0.3 * at[0] as f64);
        let agent = Agent::new(switches(8), seed, effect);
        Agent { skill: -1.5, task_spread: 3.0, deterministic: true, chaos: 0.4, ..agent }
    };
    assert!(tally(unlocking, 32, 120, |agent, pick| agent.success_change(pick) > 0.3) >= 8);
}

#[test]
fn a_tiny_study_finds_a_large_effect() {
    assert!(tally(tiny, 4, 60, |agent, pick| agent.success_change(pick) > 0.4) >= 9);
}

#[test]
fn when_no_knob_matters_the_seed_is_mostly_kept_and_a_gain_is_rarely_claimed() {
    let verdict = |seed| {
        let agent = Agent::new(small_model(seed).space.knobs, seed, |_| (0.0, 0.0));
        let winner = Study::run(&agent, 13, 100).posterior.winner();
        winner.map_or(Verdict::SeedKept, |point| held_out_test(&agent, &point).verdict)
    };
    let verdicts: Vec<_> = (0..40).map(verdict).collect();
    let count = |kinds: &[Verdict]| verdicts.iter().filter(|found| kinds.contains(found)).count();
    // The gate gives each of two finalists 5%, and the test asks for 95%.
    assert!(count(&[Verdict::SeedKept]) >= 36, "{verdicts:?}");
    assert!(count(&[Verdict::Better, Verdict::Cheaper]) <= 2, "{verdicts:?}");
}

#[test]
fn validation_pairs_the_finalists_with_the_seed_on_fresh_tasks() {
    let study = Study::run(&pure_saving(0), 12, 300);
    for point in study.finalists.iter().chain([&Point::default()]) {
        let of_point = study.evidence.iter().filter(|rollout| rollout.point == *point);
        let mut fresh: Vec<_> = of_point.map(|rollout| rollout.task).filter(|&t| t >= 12).collect();
        fresh.sort_unstable();
        assert_eq!(fresh, (12..24).collect::<Vec<_>>());
    }
}

#[test]
fn the_frontier_offers_the_cheap_point_that_the_gate_refused() {
    let frontier = Study::run(&false_economy(0), 18, 400).posterior.frontier();
    let space = false_economy(0).space;
    let cheap = |index: usize| frontier[index].0.level(&space, 0) == 1;
    assert_eq!((cheap(0), cheap(frontier.len() - 1)), (true, false));
    assert!(frontier.is_sorted_by(|(_, a), (_, b)| {
        a.cost_ratio.value <= b.cost_ratio.value && a.success.value < b.success.value
    }));
}
