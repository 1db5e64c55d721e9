//! What users asked for in the logs, apart from what their clients added.

use std::path::{Path, PathBuf};

use harness_tuner_core::gateway::{Entry, is_client_context};
use harness_tuner_core::text::clip;

use super::files::{self, Piece, Roots, Unread};
use super::log::{Format, Log};
use super::read::{Sink, Text};

/// How clients begin the notes that they write in the user's name.
const CLIENT_NOTES: [&str; 8] = [
    "<command-",
    "<local-command-",
    "<bash-",
    "<turn_aborted>",
    "<task-notification>",
    "[Request interrupted",
    "Caveat: The messages below",
    "This session is being continued",
];
/// What mini-swe-agent's templates put before and after a task.
const TASK_FRAMES: [(&str, &str); 2] = [
    ("Consider the following PR description:", "</pr_description>"),
    ("Please solve this issue:", "You can execute bash commands"),
];
const SHOWN_CALLS: usize = 10;
const SHOWN_CHARS: usize = 200;

/// One conversation, as far as a task can be made of it.
pub struct Logged {
    pub file: String,
    /// The user's request, and what they said after each final reply.
    pub said: Vec<String>,
    /// The first of the agent's tool calls, and its last reply.
    pub calls: Vec<String>,
    pub reply: Option<String>,
}

struct Reader<'a, F> {
    file: &'a Path,
    take: F,
}

/// Gives `take` each conversation in the logs under `paths`, and returns what could not be read.
pub fn conversations(paths: &[PathBuf], mut take: impl FnMut(Logged)) -> Vec<Unread> {
    let mut buffer = Vec::new();
    let mut read = |(path, bytes): (PathBuf, u64)| {
        if files::is_database(&path) {
            return vec![Unread::new(&path, "its tasks are those of a study already")];
        }
        let mut reader = Reader { file: &path, take: &mut take };
        match Piece::split(path.clone(), bytes) {
            Ok(pieces) => pieces
                .iter()
                .filter_map(|piece| piece.read(&mut buffer, &mut reader).err())
                .collect(),
            Err(unread) => vec![unread],
        }
    };
    Roots::new(paths)
        .files()
        .flat_map(|file| file.map_or_else(|unread| vec![unread], &mut read))
        .collect()
}

impl<F: FnMut(Logged)> Sink for Reader<'_, F> {
    fn log(&mut self, log: &Log) {
        let Some(request) = spoken(&log.task).filter(|_| !log.is_delegated) else { return };
        let said = if log.format == Format::MiniSweAgent {
            // It has no user after the first message, and complains of malformed replies as one.
            vec![unframed(&request).into()]
        } else {
            let ended = log.turns.iter().filter(|turn| turn.asked.is_empty() && !turn.was_acted_on);
            let follow_ups = ended.filter_map(|turn| {
                // Claude Code gives its summary as the user's next message.
                let summaries = usize::from(turn.compacted && log.format == Format::ClaudeCode);
                spoken(turn.follow_ups.get(summaries..)?)
            });
            [request].into_iter().chain(follow_ups).collect()
        };
        let transcript = log.transcript();
        let calls = transcript.steps().take(SHOWN_CALLS).map(|step| step.action.to_string());
        (self.take)(Logged {
            file: self.file.display().to_string(),
            said,
            calls: calls.map(|call| call.chars().take(SHOWN_CHARS).collect()).collect(),
            reply: transcript.final_reply().map(|reply| clip(reply, 10 * SHOWN_CHARS).into()),
        });
    }

    /// The gateway's log holds no prompt.
    fn entry(&mut self, _: &Entry) {}
}

/// The user's own words among these messages.
fn spoken(messages: &[Text]) -> Option<String> {
    let is_own = |text: &String| {
        !text.is_empty()
            && !is_client_context(text)
            && !CLIENT_NOTES.iter().any(|start| text.starts_with(start))
    };
    let own: Vec<_> =
        messages.iter().map(|text| text.decode().trim().to_owned()).filter(is_own).collect();
    (!own.is_empty()).then(|| own.join("\n"))
}

fn unframed(request: &str) -> &str {
    let inside =
        |(before, after)| Some(request.split_once::<&str>(before)?.1.rsplit_once::<&str>(after)?.0);
    TASK_FRAMES.into_iter().find_map(inside).unwrap_or(request).trim()
}
