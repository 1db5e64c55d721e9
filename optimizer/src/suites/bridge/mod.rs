//! Outside environments: a program that lists tasks, carries out actions and grades, in lines of
//! JSON. ALFWorld, GAIA2 and Harbor are such programs, and users can write their own.

mod built_in;
mod link;
mod protocol;
mod trial;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use harness_tuner_core::env::EnvError;
use harness_tuner_core::{Digest, Tool, text};
use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::built_in::BuiltIn;
pub use self::link::Launch;
use self::link::Pool;
use self::protocol::{Description, Listed, Request};
use self::trial::BridgeTrial;
use super::{Selection, Setting, Suite, Task, Trial};

/// What a study tells the program, with each request that starts something.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Setup {
    /// The study's `suite.path`, made absolute.
    pub path: Option<PathBuf>,
    pub options: Map<String, Value>,
}

pub struct Bridge {
    pool: Arc<Pool>,
    setup: Arc<Setup>,
    tasks: Vec<Arc<Task>>,
    tools: Arc<[Tool]>,
    settings: BTreeMap<String, Vec<Value>>,
    fails_if_cut_short: bool,
    asks_judge: bool,
}

impl Bridge {
    /// Starts the program, and asks it for its tasks.
    pub async fn load(
        launch: Launch,
        setup: Setup,
        selection: &Selection,
    ) -> Result<Self, EnvError> {
        let version = Digest::of(&(&launch.version, &setup.options));
        let pool = Arc::new(Pool::new(launch));
        let mut link = pool.take()?;
        let Description { tasks, tools, settings, fails_if_cut_short, asks_judge } =
            link.ask(&Request::Describe { setup: &setup }).await?;
        pool.give_back(link);
        if tasks.is_empty() {
            return Err(EnvError("the environment has no tasks; check `suite.path`".into()));
        }
        if let Some((name, _)) = settings.iter().find(|(_, values)| values.is_empty()) {
            return Err(EnvError(format!("the environment's setting `{name}` has no values")));
        }
        let mut ids = HashSet::new();
        let tasks = tasks.into_iter().map(|record| {
            let Listed { id, split, group, secrets } = Listed::deserialize(&record)
                .map_err(EnvError::during("reading the environment's tasks"))?;
            if !ids.insert(id.clone()) {
                return Err(EnvError(format!("the environment lists the task `{id}` twice")));
            }
            let content = Digest::of(&(&version, &record));
            Ok(Task { id, group, split, content, record, secrets })
        });
        let tasks = selection.apply(tasks.collect::<Result<_, _>>()?);
        Ok(Self {
            pool,
            setup: setup.into(),
            tasks,
            tools: tools.into(),
            settings,
            fails_if_cut_short,
            asks_judge,
        })
    }
}

#[async_trait]
impl Suite for Bridge {
    fn tasks(&self) -> &[Arc<Task>] {
        &self.tasks
    }

    async fn prepare(&self) -> Result<Vec<Tool>, EnvError> {
        Ok(self.tools.to_vec())
    }

    fn settings(&self) -> Vec<Setting> {
        self.settings.clone().into_iter().collect()
    }

    fn subset(&self, task: &Task) -> Option<String> {
        // Reports show the name, so only its words are kept.
        Some(text::words(task.record["subset"].as_str()?).collect::<Vec<_>>().join(" "))
    }

    fn asks_judge(&self) -> bool {
        self.asks_judge
    }

    fn fails_if_cut_short(&self, _: &Task) -> bool {
        self.fails_if_cut_short
    }

    async fn trial(
        &self,
        task: &Task,
        chosen: &Map<String, Value>,
    ) -> Result<Box<dyn Trial>, EnvError> {
        let settings = self.settings.iter().filter_map(|(name, values)| {
            Some((name.clone(), chosen.get(name).or(values.first())?.clone()))
        });
        Ok(Box::new(BridgeTrial {
            link: None,
            pool: Arc::clone(&self.pool),
            setup: Arc::clone(&self.setup),
            tools: Arc::clone(&self.tools),
            task: task.record.clone(),
            settings: settings.collect(),
        }))
    }
}
