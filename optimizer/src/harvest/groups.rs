//! Which commits are related. One starts from the other's solution, or repeats it, so the two
//! must not fall on both sides of a split.

use std::collections::HashMap;
use std::sync::LazyLock;

use harness_tuner_core::text::words;
use regex::Regex;

use super::commits::Commit;
use crate::suites::tasks::TestPaths;

/// Changes to one test file are one piece of work for this long after the first.
const SPELL_SECONDS: i64 = 7 * 24 * 3600;
const HASH_CHARS: usize = 7;

/// An issue, a ticket or a commit that a message names.
#[expect(clippy::unwrap_used, reason = "a literal pattern")]
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(#\d+|\b[A-Z]{2,}-\d{2,})\b|\b([0-9a-f]{7})[0-9a-f]*\b").unwrap()
});

/// For each commit, the position of the oldest in its group. The newest commit comes first.
pub(super) fn oldest_related(commits: &[Commit], tests: &TestPaths) -> Vec<usize> {
    let mut older = Vec::from_iter(0..commits.len());
    let (mut first_with, mut spells) = (HashMap::new(), HashMap::new());
    for (position, commit) in commits.iter().enumerate().rev() {
        for key in keys(commit) {
            join(&mut older, position, *first_with.entry(key).or_insert(position));
        }
        for change in commit.changes.iter().filter(|change| tests.holds(&change.path)) {
            let first = spells.entry(&change.path).or_insert(position);
            if commit.time - commits[*first].time > SPELL_SECONDS {
                *first = position;
            }
            join(&mut older, position, *first);
        }
    }
    (0..commits.len()).map(|position| oldest(&mut older, position)).collect()
}

/// What a commit has in common with its fix-ups, reverts and cherry-picks.
fn keys(commit: &Commit) -> impl Iterator<Item = String> {
    let mentions =
        MENTION.captures_iter(&commit.message).map(|found| found.extract::<1>().1[0].into());
    let is_prefix =
        |word: &String| ["fixup", "squash", "revert", "reapply"].contains(&word.as_str());
    let subject = words(commit.subject()).skip_while(is_prefix).collect::<Vec<_>>().join(" ");
    mentions.chain([commit.hash.chars().take(HASH_CHARS).collect(), subject])
}

fn oldest(older: &mut [usize], mut position: usize) -> usize {
    while older[position] != position {
        older[position] = older[older[position]];
        position = older[position];
    }
    position
}

fn join(older: &mut [usize], one: usize, other: usize) {
    let [one, other] = [one, other].map(|position| oldest(older, position));
    older[one.min(other)] = one.max(other);
}
