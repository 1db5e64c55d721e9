//! Replies that a user has graded, to measure the judge by.

use std::collections::HashMap;
use std::path::Path;

use harness_tuner_core::input::{InputError, Invalid, Source, fix_for};
use harness_tuner_core::{Action, Finish, Opening, Step, ToolResult, Transcript, Turn};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::study::Study;
use crate::suites::records::{Record, Records};
use crate::suites::tasks::Rubric;
use crate::suites::tasks::identity::{text, texts};
use crate::suites::{Suite, Task};

const FIELDS: [&str; 5] = ["id", "reply", "label", "calls", "meta"];

pub(super) struct Label<'a> {
    pub task: &'a str,
    pub rubric: &'a Rubric,
    pub transcript: Transcript,
    pub passes: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MadeCall {
    tool: String,
    #[serde(default)]
    args: Map<String, Value>,
    #[serde(default)]
    result: Value,
}

pub(super) fn read<'a>(file: &Path, study: &'a Study) -> Result<Vec<Label<'a>>, InputError> {
    let refuse = |problem, fix| Source::new(file, "").error(None, problem, fix);
    let suite = study.suite.as_deref().filter(|_| study.judged_share() > 0.0);
    let suite = suite
        .ok_or_else(|| refuse("the study has no judge to measure", "give its tasks a `rubric`"))?;
    let tasks = suite.tasks().iter().map(|task| (task.id.as_str(), task.as_ref())).collect();
    let labels = Records::of("label", file)?.convert(|record| label(record, suite, &tasks))?;
    // A judge that passes everything would agree with labels that all pass.
    if labels.iter().all(|label| label.passes == labels[0].passes) {
        return Err(refuse("all the labels are the same", "label both good and bad replies"));
    }
    Ok(labels)
}

fn label<'a>(
    record: &Record,
    suite: &'a dyn Suite,
    tasks: &HashMap<&str, &'a Task>,
) -> Result<Label<'a>, Invalid> {
    let missing =
        |name| Invalid::new("", format!("the label has no `{name}`"), format!("add `{name}`"));
    if let Some(name) =
        record.texts.keys().find(|name| !record.is_row && !FIELDS.contains(&name.as_str()))
    {
        return Err(Invalid::new(
            "",
            "unknown field",
            format!("a label has {}", FIELDS.join(", ")),
        )
        .under(name));
    }
    let id = text(record, "id")?.ok_or_else(|| missing("id"))?;
    let judged = tasks
        .get(id.trim())
        .and_then(|task| Some((*task, suite.dialogue(task)?, suite.rubric(task)?)));
    let (task, dialogue, rubric) = judged.ok_or_else(|| {
        Invalid::new(
            "id",
            format!("no task `{id}` has a rubric"),
            "give the id of the task that the reply answers",
        )
    })?;
    let replies = if record.is_row {
        Vec::from_iter(text(record, "reply")?)
    } else {
        texts(record, "reply")?
    };
    match (replies.len(), dialogue.follow_ups.len() + 1) {
        (0, _) => return Err(missing("reply")),
        (given, due) if given != due => {
            let fix = "list one for the prompt and one for each follow-up, in YAML or JSON";
            return Err(Invalid::new(
                "reply",
                format!("there are {given}, and the task takes {due}"),
                fix,
            ));
        }
        _ => {}
    }
    let mut transcript = exchange(&dialogue.prompt, replies, &dialogue.follow_ups);
    transcript.turns[0].steps = steps(record.typed("calls"))?;
    let passes = passes(&text(record, "label")?.ok_or_else(|| missing("label"))?)?;
    Ok(Label { task: &task.id, rubric, transcript, passes })
}

/// A conversation of replies alone.
pub(super) fn exchange(prompt: &str, replies: Vec<String>, follow_ups: &[String]) -> Transcript {
    let turn = |(position, reply): (usize, String)| Turn {
        finish: Some(Finish { reply, certificate: None }),
        follow_up: follow_ups.get(position).cloned(),
        ..Turn::default()
    };
    let opening = Opening { task: prompt.into(), ..Opening::default() };
    Transcript {
        turns: replies.into_iter().enumerate().map(turn).collect(),
        ..Transcript::new(opening)
    }
}

fn steps(calls: &Value) -> Result<Vec<Step>, Invalid> {
    let calls = Option::<Vec<MadeCall>>::deserialize(calls)
        .map_err(|error| Invalid::new("calls", &error, fix_for(&error.to_string())))?;
    let step = |MadeCall { tool, args, result }| Step {
        action: Action { tool, args },
        result: ToolResult::success(
            result.as_str().map_or_else(|| result.to_string(), String::from),
        ),
        ..Step::default()
    };
    Ok(calls.into_iter().flatten().map(step).collect())
}

/// As with a task, only the full score passes.
fn passes(label: &str) -> Result<bool, Invalid> {
    match label.trim().to_lowercase().as_str() {
        "pass" | "true" | "yes" => Ok(true),
        "fail" | "false" | "no" => Ok(false),
        score => score
            .parse()
            .ok()
            .filter(|score| (0.0..=1.0).contains(score))
            .map(|score: f64| score == 1.0)
            .ok_or_else(|| {
                Invalid::new(
                    "label",
                    format!("`{label}` is no grade"),
                    "write `pass`, `fail`, or a score from 0 to 1",
                )
            }),
    }
}
