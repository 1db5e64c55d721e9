//! The files of one commit, without the history before or after it.

use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use harness_tuner_core::env::remove_tree;
use harness_tuner_core::input::Invalid;
use serde::Serialize;

use super::files::{Hidden, hidden_under};

/// Makes the workspace a new repository with one commit, the same in every run.
pub(super) const FIRST_COMMIT: &str = "git -c init.defaultBranch=main init -q &&
    git config user.name agent && git config user.email agent@localhost && git add -Af &&
    export GIT_AUTHOR_DATE=2020-01-01T00:00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00:00Z &&
    git -c gc.auto=0 -c maintenance.auto=false commit -q --allow-empty -m Start";

#[derive(Clone, Serialize)]
pub(super) struct Revision {
    commit: String,
    #[serde(skip)]
    pub git_folder: PathBuf,
    /// Hidden paths, such as the task file, that the commit may hold.
    #[serde(skip)]
    left_out: Vec<PathBuf>,
}

impl Revision {
    pub(super) fn resolve(repo: &Path, name: &str, hidden: &Hidden) -> Result<Self, Invalid> {
        let parse =
            |arguments: &[&str]| output(git().arg("-C").arg(repo).arg("rev-parse").args(arguments));
        let git_folder = parse(&["--path-format=absolute", "--git-common-dir"])
            .map_err(|error| Invalid::new("repo", error, "name the folder of a git repository"))?;
        let commit = commit_named(repo, name).map_err(|invalid| invalid.under("revision"))?;
        let top = top_of(repo);
        let left_out = hidden_under(hidden, &top).map(Path::to_owned).collect();
        Ok(Self { commit, git_folder: git_folder.into(), left_out })
    }

    /// Another commit of the same repository.
    pub(super) fn other(&self, name: &str) -> Result<Self, Invalid> {
        Ok(Self { commit: commit_named(&self.git_folder, name)?, ..self.clone() })
    }

    /// What `git diff-tree` says of the way from `earlier` to this commit.
    pub(super) fn diff(&self, earlier: &Self, options: &[&str]) -> io::Result<String> {
        diff(&self.git_folder, &earlier.commit, &self.commit, options)
    }

    /// Writes the commit's wanted files into the empty folder `root`, and changes nothing in the
    /// repository.
    pub(super) fn check_out(&self, root: &Path, wanted: impl Fn(&str) -> bool) -> io::Result<()> {
        let scratch = tempfile::tempdir()?;
        let git = || {
            let mut git = git();
            git.env("GIT_INDEX_FILE", scratch.path().join("index")).current_dir(root);
            git.arg("--git-dir").arg(&self.git_folder).args(["--work-tree", "."]);
            for setting in ["sparseCheckout", "splitIndex", "fsmonitor"] {
                git.args(["-c", &format!("core.{setting}=false")]);
            }
            git
        };
        output(git().args(["read-tree", "--no-recurse-submodules", &self.commit]))?;
        let mut list = tempfile::tempfile()?;
        for path in bytes(git().args(["ls-files", "-z"]))?.split_inclusive(|byte| *byte == 0) {
            if wanted(String::from_utf8_lossy(path).trim_end_matches('\0')) {
                list.write_all(path)?;
            }
        }
        list.rewind()?;
        output(git().args(["checkout-index", "-z", "--stdin"]).stdin(list))?;
        for path in self.left_out.iter().map(|path| root.join(path)) {
            // In the commit, a folder on the way may be a link to anywhere.
            if path.canonicalize().is_ok_and(|real| real == path) {
                remove_tree(&path)?;
            }
        }
        Ok(())
    }
}

/// The top of the work tree that `folder` is in. A bare repository stands for itself.
pub(crate) fn top_of(folder: &Path) -> PathBuf {
    let top = output(git().arg("-C").arg(folder).args(["rev-parse", "--show-toplevel"]));
    top.map_or_else(|_| folder.to_owned(), PathBuf::from)
}

fn commit_named(repo: &Path, name: &str) -> Result<String, Invalid> {
    let parse = ["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")];
    output(git().arg("-C").arg(repo).args(parse)).map_err(|_| {
        let problem = format!("{} has no commit `{name}`", repo.display());
        Invalid::new("", problem, "name a commit, a tag or a branch that it has")
    })
}

pub(crate) fn diff(repo: &Path, from: &str, to: &str, options: &[&str]) -> io::Result<String> {
    let diff = ["diff-tree", "-r", "--no-renames"];
    output(git().arg("-C").arg(repo).args(diff).args(options).args([from, to]))
}

/// Git, without the variables by which a hook that started us would point it elsewhere.
pub(crate) fn git() -> Command {
    let mut git = Command::new("git");
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    git
}

pub(crate) fn output(git: &mut Command) -> io::Result<String> {
    bytes(git).map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned())
}

fn bytes(git: &mut Command) -> io::Result<Vec<u8>> {
    let done =
        git.output().map_err(|error| io::Error::other(format!("cannot run git: {error}")))?;
    match done.status.success() {
        true => Ok(done.stdout),
        false => Err(io::Error::other(String::from_utf8_lossy(&done.stderr).trim())),
    }
}
