//! The options of `tasks from-git`, and the task that they make of one commit.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::commits::Commit;
use super::from_git::Reason;
use crate::suites::tasks::TestPaths;

/// A shorter message, such as "fix" or "wip", asks for nothing.
const MIN_WORDS: usize = 3;
/// In a check, this stands for the commit's test files.
const CHANGED_TESTS: &str = "{tests}";

#[derive(clap::Args)]
pub(crate) struct Recipe {
    /// The repository, or a folder in it
    #[arg(default_value = ".")]
    pub(super) repo: PathBuf,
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
    pub(super) tests: Vec<String>,
    /// The commits to look at, such as v2.0..main
    #[arg(long, value_name = "RANGE", default_value = "HEAD")]
    pub(super) range: String,
    /// Look only at commits that touch this path, from the top of the repository; may be repeated
    #[arg(long, value_name = "PATH")]
    pub(super) path: Vec<PathBuf>,
    /// Look at no more than the newest N
    #[arg(long, value_name = "N", default_value_t = 500)]
    pub(super) max_commits: usize,
    /// Skip a commit that changes more lines than this, apart from tests
    #[arg(long, value_name = "N", default_value_t = 1000)]
    max_lines: usize,
    /// How many commits to check at once [default: the cores]
    #[arg(long, short, value_name = "N")]
    pub(super) jobs: Option<NonZeroUsize>,
}

impl Recipe {
    /// What rules a commit out before anything is run.
    pub(super) fn screen(&self, commit: &Commit, tests: &TestPaths) -> Option<Reason> {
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

    pub(super) fn task(
        &self,
        commit: &Commit,
        tests: &TestPaths,
        repo: &Path,
        group: &str,
    ) -> Result<Value> {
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
