//! The task file that is written. It only grows, so that a user's edits outlive the next harvest.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use harness_tuner_core::input::Source;
use serde_json::Value;

use crate::suites::records::Records;
use crate::suites::tasks::identity::{required_text, text};

pub(crate) struct Output {
    pub(crate) path: PathBuf,
    /// The real folder that it lies in.
    pub(super) folder: PathBuf,
    /// The group of each task that it had, by id.
    pub(super) known: HashMap<String, Option<String>>,
    is_yaml: bool,
    /// What must come before the first new task.
    line_end: &'static str,
}

impl Output {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let refuse = |problem, fix| Source::new(path, "").error(None, problem, fix);
        let is_yaml = match path.extension().and_then(|extension| extension.to_str()) {
            Some("yaml" | "yml") => true,
            Some("jsonl") => false,
            _ => Err(refuse("cannot be written", "end the file's name in .jsonl or .yaml"))?,
        };
        let folder = Path::new(".").join(path.parent().unwrap_or(path));
        let folder = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
        let folder = folder.with_context(|| format!("cannot write {}", path.display()))?;
        let (mut known, mut line_end) = (HashMap::new(), "");
        if path.metadata().is_ok_and(|file| file.len() > 0) {
            let records = Records::read(path)?;
            known.extend(records.convert(|record| {
                Ok((required_text(record, "id")?.trim().to_owned(), text(record, "group")?))
            })?);
            let written = fs::read_to_string(path)?;
            let takes_more = match is_yaml {
                true => Source::new(path, &format!("{written}\n- {{}}")).yaml::<Value>().is_ok(),
                false => !written.trim_start().starts_with('['),
            };
            if !takes_more {
                Err(refuse(
                    "is laid out so that no task can be added",
                    "name another file with -o",
                ))?;
            }
            line_end = if written.ends_with('\n') { "" } else { "\n" };
        }
        Ok(Self { path: path.into(), folder, known, is_yaml, line_end })
    }

    pub(crate) fn had_tasks(&self) -> bool {
        !self.known.is_empty()
    }

    /// Adds a task, less its fields that are empty.
    pub(super) fn add(&mut self, mut task: Value) -> Result<()> {
        if let Some(fields) = task.as_object_mut() {
            fields.retain(|_, value| !value.is_null() && *value != Value::Array(Vec::new()));
        }
        let text = if self.is_yaml { serde_yaml::to_string(&[task])? } else { format!("{task}\n") };
        let text = std::mem::take(&mut self.line_end).to_owned() + &text;
        let file = File::options().create(true).append(true).open(&self.path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
