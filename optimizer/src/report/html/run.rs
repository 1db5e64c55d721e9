//! The report of a run.

use anyhow::{Context, Result};
use harness_tuner_search::Interval;
use serde_json::{Value, json};

use super::{Pages, plots, tasks};
use crate::console::wording::{interval, percent, points, ratio};
use crate::report::terminal::{arm_rows, describe_change};
use crate::report::{Summary, TestReport, changes, spelled_out};
use crate::search::{Effect, Findings, describe_estimate};
use crate::store::Run;

/// `evaluation` is the result of a run that only scored configurations.
pub async fn run_page(run: &Run, summary: &Summary, evaluation: Option<&str>) -> Result<String> {
    let (pages, findings) = (Pages::new()?, summary.search.as_ref());
    let history = &summary.history;
    let mut differences = Vec::new();
    if let Some((findings, frozen)) = findings.zip(summary.config.as_ref()) {
        differences = changes(&run.config(&findings.seed).await?, frozen);
    }
    let differences = differences
        .iter()
        .map(|change| [change.knob.clone(), spelled_out(&change.from), spelled_out(&change.to)]);
    let values = json!({
        "run": summary.run,
        "status": summary.status,
        "study": std::path::Path::new(&summary.study).file_name().map(|name| name.to_string_lossy()),
        "started_at": summary.started_at.replace('T', " ").replace('Z', " UTC"),
        "evaluation": evaluation,
        "answers": summary.answers(),
        "next": summary.next_command(),
        "test": summary.test.as_ref().map(held_out),
        "course": plots::course(summary),
        "measured": history.measured(),
        "frontier": findings.and_then(plots::frontier),
        "frontier_points": findings.map(frontier_points),
        "effects": findings.map(|findings| effects(&findings.effects)),
        "rejected": summary.edits.iter().filter(|edit| edit.rejection.is_some()).collect::<Vec<_>>(),
        "changes": summary.config.as_ref().map(|_| differences.collect::<Vec<_>>()),
        "tasks": tasks::groups(run, findings.map(|findings| &findings.seed), &pages).await?,
        "spending": history.spending(&summary.spent),
        "trend": history.trend().map(|table| (plots::trend(&history.nights), table)),
    });
    pages.render("run.html", &values)
}

/// The chart of success and cost by iteration, as a file of its own.
pub fn course_svg(summary: &Summary) -> Result<String> {
    let figure = plots::course(summary).with_context(|| {
        format!(
            "run {} has no finished search to chart\n  fix: name a finished run of `optimize`",
            summary.run
        )
    })?;
    Pages::new()?.render("course.xml", &json!({"figure": figure}))
}

fn held_out(test: &TestReport) -> Value {
    let (header, rows) = (["", "Seed", "Frozen"], arm_rows(&[&test.seed, &test.frozen]));
    let note = format!(
        "Brackets hold 95% intervals. Success changed by {} points.",
        interval(test.comparison.success_change, points)
    );
    json!({
        "verdict": test.comparison.verdict,
        "openings": test.openings,
        "used_up": test.used_up,
        "left_out": test.left_out,
        "table": {"title": "The held-out test", "note": note, "header": header, "rows": rows},
    })
}

fn frontier_points(findings: &Findings) -> Value {
    let points = findings.frontier.iter().map(|point| {
        json!({
            "estimate": describe_estimate(&point.estimate, findings.unit),
            "safe": percent(point.estimate.p_safe),
            "changes": point.changes.iter().map(describe_change).collect::<Vec<_>>(),
        })
    });
    points.collect()
}

/// The most useful edit first. Each interval is placed on a track whose middle means no effect.
fn effects(effects: &[Effect]) -> Value {
    let mut effects: Vec<_> =
        effects.iter().filter(|effect| effect.change.from != effect.change.to).collect();
    effects.sort_by(|a, b| b.estimate.gain.value.total_cmp(&a.estimate.gain.value));
    let success = |effect: &Effect| bounds(effect.estimate.success_change);
    let cost =
        |effect: &Effect| bounds(effect.estimate.cost_ratio).map(|ratio| ratio.max(1e-3).ln());
    let reach = |measure: fn(&Effect) -> [f64; 3]| {
        effects.iter().flat_map(|effect| measure(effect)).map(f64::abs).fold(0.01, f64::max)
    };
    let (success_reach, cost_reach) = (reach(success), reach(cost));
    let cell =
        |text: String, [low, value, high]: [f64; 3], reach: f64, [below, above]: [&str; 2]| {
            let tone = if high < 0.0 {
                below
            } else if low > 0.0 {
                above
            } else {
                "unsure"
            };
            let track = [low, value, high].map(|at| (50.0 + 46.0 * at / reach).round());
            json!({"text": text, "tone": tone, "track": track})
        };
    let row = |effect: &&Effect| {
        let estimate = effect.estimate;
        json!({
            "change": describe_change(&effect.change).replace(" -> ", " → "),
            "cells": [
                cell(interval(estimate.success_change, points), success(effect), success_reach, ["bad", "good"]),
                cell(interval(estimate.cost_ratio, ratio), cost(effect), cost_reach, ["good", "bad"]),
            ],
        })
    };
    effects.iter().map(row).collect()
}

fn bounds(Interval { low, value, high }: Interval) -> [f64; 3] {
    [low, value, high]
}
