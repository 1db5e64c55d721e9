//! Splitting tasks by a hash of their ids, so that order does not matter and a task keeps its split
//! when others are added.

use std::collections::HashMap;
use std::sync::Arc;

use harness_tuner_core::Digest;
use harness_tuner_core::input::Invalid;
use serde::Deserialize;

use crate::suites::{Split, Task};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shares {
    #[serde(default)]
    pub train: f64,
    #[serde(default)]
    pub validation: f64,
    #[serde(default)]
    pub test: f64,
}

impl Default for Shares {
    fn default() -> Self {
        Self { train: 0.2, validation: 0.2, test: 0.6 }
    }
}

impl Shares {
    pub(super) fn validate(self) -> Result<(), Invalid> {
        let shares = [self.train, self.validation, self.test];
        let total: f64 = shares.iter().sum();
        if shares.iter().all(|share| *share >= 0.0) && (total - 1.0).abs() < 0.011 {
            return Ok(());
        }
        let fix = "give shares that add up to 1, such as {train: 0.2, validation: 0.2, test: 0.6}";
        Err(Invalid::new("", format!("the shares add up to {total:.2}, or one is negative"), fix))
    }

    fn at(self, position: f64) -> Split {
        match position * (self.train + self.validation + self.test) {
            position if position < self.train => Split::Train,
            position if position < self.train + self.validation => Split::Validation,
            _ => Split::Test,
        }
    }

    /// The split of each of a fixed set of names: exactly these shares, in the order of their hashes.
    pub fn dealt(self, names: &[String]) -> Vec<Split> {
        let hashes: Vec<_> = names.iter().map(Digest::of).collect();
        let mut sorted = hashes.clone();
        sorted.sort();
        let rank = |hash| sorted.partition_point(|other| other < hash) as f64;
        hashes.iter().map(|hash| self.at((rank(hash) + 0.5) / names.len() as f64)).collect()
    }
}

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
    pub(super) fn new(tasks: &[Arc<Task>], shares: Shares) -> Result<Self, Invalid> {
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
        let mut sorted = tasks.to_vec();
        sorted.sort_by(|a, b| a.id.cmp(&b.id));
        let mut splits = Self::default();
        for task in sorted {
            let key = task.group.as_ref().unwrap_or(&task.id);
            let named = task.split.or_else(|| of_group.get(task.group.as_ref()?).copied());
            match named.unwrap_or_else(|| shares.at(Digest::of(key).fraction())) {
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
