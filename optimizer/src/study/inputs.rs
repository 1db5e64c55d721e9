//! The files that a study depends on.

use std::path::{Path, PathBuf};

use harness_tuner_core::Digest;
use harness_tuner_core::model::ModelSpec;
use serde_json::{Value, json};

use super::Study;

/// The fields of a task that may hold a path.
const PATH_FIELDS: [&str; 3] = ["files", "hidden_files", "reference"];

/// The names that are relative paths of something in `folder`.
fn existing<'a>(
    folder: &Path,
    names: impl Iterator<Item = &'a str>,
) -> impl Iterator<Item = PathBuf> {
    let relative = names.filter(|name| !name.is_empty() && Path::new(name).is_relative());
    relative.map(|name| folder.join(name)).filter(|path| path.exists())
}

impl Study {
    /// The files of the agent's and the suite's programs and of the MCP servers, as far as their commands name them.
    fn programs(&self) -> impl Iterator<Item = PathBuf> {
        let words = self
            .spec
            .agent
            .run
            .iter()
            .chain(&self.spec.suite.run)
            .chain(self.spec.suite.mcp.iter().flat_map(|server| &server.run));
        let named = existing(&self.folder, words.map(String::as_str)).filter(|path| path.is_file());
        named.chain(self.spec.agent.files.iter().map(|path| self.folder.join(path)))
    }

    /// What another machine needs, besides the study's own text, to run its rollouts.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut inputs: Vec<_> = self
            .programs()
            .chain(existing(&self.folder, self.spec.seed.iter().filter_map(Value::as_str)))
            .collect();
        if let Some(tasks) = self.spec.suite.path.as_ref().map(|path| self.folder.join(path)) {
            let named = self.splits.all().flat_map(|(_, task)| {
                PATH_FIELDS.iter().filter_map(|field| task.record[field].as_str())
            });
            let folder = tasks.parent().unwrap_or(&self.folder);
            inputs.extend(existing(folder, named));
            // A task starts from a revision, so the work tree and what lies untracked in it stay here.
            let repos = self.splits.all().filter_map(|(_, task)| {
                task.record["repo"].as_str().or(task.record.get("revision").map(|_| "."))
            });
            inputs
                .extend(existing(folder, repos).map(|repo| {
                    Some(repo.join(".git")).filter(|git| git.exists()).unwrap_or(repo)
                }));
            inputs.push(tasks);
        }
        inputs
    }

    /// A hash of all but the configuration and the task that decides a rollout and its cost.
    pub fn conditions(&self) -> anyhow::Result<Digest> {
        let written: Value = self.source.yaml()?;
        let model = |model: &ModelSpec| json!([model.identity(), model.price]);
        let programs: Vec<_> = self
            .programs()
            .filter_map(|file| Some(Digest::of_bytes(&std::fs::read(file).ok()?)))
            .collect();
        let models = [Some(&self.model()), self.spec.selector.as_ref(), self.spec.judge.as_ref()]
            .map(|spec| spec.map(model));
        let release = env!("CARGO_PKG_VERSION");
        Ok(Digest::of(&json!([
            release,
            written["agent"],
            written["sandbox"],
            written["suite"]["mcp"],
            programs,
            models
        ])))
    }
}
