//! Tasks from history: start at a commit's parent, ask for what its message says, and check with
//! its tests.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use futures::{StreamExt, stream};
use harness_tuner_core::env::EnvError;
use harness_tuner_core::input::Source;
use harness_tuner_core::text::clip;
use serde::Serialize;
use serde_json::{Value, json};

use super::commits::{self, Commit};
use super::{Output, groups};
use crate::report::Progress;
use crate::suites::tasks::{TaskFile, TestPaths};
use crate::suites::{Suite, Workbench, probe};

/// A shorter message, such as "fix" or "wip", asks for nothing.
const MIN_WORDS: usize = 3;
/// In a check, this stands for the commit's test files.
const CHANGED_TESTS: &str = "{tests}";

#[derive(clap::Args)]
pub(crate) struct Recipe {
    /// The repository
    #[arg(default_value = ".")]
    repo: PathBuf,
    /// The command that runs tests. {tests} stands for the test files that the commit changed.
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    check: String,
    /// A command that prepares the workspace, such as a build
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// A command by which the agent may check its work
    #[arg(long, value_name = "COMMAND")]
    public_check: Option<String>,
    /// A path that holds tests, as in .gitignore; may be repeated [default: the usual names]
    #[arg(long, value_name = "PATTERN")]
    tests: Vec<String>,
    /// The commits to look at, such as v2.0..main
    #[arg(long, value_name = "RANGE", default_value = "HEAD")]
    range: String,
    /// Look only at commits that touch this path; may be repeated
    #[arg(long, value_name = "PATH")]
    path: Vec<PathBuf>,
    /// Look at no more than the newest N
    #[arg(long, value_name = "N", default_value_t = 500)]
    max_commits: usize,
    /// Skip a commit that changes more lines than this, apart from tests
    #[arg(long, value_name = "N", default_value_t = 1000)]
    max_lines: usize,
    /// How many commits to check at once [default: the cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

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
    let commits = commits::read(&recipe.repo, &recipe.range, &recipe.path, recipe.max_commits)
        .map_err(|error| {
            refuse(error.to_string(), "name a git repository, and commits that it has")
        })?;
    let repo = relative(&output.folder, &recipe.repo.canonicalize()?);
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
    let (file, mut kept_groups) = (output.path.clone(), Vec::new());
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
            kept_groups.push(group);
        }
    }
    progress.finish();
    harvest.tasks = kept_groups.len();
    harvest.groups = std::collections::HashSet::<_>::from_iter(kept_groups).len();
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

impl Recipe {
    /// What rules a commit out before anything is run.
    fn screen(&self, commit: &Commit, tests: &TestPaths) -> Option<Reason> {
        let (of_tests, others): (Vec<_>, Vec<_>) =
            commit.changes.iter().partition(|change| tests.holds(&change.path));
        let objections = [
            (Reason::NoParent, commit.parent.is_none()),
            (Reason::ChangesNoTest, of_tests.iter().all(|change| change.is_deleted)),
            (Reason::ChangesOnlyTests, others.is_empty()),
            (Reason::MessageTooShort, is_too_short(&commit.request())),
            (
                Reason::TooLarge,
                others.iter().map(|change| change.lines).sum::<usize>() > self.max_lines,
            ),
        ];
        objections.into_iter().find_map(|(reason, holds)| holds.then_some(reason))
    }

    fn task(&self, commit: &Commit, tests: &TestPaths, repo: &Path, group: &str) -> Result<Value> {
        Ok(json!({
            "id": commit.id(),
            "prompt": commit.request(),
            "repo": repo.to_string_lossy(),
            "revision": commit.parent,
            "solution": commit.hash,
            "tests": self.tests,
            "setup": self.setup,
            "public_check": self.public_check,
            "check": self.check.replace(CHANGED_TESTS, &runnable_tests(commit, tests)?),
            "group": group,
            "date": jiff::Timestamp::from_second(commit.time)?.to_string(),
        }))
    }
}

/// Some scripts put no spaces between words, and take three bytes for a character.
fn is_too_short(request: &str) -> bool {
    request.split_whitespace().count() < MIN_WORDS && (request.is_ascii() || request.len() < 18)
}

/// The changed test files as words of a command. Fixtures and helpers lie among tests, and a test
/// runner refuses them, so those named like tests are taken if there are any.
fn runnable_tests(commit: &Commit, tests: &TestPaths) -> Result<String> {
    let changed =
        commit.changes.iter().filter(|change| !change.is_deleted && tests.holds(&change.path));
    let (named, others): (Vec<_>, Vec<_>) = changed.map(|change| &change.path).partition(|path| {
        let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
        name != "conftest.py" && (name.contains("test") || name.contains("spec"))
    });
    let paths = if named.is_empty() { others } else { named };
    let as_path =
        |path: &&String| format!("{}{path}", if path.starts_with('-') { "./" } else { "" });
    Ok(shlex::try_join(Vec::from_iter(paths.iter().map(as_path)).iter().map(String::as_str))?)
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
