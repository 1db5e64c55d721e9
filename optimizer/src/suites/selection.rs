//! Which of a fixed set of tasks a study uses, and in which split.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use harness_tuner_core::Digest;

use super::{Split, Task};
use crate::suites::Shares;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub shares: Shares,
    /// The most tasks to keep of each split.
    pub max_tasks: BTreeMap<Split, usize>,
}

impl Selection {
    /// Deals the tasks that name no split, by whole groups, and keeps those of each split that come
    /// first by the hash of their ids.
    pub(super) fn apply(&self, mut tasks: Vec<Task>) -> Vec<Arc<Task>> {
        let key = |task: &Task| task.group.as_ref().unwrap_or(&task.id).clone();
        let mut splits: HashMap<_, _> =
            tasks.iter().filter_map(|task| Some((key(task), task.split?))).collect();
        let mut free: Vec<_> =
            tasks.iter().map(key).filter(|key| !splits.contains_key(key)).collect();
        free.sort();
        free.dedup();
        let dealt = self.shares.dealt(&free);
        splits.extend(free.into_iter().zip(dealt));

        // Another hash than the deal's, so that the choice says nothing of a task's place in it.
        tasks.sort_by_cached_key(|task| Digest::of(&("sample", &task.id)));
        let mut room = self.max_tasks.clone();
        let kept = tasks.into_iter().filter_map(|task| {
            let split = task.split.unwrap_or(splits[&key(&task)]);
            if let Some(left) = room.get_mut(&split) {
                *left = left.checked_sub(1)?;
            }
            Some(Arc::new(Task { split: Some(split), ..task }))
        });
        kept.collect()
    }
}
