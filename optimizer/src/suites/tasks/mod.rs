//! The user's own tasks: a suite of kind `tasks`.

mod answer;
mod calls;
mod dialogue;
mod files;
pub(crate) mod git;
mod grader;
pub(crate) mod identity;
mod solution;
mod spec;
mod start;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use harness_tuner_core::env::{EnvError, Shell};
use harness_tuner_core::input::{InputError, Invalid, Source};
use harness_tuner_core::{Digest, Tool};
use serde_json::{Map, Value};

pub use self::dialogue::{Dialogue, Rubric};
use self::grader::TaskGrader;
use self::identity::{Identities, is_draft};
pub(crate) use self::solution::TestPaths;
use self::spec::{Reader, TaskSpec};
use super::records::{Record, Records};
use super::workbench::{Bench, unknown_task};
use super::{Suite, Task, Trial, Workbench};
use crate::console::tell;
use crate::console::wording::counted;

/// Reads tasks for an agent that grades itself. They need an `id`, and may hold any other fields.
pub fn read_records(path: &Path) -> Result<Vec<Task>, InputError> {
    let mut identities = Identities::default();
    without_drafts(&Records::read(path)?, path, |record| {
        let secrets = ["answer", "check", "reference"].into_iter();
        let secrets = secrets.filter_map(|name| record.texts.get(name)?.as_str().map(String::from));
        identities.task(record, Digest::of(&record.value), secrets.collect())
    })
}

/// Converts the records that are no drafts.
fn without_drafts<T>(
    records: &Records,
    path: &Path,
    mut convert: impl FnMut(&Record) -> Result<T, Invalid>,
) -> Result<Vec<T>, InputError> {
    let all =
        records.convert(|record| (!is_draft(record)?).then(|| convert(record)).transpose())?;
    let drafts = all.iter().filter(|task| task.is_none()).count();
    if drafts == all.len() {
        let fix = "give each task that you want a grader, and remove its `draft`";
        return Err(Source::new(path, "").error(None, "holds only drafts", fix));
    }
    if drafts > 0 {
        tell(&format!(
            "Left out {} of {}: drafts are never scored.",
            counted(drafts, "task"),
            path.display()
        ));
    }
    Ok(all.into_iter().flatten().collect())
}

pub struct TaskFile {
    tasks: Vec<Arc<Task>>,
    specs: HashMap<String, Arc<TaskSpec>>,
    bench: Bench,
}

impl TaskFile {
    /// Paths in a task are relative to the task file.
    pub fn load(path: &Path, workbench: Workbench) -> Result<Self, InputError> {
        Self::new(&Records::read(path)?, path, workbench)
    }

    /// One task, as if it stood in the file `path`.
    pub fn of_one(task: &Value, path: &Path, workbench: Workbench) -> Result<Self, InputError> {
        Self::new(&Records::from_json(Source::new(path, &task.to_string()))?, path, workbench)
    }

    fn new(records: &Records, path: &Path, mut workbench: Workbench) -> Result<Self, InputError> {
        let mut reader = Reader::new(path, &workbench);
        // First, because one task's folder can hold another's hidden files.
        records.convert(|record| reader.note_hidden_folders(record))?;
        let (mut identities, mut specs) = (Identities::default(), HashMap::new());
        let tasks = without_drafts(records, path, |record| {
            let spec = reader.read(record)?;
            let task = identities.task(record, Digest::of(&spec), spec.secrets())?;
            specs.insert(task.id.clone(), Arc::new(spec));
            Ok(Arc::new(task))
        })?;
        workbench.hidden.extend(reader.into_hidden());
        Ok(Self { tasks, specs, bench: Bench::new(workbench) })
    }
}

#[async_trait]
impl Suite for TaskFile {
    fn tasks(&self) -> &[Arc<Task>] {
        &self.tasks
    }

    async fn prepare(&self) -> Result<Vec<Tool>, EnvError> {
        self.bench.tools().await
    }

    fn fails_if_cut_short(&self, task: &Task) -> bool {
        self.specs.get(&task.id).is_some_and(|spec| spec.grades_reply())
    }

    fn dialogue(&self, task: &Task) -> Option<&Dialogue> {
        self.specs.get(&task.id).map(|spec| &spec.dialogue)
    }

    async fn trial(&self, task: &Task, _: &Map<String, Value>) -> Result<Box<dyn Trial>, EnvError> {
        let spec = self.specs.get(&task.id).ok_or_else(|| unknown_task(&task.id))?;
        let sandbox = self.bench.sandbox().await?;
        let doing = format!("cannot set up the task `{}`", task.id);
        let workspace = spec.start.workspace(sandbox).await.map_err(EnvError::during(&doing))?;
        let grader = TaskGrader::new(Arc::clone(spec), &workspace).await?;
        let shell = Shell::new(sandbox.clone(), workspace, &spec.dialogue.prompt)
            .with_public_check(spec.public_check.as_deref())
            .with_follow_ups(spec.dialogue.follow_ups.clone());
        Ok(self.bench.trial(shell, Arc::new(grader)))
    }
}

/// Runs file work that can be long, such as copying a built repository, off the async threads.
async fn file_work<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T, EnvError> {
    let done = tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other);
    done.flatten().map_err(EnvError::during("cannot write the task's files"))
}
