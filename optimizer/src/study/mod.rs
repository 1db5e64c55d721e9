//! A study: the tasks, the agent, the seed configuration and the space to search.

mod inputs;
mod seed;
pub mod space;
mod spec;
mod split;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use harness_tuner_core::input::{InputError, Invalid, MAX_YAML_BYTES, Source};
use harness_tuner_core::model::ModelSpec;
use harness_tuner_core::{ConfigFile, Digest, Tool, TunedWith};
use harness_tuner_search::Objective;
use serde_json::{Value, json};

pub use seed::Checker;
pub(crate) use seed::Seed;
pub use spec::{AgentKind, AgentSpec, Budget, CostUnit, StudySpec, SuiteKind, SuiteSpec};
pub use split::{Searchable, Splits};

use crate::suites::{Split, Subsets, Suite, Task};
use space::Space;

pub const DEFAULT_FILE: &str = "study.yaml";
const QUICK_START: &str = "(built-in quick start)";

pub struct Study {
    pub source: Source,
    pub spec: StudySpec,
    /// The folder that its paths are relative to.
    pub folder: PathBuf,
    /// `None` when the agent is a program that grades itself.
    pub suite: Option<Arc<dyn Suite>>,
    pub tools: Vec<Tool>,
    pub splits: Splits,
    pub checker: Checker,
    pub seed: Value,
    pub space: Space,
}

/// The given file, else `study.yaml`, else the quick start.
pub fn source(file: Option<&Path>) -> Result<Source, InputError> {
    match file.or(Some(Path::new(DEFAULT_FILE)).filter(|file| file.exists())) {
        Some(file) => Source::read(file, MAX_YAML_BYTES),
        None => Ok(Source::new(QUICK_START, include_str!("../../configs/quickstart.yaml"))),
    }
}

pub fn read_spec(source: &Source) -> Result<StudySpec, InputError> {
    let spec: StudySpec = source.yaml()?;
    spec.validate().map_err(|fault| {
        let error = source.locate(fault);
        // A mistaken key or address must not be echoed into a log.
        let is_secret = error.problem.contains("api_key_env") || error.problem.contains("secret");
        InputError {
            line: error.line.map(|(number, text)| {
                (number, if is_secret { "(not shown)".into() } else { text })
            }),
            ..error
        }
    })?;
    Ok(spec)
}

impl Study {
    /// Takes `file` as the seed. The space must fit it as it did the study's own.
    pub fn start_from(&mut self, file: &ConfigFile) -> Result<()> {
        self.seed = self.checker.check_file(file)?;
        Ok(self.check_space()?)
    }

    pub(crate) fn check_space(&self) -> Result<(), InputError> {
        let checked = self.checker.check_space(&self.seed, &self.space);
        checked.map_err(|fault| self.source.locate(fault.under("space")))
    }

    /// The tasks of a split that must not be empty.
    pub fn tasks(&self, split: Split) -> Result<&[Arc<Task>], InputError> {
        let tasks = self.splits.get(split);
        if tasks.is_empty() {
            let problem = format!(
                "the {split} split is empty, of {} tasks in all",
                self.splits.all().count()
            );
            let fix = format!(
                "add tasks, raise the share of `{split}`, or give some tasks `split: {split}`"
            );
            return Err(self.source.locate(Invalid::new("suite.split", problem, fix)));
        }
        Ok(tasks)
    }

    pub fn subsets(&self) -> Subsets {
        let of_task = |task: &Task| Some((task.id.clone(), self.suite.as_ref()?.subset(task)?));
        self.splits.all().filter_map(|(_, task)| of_task(task)).collect()
    }

    /// The study's budget under the given options.
    pub fn budget(&self, options: Budget) -> Result<Budget, InputError> {
        let budget = options.or(self.spec.budget);
        self.spec.validate_budget(budget).map_err(|fault| self.source.locate(fault))?;
        Ok(budget)
    }

    pub fn model(&self) -> ModelSpec {
        self.spec.model.clone().unwrap_or_default()
    }

    /// Whether the same configuration on the same task always gives the same rollout.
    pub fn is_deterministic(&self) -> bool {
        let is_sampled = space::get(&self.seed, "sampling.temperature")
            .as_f64()
            .is_some_and(|temperature| temperature > 0.0);
        let models = self.model().is_deterministic()
            && self.spec.selector.iter().chain(&self.spec.judge).all(ModelSpec::is_deterministic);
        self.spec.agent.kind == AgentKind::Native && models && !is_sampled
    }

    /// The share of the tasks that have a rubric.
    pub fn judged_share(&self) -> f64 {
        let Some(suite) = &self.suite else { return 0.0 };
        let judged = suite.tasks().iter().filter(|task| suite.rubric(task).is_some());
        judged.count() as f64 / suite.tasks().len().max(1) as f64
    }

    pub fn cost_unit(&self) -> CostUnit {
        self.spec.objective.cost.unwrap_or(if self.spec.is_priced() {
            CostUnit::Usd
        } else {
            CostUnit::Tokens
        })
    }

    pub fn objective(&self) -> Objective {
        Objective {
            halving_worth: self.spec.objective.halving_worth,
            max_success_drop: self.spec.objective.max_success_drop,
        }
    }

    pub fn tuned_with(&self) -> TunedWith {
        let is_native = self.spec.agent.kind == AgentKind::Native;
        TunedWith {
            agent: crate::name_of(&self.spec.agent.kind),
            model: self.spec.model.clone().or_else(|| is_native.then(ModelSpec::default)),
            selector: self.spec.selector.clone(),
            tools: self.tools.iter().map(|tool| tool.name.clone()).collect(),
        }
    }

    /// A hash of all that the study means: its values, its seed and its tasks, but not its comments.
    pub fn fingerprint(&self) -> Result<Digest, InputError> {
        let tasks: Vec<_> =
            self.splits.all().map(|(split, task)| (split, &task.id, &task.content)).collect();
        Ok(Digest::of(&json!([self.source.yaml::<Value>()?, self.seed, tasks])))
    }
}
