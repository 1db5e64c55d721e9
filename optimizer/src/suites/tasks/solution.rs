//! A commit that solves a task: its tests are hidden files, and its changes are the reference.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use harness_tuner_core::env::remove_tree;
use harness_tuner_core::input::Invalid;
use serde::Serialize;

use super::files::{Files, Hidden, MAX_SECRET_BYTES, leaves};
use super::git::Revision;

const USUAL_TESTS: [&str; 12] = [
    "test",
    "tests",
    "__tests__",
    "spec",
    "testdata",
    "test_*",
    "tests.*",
    "*_test.*",
    "*_spec.*",
    "*.test.*",
    "*.spec.*",
    "conftest.py",
];

/// Which of a repository's paths are tests.
#[derive(Clone, Serialize)]
pub(crate) struct TestPaths {
    patterns: Vec<String>,
    #[serde(skip)]
    globs: GlobSet,
}

impl TestPaths {
    /// As in `.gitignore`: a pattern without a slash holds at any depth, and a folder stands for
    /// all that is in it. No patterns mean the usual ones.
    pub(crate) fn new(patterns: &[String]) -> Result<Self, Invalid> {
        let patterns = if patterns.is_empty() {
            USUAL_TESTS.map(String::from).into()
        } else {
            patterns.to_vec()
        };
        let bad = |error| Invalid::new("", error, "write a pattern such as `tests` or `*_test.go`");
        let mut globs = GlobSet::builder();
        for pattern in patterns.iter().map(|pattern| pattern.trim_end_matches('/')) {
            let depth = if pattern.contains('/') { "" } else { "**/" };
            let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
            for glob in [format!("{depth}{pattern}"), format!("{depth}{pattern}/**")] {
                globs.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(bad)?);
            }
        }
        Ok(Self { globs: globs.build().map_err(bad)?, patterns })
    }

    pub(crate) fn holds(&self, path: impl AsRef<Path>) -> bool {
        self.globs.is_match(path)
    }
}

#[derive(Serialize)]
pub(super) struct Solution {
    commit: Revision,
    tests: TestPaths,
    #[serde(skip)]
    start: Revision,
}

impl Solution {
    pub(super) fn new(start: &Revision, name: &str, tests: TestPaths) -> Result<Self, Invalid> {
        Ok(Self { commit: start.other(name)?, tests, start: start.clone() })
    }

    /// The first of the lines that the commit adds.
    pub(super) fn added_text(&self) -> String {
        let patch = self.commit.diff(&self.start, &["--patch", "--unified=0"]).unwrap_or_default();
        let added = patch.split_inclusive('\n').filter(|line| !line.starts_with("+++ "));
        let added = added.filter_map(|line| line.strip_prefix('+'));
        added.flat_map(str::chars).take(MAX_SECRET_BYTES as usize).collect()
    }

    /// Makes the commit's changes under `root`.
    pub(super) fn apply(&self, root: &Path) -> io::Result<()> {
        let changed = self.changed(&[])?;
        remove_files(root, |path| changed.contains(path))?;
        self.place(root, |path| changed.contains(Path::new(path))).map(drop)
    }

    /// Gives `root` the commit's tests and no others, and returns their paths. A file of the
    /// agent's own among them, such as a `conftest.py`, could pass any test. Those that the setup
    /// left in `prepared` stay.
    pub(super) fn place_tests(&self, root: &Path, prepared: &Path) -> io::Result<Vec<PathBuf>> {
        let deleted = self.changed(&["--diff-filter=D"])?;
        remove_files(root, |path| {
            self.tests.holds(path)
                && (deleted.contains(path) || prepared.join(path).symlink_metadata().is_err())
        })?;
        self.place(root, |path| self.tests.holds(path))
    }

    fn changed(&self, options: &[&str]) -> io::Result<HashSet<PathBuf>> {
        let names = self.commit.diff(&self.start, &[options, &["--name-only", "-z"]].concat())?;
        Ok(names.split_terminator('\0').map(PathBuf::from).collect())
    }

    /// Git never works in `root`, whose contents cannot be trusted.
    fn place(&self, root: &Path, wanted: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
        let scratch = tempfile::tempdir()?;
        self.commit.check_out(&scratch.path().canonicalize()?, wanted)?;
        let files = Files::from_folder(scratch.path(), &Hidden::new())?;
        files.place(root).map(|()| files.paths().cloned().collect())
    }
}

fn remove_files(root: &Path, is_doomed: impl Fn(&Path) -> bool) -> io::Result<()> {
    for (path, _) in leaves(root)? {
        if path.strip_prefix(root).is_ok_and(|path| !path.starts_with(".git") && is_doomed(path)) {
            remove_tree(&path)?;
        }
    }
    Ok(())
}
