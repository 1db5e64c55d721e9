//! A repository's commits, with their messages and the files that they change.

use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::suites::tasks::git::{diff, git, output};

/// Trailers that say who took part, and nothing of the work.
const CREDITS: [&str; 4] = ["-by", "cc", "change-id", "reviewed-on"];

#[derive(Default)]
pub(super) struct Commit {
    pub hash: String,
    /// `None` for the first commit, and at the end of a shallow clone.
    pub parent: Option<String>,
    /// When it was committed, in seconds since 1970.
    pub time: i64,
    pub message: String,
    pub changes: Vec<Change>,
}

pub(super) struct Change {
    pub path: String,
    /// Lines added and removed.
    pub lines: usize,
    pub is_deleted: bool,
}

impl Commit {
    pub(super) fn id(&self) -> &str {
        self.hash.get(..12).unwrap_or(&self.hash)
    }

    pub(super) fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// The message, as a request.
    pub(super) fn request(&self) -> String {
        let is_credit = |line: &str| {
            let key = line.split_once(": ").map_or("", |(key, _)| key).to_lowercase();
            !key.contains(' ') && CREDITS.iter().any(|end| key.ends_with(end))
                || line.starts_with("(cherry picked from commit ")
        };
        let lines = self.message.lines().enumerate();
        let kept = lines.filter(|(number, line)| *number == 0 || !is_credit(line));
        kept.map(|(_, line)| line).collect::<Vec<_>>().join("\n").trim().into()
    }
}

/// The newest `most` commits of `range` that touch `paths`, newest first and without merges.
pub(super) fn read(
    repo: &Path,
    range: &str,
    paths: &[PathBuf],
    most: usize,
) -> io::Result<Vec<Commit>> {
    let listed = output(
        git()
            .arg("-C")
            .arg(repo)
            .args(["rev-list", "--no-merges", "--no-commit-header", "--encoding=UTF-8"])
            .args(["--format=%H %ct %P%n%B%x00", &format!("--max-count={most}")])
            .args(["--end-of-options", range, "--"])
            .args(paths),
    )?;
    let entries: Vec<_> = listed.split_terminator('\0').map(str::trim_start).collect();
    entries.into_par_iter().map(|entry| commit(repo, entry)).collect()
}

fn commit(repo: &Path, entry: &str) -> io::Result<Commit> {
    let (header, message) = entry.split_once('\n').unwrap_or((entry, ""));
    let mut fields = header.split_whitespace();
    let hash = fields.next().unwrap_or_default().to_owned();
    let time = fields.next().and_then(|time| time.parse().ok()).unwrap_or_default();
    let parent = fields.next().map(String::from);
    let changes = parent.as_ref().map(|parent| changes(repo, parent, &hash)).transpose()?;
    Ok(Commit { hash, parent, time, message: message.into(), changes: changes.unwrap_or_default() })
}

/// Git lists a status and a path for each file, and then a line of counts for each.
fn changes(repo: &Path, parent: &str, hash: &str) -> io::Result<Vec<Change>> {
    let listed = diff(repo, parent, hash, &["--raw", "--numstat", "-z"])?;
    let fields: Vec<_> = listed.split_terminator('\0').collect();
    let (files, counts) = fields.split_at(fields.len() / 3 * 2);
    let change = |([status, path], counts): (&[&str; 2], &&str)| Change {
        path: path.to_string(),
        lines: counts.split('\t').take(2).filter_map(|count| count.parse::<usize>().ok()).sum(),
        is_deleted: status.ends_with('D'),
    };
    Ok(files.as_chunks().0.iter().zip(counts).map(change).collect())
}
