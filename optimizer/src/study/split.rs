//! Splitting tasks by a hash of their ids, so that order does not matter and a task keeps its split
//! when others are added; or by date, so that the test is of later work than the search saw.

use std::collections::HashMap;
use std::sync::Arc;

use harness_tuner_core::Digest;
use harness_tuner_core::input::Invalid;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::suites::{Order, Shares, Split, Task};

/// The tasks that a search may see. Each list is sorted by id.
#[derive(Clone, Debug, Default)]
pub struct Searchable {
    pub train: Vec<Arc<Task>>,
    pub validation: Vec<Arc<Task>>,
}

/// All of a study's tasks. A search is given only the [`Searchable`] part.
#[derive(Clone, Debug, Default)]
pub struct Splits {
    pub searchable: Searchable,
    pub test: Vec<Arc<Task>>,
}

impl Splits {
    pub(crate) fn new(tasks: &[Arc<Task>], shares: Shares) -> Result<Self, Invalid> {
        let mut of_group = HashMap::new();
        for (task, group, split) in
            tasks.iter().filter_map(|task| Some((task, task.group.as_ref()?, task.split?)))
        {
            if *of_group.entry(group).or_insert(split) != split {
                let problem = format!(
                    "task `{}` names another split than the rest of its group `{group}`",
                    task.id
                );
                return Err(Invalid::new("suite.path", problem, "give a group's tasks one split"));
            }
        }
        let by_date = (shares.by == Order::Date).then(|| positions_by_date(tasks)).transpose()?;
        let mut sorted = tasks.to_vec();
        sorted.sort_by(|a, b| a.id.cmp(&b.id));
        let mut splits = Self::default();
        for task in sorted {
            let key = key_of(&task);
            let position =
                by_date.as_ref().map_or_else(|| Digest::of(key).fraction(), |all| all[key]);
            let named = task.split.or_else(|| of_group.get(task.group.as_ref()?).copied());
            match named.unwrap_or_else(|| shares.at(position)) {
                Split::Train => splits.searchable.train.push(task),
                Split::Validation => splits.searchable.validation.push(task),
                Split::Test => splits.test.push(task),
            }
        }
        Ok(splits)
    }

    pub fn get(&self, split: Split) -> &[Arc<Task>] {
        match split {
            Split::Train => &self.searchable.train,
            Split::Validation => &self.searchable.validation,
            Split::Test => &self.test,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = (Split, &Arc<Task>)> {
        [Split::Train, Split::Validation, Split::Test]
            .into_iter()
            .flat_map(|split| self.get(split).iter().map(move |task| (split, task)))
    }
}

fn key_of(task: &Task) -> &String {
    task.group.as_ref().unwrap_or(&task.id)
}

/// Where each group lies among the tasks, from 0 to 1. A group is as new as its newest task, so
/// that no later work is searched on.
fn positions_by_date(tasks: &[Arc<Task>]) -> Result<HashMap<&String, f64>, Invalid> {
    let mut groups = HashMap::new();
    for task in tasks {
        let (newest, size) = groups.entry(key_of(task)).or_insert((DateTime::MIN, 0.0));
        (*newest, *size) = (date_of(task)?.max(*newest), *size + 1.0);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_cached_key(|(key, (newest, _))| (*newest, Digest::of(key)));
    let mut before = 0.0;
    let position = |(key, (_, size))| {
        before += size;
        (key, (before - size / 2.0) / tasks.len() as f64)
    };
    Ok(groups.into_iter().map(position).collect())
}

fn date_of(task: &Task) -> Result<DateTime, Invalid> {
    let mut fields = task.record.as_object().into_iter().flatten();
    let date = fields.find(|(name, _)| name.eq_ignore_ascii_case("date"));
    let text = date.and_then(|(_, date)| date.as_str()).unwrap_or_default().trim();
    let in_utc = text.parse().map(|instant| TimeZone::UTC.to_datetime(instant));
    in_utc.or_else(|_| text.parse()).map_err(|_| {
        let problem = match date {
            Some((_, date)) => format!("the `date` of task `{}` is {date}", task.id),
            None => format!("task `{}` has no `date`", task.id),
        };
        let fix = "give each task a `date` such as 2026-03-31 or 2026-03-31T14:00:00Z";
        Invalid::new("suite.split.by", problem, fix)
    })
}
