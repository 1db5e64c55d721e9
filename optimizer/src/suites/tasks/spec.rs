//! One task's fields, read and checked.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_tuner_core::env::Sensitive;
use harness_tuner_core::input::Invalid;
use harness_tuner_core::{Digest, text::nearest};
use serde::Serialize;
use serde_json::Value;

use super::answer::Answer;
use super::dialogue::Dialogue;
use super::files::{Files, Hidden};
use super::git::Revision;
use super::identity::{text, texts};
use super::solution::{Solution, TestPaths};
use super::start::Start;
use crate::suites::Workbench;
use crate::suites::records::Record;

const FIELDS: [&str; 25] = [
    "id",
    "prompt",
    "answer",
    "match",
    "check",
    "hidden_files",
    "rubric",
    "expect_calls",
    "forbid_calls",
    "follow_ups",
    "input",
    "files",
    "repo",
    "revision",
    "solution",
    "tests",
    "setup",
    "public_check",
    "reference",
    "split",
    "group",
    "date",
    "draft",
    "logged",
    "meta",
];

/// Its serialized form is what a task's content hash covers.
#[derive(Serialize)]
pub(super) struct TaskSpec {
    pub start: Arc<Start>,
    pub public_check: Option<String>,
    pub answer: Option<Answer>,
    pub check: Option<String>,
    pub hidden_files: Option<Arc<Files>>,
    pub solution: Option<Solution>,
    pub dialogue: Dialogue,
    #[serde(skip)]
    pub reference: Option<Reference>,
}

pub(super) enum Reference {
    /// A command if the task has a `check`, and else the reply.
    Text(String),
    Files(Arc<Files>),
}

impl TaskSpec {
    pub(super) fn grades_reply(&self) -> bool {
        self.answer.is_some() || self.dialogue.rubric.is_some()
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::from_iter(self.answer.iter().map(|answer| answer.text.clone()));
        secrets.extend(self.check.clone());
        secrets.extend(self.hidden_files.iter().flat_map(|files| files.texts()));
        secrets.extend(self.solution.iter().map(Solution::added_text));
        secrets.extend(self.dialogue.rubric.iter().flat_map(|rubric| rubric.criteria.clone()));
        match &self.reference {
            Some(Reference::Text(text)) => secrets.push(text.clone()),
            Some(Reference::Files(files)) => secrets.extend(files.texts()),
            None => {}
        }
        secrets
    }
}

/// Reads the tasks of one file, and each folder, revision and start that they share only once.
pub(super) struct Reader {
    folder: PathBuf,
    hidden: Hidden,
    folders: HashMap<(PathBuf, bool), Arc<Files>>,
    revisions: HashMap<(PathBuf, String), Revision>,
    starts: HashMap<Digest, Arc<Start>>,
    unused_columns: HashSet<String>,
}

impl Reader {
    pub(super) fn new(task_file: &Path, workbench: &Workbench) -> Self {
        let hidden = workbench.hidden.iter().map(|path| workbench.base.join(path));
        let key_file = Sensitive::in_folder(&workbench.base).key_file;
        let hidden = hidden.chain(key_file).chain([task_file.to_owned()]);
        Self {
            folder: Path::new(".").join(task_file.parent().unwrap_or(task_file)),
            hidden: hidden.filter_map(|path| path.canonicalize().ok()).collect(),
            folders: HashMap::new(),
            revisions: HashMap::new(),
            starts: HashMap::new(),
            unused_columns: HashSet::new(),
        }
    }

    pub(super) fn note_hidden_folders(&mut self, record: &Record) -> Result<(), Invalid> {
        let folder = record.texts.get("hidden_files").and_then(Value::as_str);
        if let Some(folder) = folder.filter(|name| !name.trim().is_empty()) {
            self.hidden.insert(self.folder_named(folder).map_err(|e| e.under("hidden_files"))?);
        }
        Ok(())
    }

    /// What no agent may read, the later history of the repositories included.
    pub(super) fn into_hidden(self) -> impl Iterator<Item = PathBuf> {
        let histories = self.revisions.into_values().map(|revision| revision.git_folder);
        self.hidden.into_iter().chain(histories)
    }

    pub(super) fn read(&mut self, record: &Record) -> Result<TaskSpec, Invalid> {
        self.check_names(record)?;
        let (dialogue, start) = (Dialogue::read(record)?, self.start(record)?);
        let spec = TaskSpec {
            solution: solution(record, &start)?,
            dialogue,
            start,
            public_check: text(record, "public_check")?,
            answer: Answer::read(record)?,
            check: text(record, "check")?,
            hidden_files: self.files(record, "hidden_files")?,
            reference: match record.texts.get("reference") {
                Some(Value::Object(_)) => self.files(record, "reference")?.map(Reference::Files),
                _ => text(record, "reference")?.map(Reference::Text),
            },
        };
        if spec.check.is_none() && spec.answer.is_none() && !spec.dialogue.asks_for_anything() {
            let fix = "add an `answer`, a `check` command, a `rubric` or `expect_calls`";
            return Err(Invalid::new("", "nothing grades this task", fix));
        }
        if spec.check.is_none() && spec.hidden_files.is_some() {
            return Err(Invalid::new("hidden_files", "only a `check` gets these", "add a `check`"));
        }
        if spec.check.is_none() && spec.solution.is_some() {
            return Err(Invalid::new("solution", "nothing runs its tests", "add a `check`"));
        }
        Ok(spec)
    }

    /// A spreadsheet has no nested `meta`, so it may have other columns, if they are no slips.
    fn check_names(&mut self, record: &Record) -> Result<(), Invalid> {
        for name in record.texts.keys().filter(|name| !FIELDS.contains(&name.as_str())) {
            let fix = match nearest(&name.to_lowercase(), FIELDS) {
                Some(known) => format!("did you mean `{known}`?"),
                None if record.is_row => {
                    if self.unused_columns.insert(name.clone()) {
                        tracing::warn!("the task file's column `{name}` is not used");
                    }
                    continue;
                }
                None => {
                    format!("put your own notes under `meta`; a task has {}", FIELDS.join(", "))
                }
            };
            return Err(Invalid::new("", "unknown field", fix).under(name));
        }
        Ok(())
    }

    fn start(&mut self, record: &Record) -> Result<Arc<Start>, Invalid> {
        let revision = match (text(record, "repo")?, text(record, "revision")?) {
            (None, None) => None,
            (Some(_), None) => {
                return Err(Invalid::new("repo", "names no commit", "add a `revision`"));
            }
            (repo, Some(name)) => Some(self.revision(repo.as_deref().unwrap_or("."), name)?),
        };
        let start = Start::new(revision, self.files(record, "files")?, text(record, "setup")?);
        Ok(Arc::clone(self.starts.entry(Digest::of(&start)).or_insert_with(|| Arc::new(start))))
    }

    fn revision(&mut self, repo: &str, name: String) -> Result<Revision, Invalid> {
        let key = (self.folder_named(repo).map_err(|invalid| invalid.under("repo"))?, name);
        if let Some(known) = self.revisions.get(&key) {
            return Ok(known.clone());
        }
        let revision = Revision::resolve(&key.0, key.1.trim(), &self.hidden)?;
        Ok(self.revisions.entry(key).or_insert(revision).clone())
    }

    /// A mapping of paths to texts, or the name of a folder.
    fn files(&mut self, record: &Record, field: &str) -> Result<Option<Arc<Files>>, Invalid> {
        let files = match record.texts.get(field) {
            None | Some(Value::Null) => return Ok(None),
            Some(Value::String(name)) if name.trim().is_empty() => return Ok(None),
            Some(Value::String(name)) => self.listed(name, field == "files"),
            Some(Value::Object(texts)) => Files::from_texts(texts).map(Arc::new),
            Some(_) => {
                let fix = "name a folder, or map each file's path to its text";
                Err(Invalid::new("", "is neither a mapping nor a folder", fix))
            }
        };
        files.map(Some).map_err(|invalid| invalid.under(field))
    }

    fn listed(&mut self, name: &str, for_agent: bool) -> Result<Arc<Files>, Invalid> {
        let key = (self.folder_named(name)?, for_agent);
        if let Some(known) = self.folders.get(&key) {
            return Ok(Arc::clone(known));
        }
        if for_agent && key.0.ancestors().any(|above| self.hidden.contains(above)) {
            let problem = format!("`{name}` is hidden from the agent");
            return Err(Invalid::new("", problem, "keep its files apart from the hidden ones"));
        }
        let nothing = Hidden::new();
        let files = Files::from_folder(&key.0, if for_agent { &self.hidden } else { &nothing })
            .map_err(|error| Invalid::new("", error, "make the folder's files readable"))?;
        Ok(Arc::clone(self.folders.entry(key).or_insert(Arc::new(files))))
    }

    fn folder_named(&self, name: &str) -> Result<PathBuf, Invalid> {
        let folder = self.folder.join(name.trim()).canonicalize().ok().filter(|path| path.is_dir());
        folder.ok_or_else(|| {
            let fix = "name a folder, by its path from the task file";
            Invalid::new("", format!("there is no folder `{name}`"), fix)
        })
    }
}

fn solution(record: &Record, start: &Start) -> Result<Option<Solution>, Invalid> {
    let tests = texts(record, "tests")?;
    match (text(record, "solution")?, &start.revision) {
        (None, _) if tests.is_empty() => Ok(None),
        (None, _) => {
            Err(Invalid::new("tests", "are paths of a `solution`", "add one, or use a `check`"))
        }
        (Some(_), None) => {
            let fix = "add the `revision` that it follows; a right answer goes in `reference`";
            Err(Invalid::new("solution", "is a later commit", fix))
        }
        (Some(name), Some(revision)) => {
            let tests = TestPaths::new(&tests).map_err(|invalid| invalid.under("tests"))?;
            let solution = Solution::new(revision, name.trim(), tests);
            solution.map(Some).map_err(|invalid| invalid.under("solution"))
        }
    }
}
