//! Drafts of tasks, from what users asked an agent for.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::Result;
use harness_tuner_core::Digest;
use serde::Serialize;
use serde_json::json;
use unicode_normalization::UnicodeNormalization;

use super::Output;
use crate::audit::Logged;

/// An opening such as "Hi there" says nothing of what a conversation is about.
const TELLING_WORDS: usize = 5;

/// Each conversation once, by what its user said.
#[derive(Default)]
pub(crate) struct Drafts {
    by_gist: BTreeMap<Vec<String>, Logged>,
    read: usize,
}

#[derive(Default, Serialize)]
pub(crate) struct Drafted {
    pub conversations: usize,
    pub duplicates: usize,
    pub already_in_the_file: usize,
    /// What was added to the file.
    pub tasks: usize,
    /// Those of them that have no grader.
    pub drafts: usize,
}

/// A message without its case, its spacing and the marks that end its clauses.
fn gist(message: &str) -> String {
    let words = message.split_whitespace().map(|word| word.trim_end_matches(['.', ',', '!', '?']));
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
        .to_lowercase()
        .nfc()
        .collect()
}

/// Conversations that open alike but for numbers and addresses are one kind of task.
fn group_of(gists: &[String]) -> String {
    let mut opening = Vec::new();
    for gist in gists {
        if opening.len() < TELLING_WORDS {
            let is_particular = |word: &str| word.contains(|c: char| c.is_numeric() || c == '@');
            opening.extend(gist.split(' ').filter(|word| !is_particular(word)));
        }
    }
    format!("like-{}", Digest::of(&opening).short())
}

impl Drafts {
    /// Of two that say the same, the fuller is kept, in whatever order they come.
    pub(crate) fn add(&mut self, logged: Logged) {
        self.read += 1;
        match self.by_gist.entry(logged.said.iter().map(|message| gist(message)).collect()) {
            Entry::Vacant(slot) => drop(slot.insert(logged)),
            Entry::Occupied(mut kept) => {
                let rank = |one: &Logged| (one.reply.is_some(), one.calls.len(), one.file.clone());
                if rank(&logged) > rank(kept.get()) {
                    kept.insert(logged);
                }
            }
        }
    }

    /// With a `rubric` the tasks have a grader, and are no drafts.
    pub(crate) fn write(self, rubric: &[String], output: &mut Output) -> Result<Drafted> {
        let mut drafted = Drafted { conversations: self.read, ..Drafted::default() };
        let mut sorted = self.by_gist.into_iter().peekable();
        while let Some((gists, Logged { file, said, calls, reply })) = sorted.next() {
            // A log of requests holds each conversation once for each of its turns.
            if sorted.peek().is_some_and(|(next, _)| next.starts_with(&gists)) {
                continue;
            }
            let id_after = |turns| format!("log-{}", Digest::of(&gists.get(..turns)).short());
            // It may have gone on since it was drafted.
            if (1..=gists.len()).any(|turns| output.known.contains_key(&id_after(turns))) {
                drafted.already_in_the_file += 1;
                continue;
            }
            output.add(json!({
                "id": id_after(gists.len()),
                "draft": rubric.is_empty().then_some(true),
                "prompt": said.first(),
                "follow_ups": said.get(1..),
                "rubric": rubric,
                "group": group_of(&gists),
                "logged": {"file": file, "calls": calls, "reply": reply},
            }))?;
            drafted.tasks += 1;
        }
        drafted.duplicates = drafted.conversations - drafted.tasks - drafted.already_in_the_file;
        drafted.drafts = if rubric.is_empty() { drafted.tasks } else { 0 };
        Ok(drafted)
    }
}
