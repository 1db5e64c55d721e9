//! Grids, schedules and single batches.

use std::collections::BTreeSet;

use harness_tuner_search::{
    Evidence, Knob, Level, Objective, Point, Posterior, Schedule, Shape, Space, TooFew, Trial, grid,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::agent::{Agent, when};
use crate::study::record;

const SHAPE: Shape = Shape { train_tasks: 12, validation_tasks: 12, deterministic: false };

fn fit(space: &Space, shape: Shape, evidence: &[Evidence]) -> Posterior {
    Posterior::fit(space, shape, Objective::default(), evidence, &[], evidence.len() as u64)
}

fn search(agent: &Agent, shape: Shape, batches: usize, evidence: &mut Vec<Evidence>) -> Vec<Trial> {
    let mut batch = || {
        let trials = fit(&agent.space, shape, evidence).plan(25, evidence.len() as u64);
        record(agent, &trials, evidence);
        trials
    };
    (0..batches).flat_map(|_| batch()).collect()
}

fn proposal(parent: usize) -> Level {
    Level { parent: Some(parent), proposed: true, ..Level::default() }
}

#[test]
fn a_grid_has_round_values_and_the_seed() {
    assert_eq!(grid(1.0, 32.0, true, true, Some(7.0)), [1., 2., 4., 6., 7., 9., 13., 21., 32.]);
    assert_eq!(grid(0.0, 1.6, false, false, None), [0., 0.2, 0.4, 0.6, 0.8, 1., 1.2, 1.4, 1.6]);
    assert_eq!(grid(0.0, 2.0, true, true, Some(5.0)), [0., 1., 2., 5.]);
    assert_eq!(grid(3.0, 3.0, false, false, None), [3.]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn a_schedule_spends_the_whole_budget_or_names_the_least(
        rollouts in 0..2000usize,
        iterations in 1..40usize,
        validation_tasks in 0..100usize,
        deterministic: bool,
    ) {
        let shape = Shape { validation_tasks, deterministic, ..SHAPE };
        match Schedule::share(rollouts, iterations, shape) {
            Ok(schedule) => {
                prop_assert_eq!((schedule.rollouts(), schedule.rounds.len()), (rollouts, iterations));
                prop_assert!(schedule.rounds.iter().flatten().all(|&size| size > 0));
                prop_assert_eq!(schedule.validation.is_empty(), validation_tasks == 0);
            }
            Err(TooFew { least }) => {
                prop_assert!(least > rollouts && Schedule::share(least, iterations, shape).is_ok());
            }
        }
    }
}

#[test]
fn large_batches_leave_none_of_eight_jobs_idle() {
    let shape = Shape { validation_tasks: 20, deterministic: true, ..SHAPE };
    let rounds = Schedule::share(860, 8, shape).unwrap().rounds;
    assert_eq!(rounds.concat(), [48, 48, 48, 56].repeat(4));
}

#[test]
fn a_batch_is_the_same_on_any_number_of_threads() {
    let agent = Agent::new(vec![Knob::ordered(9, 4); 5], 0, |at| (0.2 * at[0] as f64, 0.0));
    let [one, five] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| search(&agent, SHAPE, 3, &mut Vec::new()))
    });
    assert_eq!(one, five);
    assert_eq!(one.len(), 75);
    assert!(one.iter().all(|trial| trial.task < SHAPE.train_tasks));
}

#[test]
fn a_deterministic_agent_never_repeats_a_trial() {
    let agent = Agent::new(vec![Knob::choice(2, 0); 2], 0, |_| (0.0, 0.0));
    let trials = search(&agent, Shape { deterministic: true, ..SHAPE }, 5, &mut Vec::new());
    assert_eq!((trials.len(), trials.iter().collect::<BTreeSet<_>>().len()), (4 * 12, 4 * 12));
}

#[test]
fn a_deterministic_repeat_is_no_new_evidence() {
    let agent = Agent::new(vec![Knob::choice(2, 0)], 0, |_| (0.0, 0.0));
    let shape = Shape { deterministic: true, ..SHAPE };
    let mut once = Vec::new();
    search(&agent, shape, 1, &mut once);
    let estimate = |evidence: &[Evidence]| {
        Posterior::fit(&agent.space, shape, Objective::default(), evidence, &[], 0)
            .estimate(&Point::from(vec![(0, 1)]))
    };
    assert_eq!(estimate(&[once.clone(), once.clone()].concat()), estimate(&once));
}

#[test]
fn an_example_and_its_variants_never_meet_the_tasks_that_it_came_from() {
    let mut knob = Knob::choice(1, 0);
    knob.levels.extend([Level { drawn_from: vec![0, 1, 2], ..Level::default() }, proposal(1)]);
    let agent = Agent::new(vec![knob], 0, |at| (when(at[0] > 0, 2.0), 0.0));
    let trials = search(&agent, SHAPE, 4, &mut Vec::new());
    let tasks = trials.iter().filter(|trial| !trial.point.is_seed()).map(|trial| trial.task);
    assert_eq!(tasks.collect::<BTreeSet<_>>(), (3..12).collect());
}

#[test]
fn a_good_edit_that_comes_late_is_found_and_measured() {
    let knobs = vec![Knob::choice(1, 0), Knob::ordered(9, 4)];
    let found = (0..10).filter(|&seed| {
        let mut agent = Agent::new(knobs.clone(), seed, |at| (when(at[0] == 2, 2.0) - 1.0, 0.0));
        let mut evidence = Vec::new();
        search(&agent, SHAPE, 4, &mut evidence);
        agent.space.knobs[0].levels.extend([proposal(0), proposal(0), proposal(0)]);
        search(&agent, SHAPE, 6, &mut evidence);
        let posterior = fit(&agent.space, SHAPE, &evidence);
        let best = posterior.best();
        best.level(&agent.space, 0) == 2 && posterior.effect(&best, 0, 2).p_better > 0.9
    });
    assert!(found.count() >= 9);
}

#[test]
fn a_poor_proposer_soon_gets_few_rollouts() {
    let knobs = vec![Knob::choice(1, 0), Knob::ordered(9, 4)];
    let mut agent = Agent::new(knobs, 0, |at| (when(at[0] > 0, -2.0), 0.0));
    let mut evidence = Vec::new();
    let mut iterate = || {
        agent.space.knobs[0].levels.extend([proposal(0), proposal(0)]);
        let trials = search(&agent, SHAPE, 2, &mut evidence);
        trials.iter().filter(|trial| trial.point.level(&agent.space, 0) > 0).count()
    };
    let tried: Vec<_> = (0..8).map(|_| iterate()).collect();
    assert!(tried[4..].iter().sum::<usize>() <= 200 / 4, "{tried:?}");
}

/// Each of two levels on each task, three times.
fn table(outcome: impl Fn(usize, usize) -> (f64, Option<f64>)) -> Posterior {
    let space = Space { knobs: vec![Knob::choice(2, 0)] };
    let rollout = |index: usize| {
        let (level, task) = (index % 2, index / 2 % 24);
        let (score, cost) = outcome(level, task);
        Evidence { point: Point::from_levels(&space, &[level]), task, score, cost }
    };
    fit(&space, SHAPE, &(0..144).map(rollout).collect::<Vec<_>>())
}

#[test]
fn cost_is_judged_by_its_mean_and_not_by_the_typical_task() {
    // Most tasks get cheaper by a third, but the few that make up the bill get dearer by half.
    let costs = [[100.0, 67.0], [3000.0, 4500.0]];
    let posterior = table(|level, task| (1.0, Some(costs[usize::from(task % 4 == 0)][level])));
    assert!(posterior.estimate(&Point::from(vec![(0, 1)])).cost_ratio.value > 1.2);
    assert_eq!(posterior.finalists(), []);
}

#[test]
fn an_unknown_cost_is_no_saving_but_a_zero_cost_is() {
    let finalists = |cost| table(|level, _| (1.0, [Some(900.0), cost][level])).finalists();
    assert_eq!(finalists(None), []);
    assert_eq!(finalists(Some(0.0)), [Point::from(vec![(0, 1)])]);
}

#[test]
fn a_few_rollouts_that_all_succeed_do_not_show_that_a_saving_is_safe() {
    let (space, cheap) = (Space { knobs: vec![Knob::choice(2, 0)] }, Point::from(vec![(0, 1)]));
    let passes = |rollouts: usize| {
        let rollout = |index: usize| Evidence {
            point: Point::from_levels(&space, &[index % 2]),
            task: index / 2 % 24,
            score: 1.0,
            cost: Some([1000.0, 300.0][index % 2]),
        };
        let evidence: Vec<_> = (0..rollouts).map(rollout).collect();
        let finalists = std::slice::from_ref(&cheap);
        Posterior::fit(&space, SHAPE, Objective::default(), &evidence, finalists, 0)
            .winner()
            .is_some()
    };
    assert_eq!([24, 240].map(passes), [false, true]);
}

#[test]
fn partial_scores_count_without_any_costs() {
    let estimate = table(|level, _| ([0.3, 0.8][level], None)).estimate(&Point::from(vec![(0, 1)]));
    assert!(estimate.success_change.contains(0.5) && estimate.passes(), "{estimate:?}");
    assert_eq!((estimate.cost.value, estimate.cost_ratio.value), (0.0, 1.0));
}
