//! `diff`: how two configurations differ, and how they did.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use harness_tuner_core::input::{MAX_YAML_BYTES, Source};
use harness_tuner_core::{Digest, Frozen};
use harness_tuner_search::Objective;
use harness_tuner_search::stats::{self, Comparison, Outcome};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Common, freeze};
use crate::console::wording::{counted, interval, or_unknown, points, ratio};
use crate::report::{Arm, TestReport, arms_table, changes, spelled_out};
use crate::store::{Store, TEST};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A run's id, `latest`, or a configuration file
    a: String,
    /// Another of those
    b: String,
}

#[derive(Default)]
struct Side {
    name: String,
    config: Value,
    /// How it did in its run's held-out test.
    arm: Option<Arm>,
    /// The same for each task, by the task's hash.
    outcomes: BTreeMap<String, Outcome>,
}

impl Side {
    async fn read(name: &str, common: &Common) -> Result<Self> {
        if Path::new(name).is_file() || name.contains(['.', '/']) {
            let file: Value = Source::read(Path::new(name), MAX_YAML_BYTES)?.yaml()?;
            let config = Frozen::deserialize(&file).map_or(file, |frozen| frozen.config);
            return Ok(Self { name: name.into(), config, ..Self::default() });
        }
        let run = Store::open_existing(&common.runs_dir).await?.find(name).await?;
        let config = freeze::read(&run).await?.0.config;
        let (hash, records) = (Digest::of(&config), run.records().await?);
        let tested = records.into_iter().filter(|row| row.is_measurement() && row.config == hash);
        let outcomes = tested.filter_map(|row| {
            let tokens = row.tokens.map(|tokens| tokens as f64);
            Some((row.task_content, Outcome { score: row.score?, tokens, usd: row.usd }))
        });
        let arm = run.note::<TestReport>(TEST).await?.map(|test| test.frozen);
        Ok(Self { name: run.id, config, arm, outcomes: outcomes.collect() })
    }

    /// `other` against this side, on the held-out tasks that they have in common.
    fn against(&self, other: &Self) -> Option<Comparison> {
        let shared =
            self.outcomes.iter().filter_map(|(task, own)| Some((*own, *other.outcomes.get(task)?)));
        let pairs: Vec<_> = shared.collect();
        (!pairs.is_empty()).then(|| stats::compare(&pairs, Objective::default(), false, 0))
    }
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let (a, b) = (Side::read(&args.a, common).await?, Side::read(&args.b, common).await?);
    let (changes, paired) = (changes(&a.config, &b.config), a.against(&b));
    let mut text = format!("- {}\n+ {}\n\n", a.name, b.name);
    for change in &changes {
        writeln!(text, "{}", change.knob)?;
        for (sign, value) in [('-', &change.from), ('+', &change.to)] {
            spelled_out(value).lines().try_for_each(|line| writeln!(text, "  {sign} {line}"))?;
        }
    }
    if changes.is_empty() {
        writeln!(text, "The configurations are the same.")?;
    }
    if let Some((old, new)) = a.arm.as_ref().zip(b.arm.as_ref()) {
        let table = arms_table(&[(&a.name, old), (&b.name, new)]);
        writeln!(text, "\nEach in its own held-out test, with 95% intervals\n{table}")?;
    }
    if let Some(paired) = &paired {
        let Comparison { won, lost, .. } = paired;
        writeln!(
            text,
            "\nOn the {} in both tests, the second won {won} and lost {lost}.",
            counted(paired.tasks, "task")
        )?;
        writeln!(text, "Success: {} points", interval(paired.success_change, points))?;
        writeln!(
            text,
            "Tokens:  {}",
            or_unknown(paired.token_ratio, |tokens| interval(tokens, ratio))
        )?;
    }
    // A verdict needs a study's objective, and these two may come from different studies.
    let paired = paired.map(|Comparison { tasks, won, lost, success_change, token_ratio, usd_ratio, .. }| {
        json!({"tasks": tasks, "won": won, "lost": lost, "success_change": success_change, "token_ratio": token_ratio, "usd_ratio": usd_ratio})
    });
    let side = |side: &Side| json!({"name": side.name, "test": side.arm});
    common
        .print(&json!({"a": side(&a), "b": side(&b), "changes": changes, "paired": paired}), || {
            text
        })
}
