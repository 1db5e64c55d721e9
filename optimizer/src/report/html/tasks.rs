//! The held-out tasks of a report. Each one's transcripts are packed, and the page unpacks them
//! when it is opened, so that a run's size hardly slows the page.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use harness_tuner_core::text::clip;
use harness_tuner_core::{Action, Call, Digest, Role, Step, Totals, Transcript, Turn};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Pages, graph};
use crate::console::wording::{count, counted};
use crate::store::{Record, Run};

/// Longer texts lose their middle. `export --format atif` has them whole.
const MAX_CHARS: usize = 4000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum Group {
    Lost,
    Won,
    Solved,
    #[serde(rename = "Not solved")]
    NotSolved,
}

/// Each group's name and tasks. A task shows the first rollout of each configuration.
pub(super) async fn groups(run: &Run, seed: Option<&Digest>, pages: &Pages) -> Result<Value> {
    let mut by_task = BTreeMap::<String, Vec<Record>>::new();
    for record in run.records().await?.into_iter().filter(Record::is_measurement) {
        let arms = by_task.entry(record.task.clone()).or_default();
        if arms.iter().all(|arm| arm.config != record.config) {
            arms.push(record);
        }
    }
    let mut groups = BTreeMap::<Group, Vec<Value>>::new();
    for (task, records) in by_task {
        let mut arms = Vec::new();
        for record in &records {
            let name = match seed {
                Some(seed) if *seed == record.config => "Seed",
                Some(_) => "Frozen",
                None => &record.reason,
            };
            arms.push(arm(run, name, record).await?);
        }
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(pages.render("task.html", &json!({"arms": arms}))?.as_bytes())?;
        let tokens = records
            .iter()
            .map(|record| record.tokens.map_or("?".into(), |tokens| count(tokens as f64)));
        groups.entry(group(&records)).or_default().push(json!({
            "id": task,
            "tokens": tokens.collect::<Vec<String>>().join(" → "),
            "packed": BASE64_STANDARD.encode(packer.finish()?),
        }));
    }
    Ok(json!(groups.into_iter().collect::<Vec<_>>()))
}

fn group(records: &[Record]) -> Group {
    let change = match records {
        [seed, frozen] => frozen.score.partial_cmp(&seed.score),
        _ => None,
    };
    match change {
        Some(Ordering::Less) => Group::Lost,
        Some(Ordering::Greater) => Group::Won,
        _ if records.iter().all(|record| record.score >= Some(1.0)) => Group::Solved,
        _ => Group::NotSolved,
    }
}

async fn arm(run: &Run, name: &str, record: &Record) -> Result<Value> {
    let (outcome, calls) = (run.outcome(record.rollout).await?, run.calls(record.rollout).await?);
    let (tone, grade) = match record.score.unwrap_or(0.0) {
        1.0.. => ("good", "solved".into()),
        ..=0.0 => ("bad", "not solved".into()),
        score => ("unsure", format!("scored {score:.2}")),
    };
    Ok(json!({
        "name": name,
        "tone": tone,
        "grade": grade,
        "figures": format!(
            "{}, {}, {}",
            tokens(record.tokens.map(|tokens| tokens as u64)),
            counted(record.model_calls as usize, "model call"),
            counted(record.reused_steps as usize, "reused step")
        ),
        "stop": record.stop.as_ref().map(|stop| stop.replace('_', " ")),
        "feedback": clip(&record.feedback, MAX_CHARS),
        "transcript": outcome.map(|outcome| transcript(&outcome.transcript, &calls)),
    }))
}

fn tokens(known: Option<u64>) -> String {
    known.map_or("unknown usage".into(), |tokens| counted(tokens as usize, "token"))
}

fn transcript(Transcript { opening, turns, .. }: &Transcript, calls: &[Call]) -> Value {
    let mut by_turn = BTreeMap::<usize, Vec<&Call>>::new();
    for call in calls.iter().filter(|call| call.role == Role::Task) {
        by_turn.entry(call.turn).or_default().push(call);
    }
    let turns = turns.iter().enumerate().map(|(position, each)| {
        turn(each, Totals::of(by_turn.remove(&position).unwrap_or_default()))
    });
    json!({
        "task": clip(&opening.task, MAX_CHARS),
        "observation": opening.observation.as_ref().map(|seen| clip(&seen.text, MAX_CHARS)),
        "turns": turns.collect::<Vec<_>>(),
    })
}

fn turn(turn: &Turn, cost: Totals) -> Value {
    let step = |step: &Step| {
        json!({
            "action": clip(&written(&step.action), MAX_CHARS),
            "result": clip(&step.result.shown(), MAX_CHARS),
            "failed": step.result.ok == Some(false),
            "reused": step.certificate.as_ref().map(graph::warrant),
        })
    };
    // A plain final reply would otherwise be shown twice.
    let is_final =
        turn.finish.as_ref().is_some_and(|finish| finish.reply == turn.reply.text.trim());
    json!({
        "tokens": (cost.calls > 0).then(|| tokens((cost.unknown == 0).then(|| cost.usage.tokens()))),
        "reply": (!is_final).then(|| clip(&turn.reply.text, MAX_CHARS)),
        "graph": graph::layout(turn),
        "graph_fault": turn.graph_fault,
        "steps": turn.steps.iter().map(step).collect::<Vec<_>>(),
        "observation": turn.observation().map(|seen| clip(&seen.text, MAX_CHARS)),
        "finish": turn.finish.as_ref().map(|finish| json!({
            "reply": clip(&finish.reply, MAX_CHARS),
            "reused": finish.certificate.as_ref().map(graph::warrant),
        })),
        "follow_up": turn.follow_up.as_ref().map(|text| clip(text, MAX_CHARS)),
    })
}

/// An action without the noise of JSON, so that a script keeps its lines.
pub(super) fn written(action: &Action) -> String {
    let argument = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) if action.args.len() == 1 => format!(" {text}"),
        _ => format!(" {name}={value}"),
    };
    format!("{}{}", action.tool, action.args.iter().map(argument).collect::<String>())
}
