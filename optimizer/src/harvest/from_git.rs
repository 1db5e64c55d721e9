//! Tasks from history: start at a commit's parent, ask for what its message says, and check with
//! its tests.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use futures::{StreamExt, stream};
use harness_tuner_core::env::EnvError;
use harness_tuner_core::input::Source;
use harness_tuner_core::text::clip;
use serde::Serialize;

use super::commits::{self, Commit};
use super::{Output, Recipe, groups};
use crate::console::Progress;
use crate::suites::tasks::git::top_of;
use crate::suites::tasks::{TaskFile, TestPaths};
use crate::suites::{Suite, Workbench, probe};

/// Why a commit made no new task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reason {
    AlreadyInTheFile,
    NoParent,
    ChangesNoTest,
    ChangesOnlyTests,
    MessageTooShort,
    TooLarge,
    SetupFails,
    PassesBefore,
    FailsAfter,
    Flaky,
}

/// A commit whose check was run, and did not hold.
#[derive(Serialize)]
pub(crate) struct Rejected {
    pub commit: String,
    pub reason: Reason,
    pub output: String,
}

#[derive(Default, Serialize)]
pub(crate) struct Yield {
    pub commits: usize,
    pub tasks: usize,
    pub groups: usize,
    pub left_out: BTreeMap<Reason, usize>,
    pub rejected: Vec<Rejected>,
}

/// Each task is written as soon as it is kept, so an interrupted harvest loses none.
pub(crate) async fn from_git(
    recipe: &Recipe,
    bench: &Workbench,
    output: &mut Output,
) -> Result<Yield> {
    let refuse =
        |problem: String, fix: &str| Source::new(&recipe.repo, "").error(None, problem, fix);
    let tests = TestPaths::new(&recipe.tests).map_err(|fault| refuse(fault.problem, &fault.fix))?;
    let top = top_of(&recipe.repo);
    let commits =
        commits::read(&top, &recipe.range, &recipe.path, recipe.max_commits).map_err(|error| {
            refuse(error.to_string(), "name a git repository, and commits that it has")
        })?;
    let repo = relative(&output.folder, &top.canonicalize()?);
    let mut harvest = Yield { commits: commits.len(), ..Yield::default() };
    let mut candidates = Vec::new();
    for (commit, group) in commits.iter().zip(group_names(&commits, &tests, output)) {
        let known = output.known.contains_key(commit.id()).then_some(Reason::AlreadyInTheFile);
        match known.or_else(|| recipe.screen(commit, &tests)) {
            Some(reason) => *harvest.left_out.entry(reason).or_default() += 1,
            None => candidates.push((commit, recipe.task(commit, &tests, &repo, &group)?, group)),
        }
    }

    let progress = Progress::new(candidates.len());
    progress.stage("Checks");
    let (file, mut kept_groups) = (output.path.clone(), HashSet::new());
    let jobs = recipe.jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let vetting = stream::iter(candidates).map(async |candidate| {
        let suite = TaskFile::of_one(&candidate.1, &file, bench.clone())?;
        suite.prepare().await?;
        let setup_fails = |EnvError(output)| Some((Reason::SetupFails, output));
        anyhow::Ok((candidate, vet(&suite).await.unwrap_or_else(setup_fails)))
    });
    let mut vetted = vetting.buffered(jobs);
    while let Some(((commit, task, group), objection)) = vetted.next().await.transpose()? {
        let verdict = objection.as_ref().map_or("kept".into(), |(reason, _)| reason.to_string());
        progress.skip(1);
        progress.say(&format!("{} {verdict}: {}", commit.id(), commit.subject()));
        if let Some((reason, output)) = objection {
            *harvest.left_out.entry(reason).or_default() += 1;
            let output = clip(&output, 2000).into();
            harvest.rejected.push(Rejected { commit: commit.id().into(), reason, output });
        } else {
            output.add(task)?;
            harvest.tasks += 1;
            kept_groups.insert(group);
        }
    }
    progress.finish();
    harvest.groups = kept_groups.len();
    Ok(harvest)
}

/// Objects unless the check fails before the commit and passes after it, twice.
async fn vet(suite: &TaskFile) -> Result<Option<(Reason, String)>, EnvError> {
    let task = &suite.tasks()[0];
    for (if_passing, if_failing) in
        [(Reason::PassesBefore, Reason::FailsAfter), (Reason::Flaky, Reason::Flaky)]
    {
        let before = probe::untouched(suite, task).await?;
        if before.is_solved() {
            return Ok(Some((if_passing, before.feedback)));
        }
        if let Some(after) = probe::reference(suite, task).await?.filter(|after| !after.is_solved())
        {
            return Ok(Some((if_failing, after.feedback)));
        }
    }
    Ok(None)
}

/// A group keeps the name that it has in the file, and else takes its oldest commit's.
fn group_names(commits: &[Commit], tests: &TestPaths, output: &Output) -> Vec<String> {
    let oldest = groups::oldest_related(commits, tests);
    let in_file = |(commit, oldest): (&Commit, &usize)| {
        Some((*oldest, output.known.get(commit.id())?.as_deref()?))
    };
    let named: HashMap<_, _> = commits.iter().zip(&oldest).filter_map(in_file).collect();
    oldest.iter().map(|at| named.get(at).copied().unwrap_or(commits[*at].id()).into()).collect()
}

/// The way from one real folder to another.
fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
    let up = from.iter().skip(shared).map(|_| "..".as_ref());
    let way: PathBuf = up.chain(to.iter().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&crate::name_of(self).replace('_', " "))
    }
}
