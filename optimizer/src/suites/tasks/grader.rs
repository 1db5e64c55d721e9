//! Grading a task by its answer, its calls and its hidden check.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use async_trait::async_trait;
use harness_tuner_core::env::{EnvError, Shell, Workspace, remove_tree};
use harness_tuner_core::text::clip;
use harness_tuner_core::{ToolResult, Transcript};

use super::file_work;
use super::files::{copy_folder, leaves};
use super::spec::{Reference, TaskSpec};
use crate::suites::Grade;
use crate::suites::workbench::Grader;

/// Each link's target, by the link's path.
type Links = HashMap<PathBuf, PathBuf>;

pub(super) struct TaskGrader {
    spec: Arc<TaskSpec>,
    links_at_start: Arc<Links>,
    /// A reference is a result, and has no conversation to grade.
    is_reference: AtomicBool,
}

impl TaskGrader {
    pub(super) async fn new(spec: Arc<TaskSpec>, workspace: &Workspace) -> Result<Self, EnvError> {
        let root = (spec.hidden_files.is_some() || spec.solution.is_some())
            .then(|| workspace.path().to_owned());
        let links = match root {
            Some(root) => file_work(move || links(&root)).await?,
            None => Links::new(),
        };
        Ok(Self { spec, links_at_start: Arc::new(links), is_reference: false.into() })
    }

    fn grade_reply(&self, reply: Option<&str>) -> Grade {
        match (reply, &self.spec.answer) {
            (None, _) if self.spec.grades_reply() => {
                Grade::passed(false, "there was no final reply")
            }
            (Some(reply), Some(answer)) if !answer.matches(reply) => {
                let feedback = format!("the reply {:?} is not {:?}", clip(reply, 200), answer.text);
                Grade::passed(false, feedback)
            }
            (_, Some(_)) => Grade::passed(true, "the reply matches the answer"),
            (_, None) => Grade::passed(true, ""),
        }
    }

    /// Gives the check its hidden files, the home that the setup left, and a `/tmp` with only the
    /// reply and the transcript.
    async fn stage(&self, workspace: &Workspace, transcript: &Transcript) -> Result<(), EnvError> {
        let (root, home, tmp) = (workspace.path().to_owned(), workspace.home(), workspace.tmp());
        let (spec, links_at_start) = (Arc::clone(&self.spec), Arc::clone(&self.links_at_start));
        let reply = transcript.final_reply().unwrap_or_default().to_owned();
        let transcript = serde_json::json!(transcript).to_string();
        file_work(move || {
            for folder in [&home, &tmp] {
                remove_tree(folder).and_then(|()| fs::create_dir(folder))?;
            }
            spec.start.prepared().iter().try_for_each(|start| copy_folder(&start.home(), &home))?;
            fs::write(tmp.join("reply.txt"), reply)?;
            fs::write(tmp.join("transcript.json"), transcript)?;
            let mut hidden = Vec::new();
            if let Some((solution, start)) = spec.solution.as_ref().zip(spec.start.prepared()) {
                hidden = solution.place_tests(&root, start.path())?;
            }
            if let Some(files) = &spec.hidden_files {
                files.place(&root)?;
                hidden.extend(files.paths().cloned());
            }
            if hidden.is_empty() {
                return Ok(());
            }
            let mut planted = links(&root)?;
            planted.retain(|link, target| links_at_start.get(link) != Some(target));
            remove_links_to_hidden(&root, &planted, &hidden)
        })
        .await
    }
}

#[async_trait]
impl Grader for TaskGrader {
    async fn grade(&self, shell: &Shell, transcript: &Transcript) -> Result<Grade, EnvError> {
        let mut grade = self.grade_reply(transcript.final_reply());
        if !self.is_reference.load(Ordering::Relaxed) {
            grade = self.spec.dialogue.grade(transcript).and(grade);
        }
        let Some(check) = self.spec.check.as_ref().filter(|_| grade.score > 0.0) else {
            return Ok(grade);
        };
        self.stage(shell.workspace(), transcript).await?;
        Ok(grade.and(grade_of_check(&shell.run(check).await?)))
    }

    async fn apply_reference(&self, shell: &Shell) -> Result<Option<String>, EnvError> {
        self.is_reference.store(true, Ordering::Relaxed);
        let (spec, root) = (Arc::clone(&self.spec), || shell.workspace().path().to_owned());
        let reply = self.spec.answer.as_ref().map_or("Done.", |answer| &answer.text);
        match &self.spec.reference {
            // Nothing here could fail it.
            _ if spec.check.is_none() && spec.answer.is_none() => return Ok(None),
            None if spec.solution.is_none() => return Ok(None),
            Some(Reference::Text(reply)) if spec.check.is_none() => return Ok(Some(reply.clone())),
            Some(Reference::Text(command)) => return Ok(Some(shell.run(command).await?.output)),
            Some(Reference::Files(files)) => {
                let (files, root) = (Arc::clone(files), root());
                file_work(move || files.place(&root)).await?;
            }
            None => {
                let root = root();
                file_work(move || spec.solution.iter().try_for_each(|s| s.apply(&root))).await?
            }
        }
        Ok(Some(reply.into()))
    }
}

/// A check that passes may lower its score, with a last line such as `score: 0.5`. The code under
/// test can print too, so output never raises a score.
fn grade_of_check(result: &ToolResult) -> Grade {
    let shown = clip(&result.shown(), 2000).into_owned();
    let last_line = result.output.lines().next_back().unwrap_or_default();
    let score = last_line.strip_prefix("score:").and_then(|score| score.trim().parse().ok());
    match score.filter(|score| (0.0..1.0).contains(score)) {
        _ if !result.succeeded() => Grade::passed(false, format!("the check failed: {shown}")),
        Some(score) => Grade { score, feedback: format!("the check passed in part: {shown}") },
        None => Grade::passed(true, "the check passed"),
    }
}

fn links(root: &Path) -> io::Result<Links> {
    let links = leaves(root)?.into_iter().filter(|(_, kind)| kind.is_symlink());
    links.map(|(path, _)| path.read_link().map(|target| (path, target))).collect()
}

/// A link from an output to the file that it is compared with would pass any comparison. A link
/// that leads elsewhere in the sandbox than it does here, or nowhere, is removed as well.
fn remove_links_to_hidden(root: &Path, planted: &Links, hidden: &[PathBuf]) -> io::Result<()> {
    let paths: Vec<_> = hidden.iter().map(|path| root.join(path)).collect();
    let revealing: HashSet<_> = paths.iter().flat_map(|path| path.ancestors()).collect();
    let is_harmless = |link: &Path, target: &Path| {
        let varies = |part| match part {
            Component::Normal(name) => name == "proc" || name == "dev",
            part => part == Component::ParentDir && target.is_absolute(),
        };
        let here = match target.strip_prefix(Workspace::SHOWN_AT) {
            Ok(inside) => root.join(inside),
            Err(_) => link.with_file_name(target),
        };
        !target.components().any(varies)
            && here.canonicalize().is_ok_and(|real| !revealing.contains(real.as_path()))
    };
    // A link among the hidden files is the task's own. All are judged before any is removed.
    let doomed: Vec<_> = planted
        .iter()
        .filter(|(link, target)| !revealing.contains(link.as_path()) && !is_harmless(link, target))
        .collect();
    doomed.into_iter().try_for_each(|(link, _)| remove_tree(link))
}
