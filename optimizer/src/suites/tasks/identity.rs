//! The fields that every kind of task has: `id`, `group` and `split`.

use std::collections::{HashMap, HashSet};

use clap::ValueEnum;
use harness_tuner_core::Digest;
use harness_tuner_core::input::Invalid;
use serde_json::Value;

use crate::suites::records::Record;
use crate::suites::{Split, Task};

/// The tasks of a file so far.
#[derive(Default)]
pub(super) struct Identities {
    ids: HashSet<String>,
    splits_of_groups: HashMap<String, Split>,
}

impl Identities {
    pub(super) fn task(
        &mut self,
        record: &Record,
        content: Digest,
        secrets: Vec<String>,
    ) -> Result<Task, Invalid> {
        let id = required_text(record, "id")?.trim().to_owned();
        if id.contains(char::is_control) {
            return Err(Invalid::new("id", "holds a control character", "write it on one line"));
        }
        if !self.ids.insert(id.clone()) {
            let problem = format!("`{id}` is also the id of an earlier task");
            return Err(Invalid::new("id", problem, "give each task its own id"));
        }
        let group = text(record, "group")?.map(|group| group.trim().to_owned());
        let split = text(record, "split")?.map(|name| {
            Split::from_str(name.trim(), true).map_err(|_| {
                let fix = "write `train`, `validation` or `test`";
                Invalid::new("split", format!("there is no split `{name}`"), fix)
            })
        });
        let split = split.transpose()?;
        if let (Some(group), Some(split)) = (&group, split)
            && *self.splits_of_groups.entry(group.clone()).or_insert(split) != split
        {
            let problem = format!("an earlier task of the group `{group}` is in another split");
            return Err(Invalid::new("split", problem, "give a group's tasks one split"));
        }
        Ok(Task { id, group, split, content, record: record.value.clone(), secrets })
    }
}

/// A field's text. A blank field counts as left out.
pub(crate) fn text(record: &Record, name: &str) -> Result<Option<String>, Invalid> {
    match record.texts.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.clone()).filter(|text| !text.trim().is_empty())),
        Some(_) => Err(Invalid::new(name, "must be text", "write one value, in quotes")),
    }
}

/// A field that is a list of texts, or one. A spreadsheet's cell has one on each line.
pub(crate) fn texts(record: &Record, name: &str) -> Result<Vec<String>, Invalid> {
    let Some(Value::Array(items)) = record.texts.get(name) else {
        let whole = text(record, name)?;
        if !record.is_row {
            return Ok(Vec::from_iter(whole));
        }
        let lines = whole.iter().flat_map(|cell| cell.lines()).map(str::trim);
        return Ok(lines.filter(|line| !line.is_empty()).map(String::from).collect());
    };
    let item = |(position, item): (usize, &Value)| {
        item.as_str().filter(|text| !text.trim().is_empty()).map(String::from).ok_or_else(|| {
            let fix = "write each item as text, in quotes if it holds a colon";
            Invalid::new("", "must be text", fix).under(position).under(name)
        })
    };
    items.iter().enumerate().map(item).collect()
}

/// A draft is a task that nobody has given a grader and vouched for yet.
pub(super) fn is_draft(record: &Record) -> Result<bool, Invalid> {
    let mark = text(record, "draft")?.map(|mark| mark.trim().to_lowercase().parse());
    let fix = "write `true`, or remove the field";
    mark.unwrap_or(Ok(false)).map_err(|_| Invalid::new("draft", "is neither true nor false", fix))
}

pub(crate) fn required_text(record: &Record, name: &str) -> Result<String, Invalid> {
    let missing = || Invalid::new("", format!("the task has no `{name}`"), format!("add `{name}`"));
    text(record, name)?.ok_or_else(missing)
}
