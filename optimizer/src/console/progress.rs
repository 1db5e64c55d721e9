//! Progress on standard error: a live bar on a terminal, and plain lines without one.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use harness_tuner_core::Totals;
use indicatif::{ProgressBar, ProgressStyle};

use super::wording::{count, counted, duration, inert, percent};

/// Without a terminal, a long stage says this often that it is alive.
const QUIET_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Stage {
    name: String,
    graded: usize,
    score: f64,
    /// The tokens of each rollout whose usage is known.
    tokens: Vec<f64>,
}

struct State {
    stage: Stage,
    /// Rollouts graded by this process.
    graded: usize,
    last_line: Instant,
}

pub struct Progress {
    bar: ProgressBar,
    state: Mutex<State>,
}

impl Progress {
    pub fn new(rollouts: usize) -> Self {
        let style = ProgressStyle::with_template("{prefix:.bold} {bar:20} {pos}/{len} {wide_msg}");
        let bar = ProgressBar::new(rollouts as u64)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self {
            bar,
            state: Mutex::new(State {
                stage: Stage::default(),
                graded: 0,
                last_line: Instant::now(),
            }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn say(&self, line: &str) {
        self.state().last_line = Instant::now();
        self.bar.suspend(|| super::tell(&inert(line)));
    }

    pub fn stage(&self, name: &str) {
        self.state().stage = Stage { name: name.into(), ..Stage::default() };
        self.bar.set_prefix(name.to_owned());
    }

    /// Says that only this many rollouts are still to come.
    pub fn expect(&self, rollouts: usize) {
        self.bar.set_length(self.bar.position() + rollouts as u64);
    }

    /// Counts rollouts that were done before the run was resumed.
    pub fn skip(&self, rollouts: usize) {
        self.bar.inc(rollouts as u64);
    }

    pub fn graded(&self, score: f64, cost: Totals) {
        self.bar.inc(1);
        let mut state = self.state();
        state.graded += 1;
        state.stage.graded += 1;
        state.stage.score += score;
        state.stage.tokens.extend((cost.unknown == 0).then(|| cost.usage.tokens() as f64));
        if !self.bar.is_hidden() {
            self.bar.set_message(format!("{}{}", state.stage.figures(), self.time_left(&state)));
        } else if state.last_line.elapsed() > QUIET_FOR {
            drop(state);
            self.end_stage("so far");
        }
    }

    pub fn end_stage(&self, conclusion: &str) {
        let state = self.state();
        let figures = match state.stage.graded {
            0 => String::new(),
            graded => format!("{}, {}; ", counted(graded, "rollout"), state.stage.figures()),
        };
        let line = format!("{}: {figures}{conclusion}{}", state.stage.name, self.time_left(&state));
        drop(state);
        self.say(&line);
    }

    fn time_left(&self, state: &State) -> String {
        let left = self.bar.length().unwrap_or(0).saturating_sub(self.bar.position());
        if left == 0 || state.graded == 0 {
            return String::new();
        }
        format!(
            "; {} left",
            duration(self.bar.elapsed().as_secs_f64() / state.graded as f64 * left as f64)
        )
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}

impl Stage {
    fn figures(&self) -> String {
        let tokens = crate::mean(self.tokens.iter().copied())
            .map(|tokens| format!(", {} tokens a task", count(tokens)));
        format!(
            "{} solved{}",
            percent(self.score / self.graded.max(1) as f64),
            tokens.unwrap_or_default()
        )
    }
}
