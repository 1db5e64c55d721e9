//! Results as text for a terminal.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use comfy_table::{CellAlignment, Table, presets};
use harness_tuner_core::Rule;
use harness_tuner_search::stats::Verdict;
use serde::Deserialize;

use super::{Arm, Summary, TestReport};
use crate::console::wording::{
    brief, count, counted, duration, interval, or_unknown, percent, points, ratio, usd,
};
use crate::name_of;
use crate::search::{Assessed, Change, Findings, describe_cost};
use crate::store::Spent;

const LISTED_TASKS: usize = 3;

/// A table without rules, whose columns from `first_number` on are set to the right.
pub fn table(
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
    first_number: usize,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table
        .column_iter_mut()
        .skip(first_number)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

/// One column for each arm.
pub fn arms_table(named: &[(&str, &Arm)]) -> String {
    let (names, arms): (Vec<_>, Vec<_>) = named.iter().copied().unzip();
    table(&[vec![""], names].concat(), arm_rows(&arms), 1)
}

/// Each row is a label and one figure for each arm.
pub(super) fn arm_rows(arms: &[&Arm]) -> Vec<Vec<String>> {
    type Cell = fn(&Arm) -> String;
    let mut rows: Vec<(&str, Cell)> = vec![
        ("Solved", solved),
        ("Success", |arm| interval(arm.success, percent)),
        ("Tokens a task", |arm| {
            arm.tokens_interval.map_or_else(
                || or_unknown(arm.tokens_per_task, count),
                |tokens| interval(tokens, count),
            )
        }),
        ("Tokens a solved task", |arm| {
            arm.tokens_per_solved_task.map_or_else(|| "-".into(), count)
        }),
        ("Model calls a task", |arm| format!("{:.1}", arm.calls_per_task)),
        ("Reused steps a task", |arm| format!("{:.1}", arm.reused_steps_per_task)),
    ];
    if arms.iter().any(|arm| arm.usd_per_task.is_some()) {
        rows.insert(4, ("Money a task", |arm| or_unknown(arm.usd_per_task, usd)));
    }
    if arms.iter().any(|arm| arm.unknown_usage_tasks > 0) {
        rows.push(("Tasks of unknown cost", |arm| arm.unknown_usage_tasks.to_string()));
    }
    let rows = rows.into_iter().map(|(label, cell)| {
        [label.into()].into_iter().chain(arms.iter().map(|arm| cell(arm))).collect()
    });
    let names: BTreeSet<_> = arms.iter().flat_map(|arm| arm.subsets.keys()).collect();
    let of_subsets = names.into_iter().map(|name| {
        let cells = arms.iter().map(|arm| arm.subsets.get(name).map_or_else(|| "-".into(), solved));
        [format!("Solved: {name}")].into_iter().chain(cells).collect()
    });
    rows.chain(of_subsets).collect()
}

fn solved(arm: &Arm) -> String {
    let decimals = usize::from(arm.solved.is_f64());
    format!("{:.decimals$} of {}", arm.solved.as_f64().unwrap_or(0.0), arm.tasks)
}

pub fn describe_spent(spent: &Spent) -> String {
    let money = spent.usd.map(|total| format!(", {}", usd(total))).unwrap_or_default();
    let mut text = format!(
        "{}, {} tokens{money}",
        counted(spent.rollouts, "rollout"),
        count(spent.usage.tokens() as f64)
    );
    if spent.unknown_calls > 0 {
        let _ = write!(
            text,
            " (and {} of unknown usage)",
            counted(spent.unknown_calls as usize, "call")
        );
    }
    if spent.faults > 0 {
        let _ = write!(
            text,
            "; {} lost to errors or cut off, and not scored",
            counted(spent.faults, "rollout")
        );
    }
    text
}

pub(super) fn describe_change(Change { knob, from, to }: &Change) -> String {
    match Rule::deserialize(to) {
        Ok(rule) if to.is_object() && knob == crate::study::space::RULES => {
            format!("new rule: {rule}")
        }
        _ => format!("{knob}: {} -> {}", brief(from, 44), brief(to, 60)),
    }
}

impl TestReport {
    /// What the test shows, a line each. `quote` makes a task's id safe where the lines will stand.
    pub(super) fn findings(&self, quote: fn(&str) -> String) -> Vec<String> {
        let comparison = &self.comparison;
        if comparison.verdict == Verdict::SeedKept {
            return vec![
                "Verdict: seed_kept. No finalist passed validation, so nothing changes.".into(),
            ];
        }
        let listed = |ids: &[String]| {
            let named = ids.iter().take(LISTED_TASKS).map(|id| quote(id));
            let named: Vec<_> =
                named.chain((ids.len() > LISTED_TASKS).then(|| "...".into())).collect();
            if ids.is_empty() {
                "0".into()
            } else {
                format!("{} ({})", ids.len(), named.join(", "))
            }
        };
        let of_seed = |cost| format!("{} the seed's", interval(cost, ratio));
        let risk = match -100.0 * comparison.success_change.low {
            loss if loss > 0.0 => {
                format!("The test cannot rule out a loss of {loss:.1} points of success.")
            }
            _ => "The test rules out any loss of success.".into(),
        };
        let openings = format!("{} runs have now been scored on these tasks", self.openings);
        let lines = [
            Some(format!("Won:     {}", listed(&self.won_tasks))),
            Some(format!("Lost:    {}", listed(&self.lost_tasks))),
            Some(format!("Success: {} points", interval(comparison.success_change, points))),
            Some(format!("Tokens:  {}", or_unknown(comparison.token_ratio, of_seed))),
            comparison.usd_ratio.map(|money| format!("Money:   {}", of_seed(money))),
            (!self.left_out.is_empty()).then(|| {
                format!("Left out after infrastructure errors: {}", listed(&self.left_out))
            }),
            Some(format!("Verdict: {}. {risk}", name_of(&comparison.verdict))),
            match (self.used_up, self.openings) {
                (true, _) => Some(format!(
                    "The test split is used up: {openings}, so a good result may be luck. Replace them."
                )),
                (false, 2..) => Some(format!("{openings}.")),
                (false, _) => None,
            },
        ];
        lines.into_iter().flatten().collect()
    }
}

impl fmt::Display for TestReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arms = [("seed", &self.seed), ("frozen", &self.frozen)];
        let shown = if self.comparison.verdict == Verdict::SeedKept { &arms[..1] } else { &arms };
        writeln!(
            f,
            "Held-out test on {}, with 95% intervals",
            counted(self.comparison.tasks, "task")
        )?;
        writeln!(f, "{}\n\n{}", arms_table(shown), self.findings(str::to_owned).join("\n"))
    }
}

impl Findings {
    fn write_changes(&self, f: &mut impl Write) -> fmt::Result {
        let Some(winner) = &self.winner else {
            return writeln!(f, "What changed: nothing; the seed is kept.");
        };
        writeln!(f, "What changed")?;
        winner.changes.iter().try_for_each(|change| writeln!(f, "  {}", describe_change(change)))
    }

    fn estimates(&self, label: &str, points_in_order: &[Assessed]) -> String {
        let rows = (1..).zip(points_in_order).map(
            |(number, Assessed { estimate, changes, .. }): (u32, _)| {
                let figures = [
                    interval(estimate.success, percent),
                    describe_cost(estimate.cost.value, self.unit),
                    percent(estimate.p_safe),
                ];
                [vec![number.to_string()], figures.into(), vec![changes.len().to_string()]].concat()
            },
        );
        table(&[label, "Success", "Cost a task", "Chance of no undue loss", "Changes"], rows, 0)
    }
}

impl Summary {
    /// The search's course and each edit's effect, which `show` adds to the summary.
    pub fn details(&self) -> String {
        let Some(findings) = &self.search else { return String::new() };
        let effects = findings.effects.iter().map(|effect| {
            vec![
                describe_change(&effect.change),
                interval(effect.estimate.success_change, points),
                interval(effect.estimate.cost_ratio, ratio),
            ]
        });
        let rejected = self.edits.iter().filter_map(|edit| {
            Some(format!("  iteration {}: {}\n", edit.iteration, edit.rejection.as_ref()?))
        });
        let rejected: String = rejected.collect();
        format!(
            "The best configuration after each iteration, by the search's estimate\n{}\n\nEffects, by the search's estimate\n{}\n\n{}",
            findings.estimates("Iteration", &findings.iterations),
            table(&["Change", "Success, points", "Cost"], effects, 1),
            if rejected.is_empty() {
                rejected
            } else {
                format!("Proposals rejected before any rollout\n{rejected}\n")
            },
        )
    }

    /// The command that a user is likely to want next.
    pub fn next_command(&self) -> String {
        let run = &self.run;
        match self.test.as_ref().map(|test| test.comparison.verdict) {
            Some(Verdict::Better | Verdict::Cheaper) => format!("export {run} -o frozen.yaml"),
            None if self.frozen.is_some() => format!("test {run}"),
            Some(Verdict::SeedKept | Verdict::Worse | Verdict::Inconclusive) | None => {
                format!("show {run}")
            }
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.test, &self.search) {
            (Some(test), _) => writeln!(f, "{test}")?,
            (None, Some(findings)) => {
                writeln!(
                    f,
                    "Not tested yet. The frontier of success and cost, by the search's estimate"
                )?;
                writeln!(f, "{}", findings.estimates("Point", &findings.frontier))?;
                writeln!(
                    f,
                    "To take another point before the test: harness-tuner freeze {} --point N\n",
                    self.run
                )?;
            }
            (None, None) => {}
        }
        if let Some(findings) = &self.search {
            findings.write_changes(f)?;
            writeln!(f)?;
        }
        writeln!(
            f,
            "Run {} ({}) took {}: {}.",
            self.run,
            name_of(&self.status),
            duration(self.seconds),
            describe_spent(&self.spent)
        )?;
        if let Some(tasks) = self.test.as_ref().and_then(|test| test.payback_tasks) {
            writeln!(f, "The saving earns that back after {}.", counted(tasks as usize, "task"))?;
        }
        Ok(())
    }
}
