//! Examples drawn from solved training tasks.

use std::collections::BTreeMap;

use harness_tuner_core::{Digest, Example, Transcript};
use serde_json::{Value, json};

use crate::study::space::{self, EXAMPLES_SHOWN};

const MAX_EXAMPLES: usize = 64;
const MAX_ACTIONS: usize = 8;
const MAX_CHARS: usize = 3000;

/// The shortest solution of each task, under each `env` section.
#[derive(Default)]
pub(super) struct Examples {
    pools: BTreeMap<Digest, Pool>,
}

#[derive(Default)]
struct Pool {
    /// A hash of the tools that this `env` gives.
    tools: Option<Digest>,
    by_task: BTreeMap<String, Example>,
}

fn pool_of(config: &Value) -> Digest {
    Digest::of(&config["env"])
}

impl Examples {
    pub(super) fn learn(&mut self, config: &Value, task_id: &str, solved: &Transcript) {
        // An example has one request, and would teach the answers to the later ones with it.
        if !solved.opening.follow_ups.is_empty() {
            return;
        }
        let useful = solved.steps().filter(|step| step.result.ok != Some(false));
        let example = Example {
            from: Some(task_id.into()),
            task: solved.opening.task.clone(),
            observation: solved
                .opening
                .observation
                .as_ref()
                .map(|seen| seen.text.clone())
                .unwrap_or_default(),
            actions: useful.map(|step| step.action.clone()).collect(),
            reply: solved.final_reply().map(String::from),
        };
        let Pool { tools, by_task: pool } = self.pools.entry(pool_of(config)).or_default();
        *tools = Some(Digest::of(&solved.opening.tools));
        let has_room = pool
            .get(task_id)
            .map_or(pool.len() < MAX_EXAMPLES, |known| example.actions.len() < known.actions.len());
        if has_room
            && example.actions.len() <= MAX_ACTIONS
            && json!(example).to_string().len() <= MAX_CHARS
        {
            pool.insert(task_id.into(), example);
        }
    }

    /// A task's example from the same `env`, or else from one whose tools take the same actions.
    fn usable(&self, config: &Value) -> BTreeMap<&String, &Example> {
        let Some(own) = self.pools.get(&pool_of(config)) else { return BTreeMap::new() };
        let alike = self.pools.values().filter(|pool| pool.tools == own.tools);
        let all: BTreeMap<_, _> = alike.chain([own]).flat_map(|pool| &pool.by_task).collect();
        all.into_iter().take(MAX_EXAMPLES).collect()
    }

    pub(super) fn has_any_for(&self, config: &Value) -> bool {
        !self.usable(config).is_empty()
    }

    /// Adds the pool to a configuration that shows examples.
    pub(super) fn supply(&self, config: &mut Value) {
        let shows_some = space::get(config, EXAMPLES_SHOWN).as_u64().is_some_and(|count| count > 0);
        let pool = self.usable(config);
        if !shows_some || pool.is_empty() {
            return;
        }
        let own = space::get(config, "prompt.examples").as_array().into_iter().flatten();
        let kept = own.filter(|example| {
            example["from"].as_str().is_none_or(|id| !pool.contains_key(&id.to_owned()))
        });
        let all = kept.cloned().chain(pool.values().map(|example| json!(example))).collect();
        space::set(config, "prompt.examples", all);
    }
}
