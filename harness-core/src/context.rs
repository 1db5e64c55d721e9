//! Context policies: what the model reads of the earlier turns.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::text::{clip, join};
use crate::{Action, Context, Step, Transcript, Turn};

/// What the model reads in place of a masked result.
pub const MASKED: &str = "[old result omitted]";
const OVERWRITTEN: &str = "[omitted: written again later]";

/// One turn as the model will read it.
pub(crate) struct TurnView<'a> {
    pub(crate) turn: &'a Turn,
    pub(crate) drop_reasoning: bool,
    /// Shorter arguments for each intent whose file was written again.
    pub(crate) shortened: Vec<Option<Action>>,
    /// The result of each intent. The reused steps are folded into the last.
    pub(crate) results: Vec<Cow<'a, str>>,
}

pub(crate) struct View<'a> {
    /// How many turns are left out at the start.
    pub(crate) skipped: usize,
    pub(crate) turns: Vec<TurnView<'a>>,
}

/// Which of a transcript's turns are hidden, each counted from the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    /// The turns that are left out.
    pub skipped: usize,
    /// The turns whose results are masked.
    pub masked: usize,
}

fn is_signed(transcript: &Transcript) -> bool {
    transcript.turns.iter().any(|turn| turn.reply.signed)
}

impl Context {
    /// The window after `count` turns, of which a summary covers `summarised`.
    pub fn window(&self, count: usize, summarised: usize) -> Window {
        let step = self.mask_step.unwrap_or(4).max(1);
        Window {
            skipped: self.keep_last.map_or(0, |keep| count.saturating_sub(keep)).max(summarised),
            masked: self.mask_after.map_or(0, |after| count.saturating_sub(after) / step * step),
        }
    }

    pub(crate) fn view<'a>(&self, transcript: &'a Transcript) -> View<'a> {
        // Signed reasoning binds all that was sent before it, so the policy stays where it then was.
        let first_signed = transcript.turns.iter().position(|turn| turn.reply.signed);
        let count = first_signed.unwrap_or(transcript.turns.len());
        let summarised = transcript.summary.as_ref().map_or(0, |summary| summary.turns);
        let Window { skipped, masked } = self.window(count, summarised);

        let mut written = HashSet::new();
        let newest_first = transcript.turns.iter().enumerate().skip(skipped).rev();
        let mut turns: Vec<_> = newest_first
            .map(|(position, turn)| TurnView {
                turn,
                drop_reasoning: self.drop_reasoning && position + 1 < count,
                shortened: if self.keep_last_write && position < count {
                    shorten_writes(turn, &mut written)
                } else {
                    Vec::new()
                },
                results: self.results(turn, position < masked),
            })
            .collect();
        turns.reverse();
        View { skipped, turns }
    }

    /// How many turns a new summary should cover, if one is due.
    pub(crate) fn summary_due(&self, transcript: &Transcript) -> Option<usize> {
        let summarised = transcript.summary.as_ref().map_or(0, |summary| summary.turns);
        self.summary_end(transcript.turns.len(), summarised).filter(|_| !is_signed(transcript))
    }

    /// The same from the numbers of turns alone, where no reasoning is signed.
    pub fn summary_end(&self, count: usize, summarised: usize) -> Option<usize> {
        let after = self.summarize_after?;
        (count - summarised > after).then(|| count - after.div_ceil(2))
    }

    fn clipped<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        match self.clip_chars.map(|max| clip(&text, max)) {
            Some(Cow::Owned(shorter)) => shorter.into(),
            _ => text,
        }
    }

    pub(crate) fn results<'a>(&self, turn: &'a Turn, masked: bool) -> Vec<Cow<'a, str>> {
        let show = |step: &'a Step| self.clipped(step.result.shown());
        let mut results: Vec<_> = turn.steps.iter().take(turn.intents.len()).map(show).collect();
        let reused = turn
            .reused_steps()
            .iter()
            .flat_map(|step| [format!("[then ran: {}]", step.action).into(), show(step)]);
        let finished =
            turn.finish.iter().map(|finish| format!("[then replied: {}]", finish.reply).into());
        let state = turn.observation().map(|seen| self.clipped(Cow::from(&seen.text)));
        let mut folded = reused.chain(finished).chain(state).peekable();
        if let Some(last) = results.last_mut().filter(|_| folded.peek().is_some()) {
            *last = join([std::mem::take(last)].into_iter().chain(folded), "\n").into();
        }
        if masked {
            results
                .iter_mut()
                .filter(|text| text.len() > MASKED.len())
                .for_each(|text| *text = MASKED.into());
        }
        results
    }
}

/// `written` holds the files that later turns wrote, and gains this turn's.
fn shorten_writes(turn: &Turn, written: &mut HashSet<String>) -> Vec<Option<Action>> {
    let mut shortened = vec![None; turn.intents.len()];
    for (position, step) in turn.steps.iter().enumerate().rev() {
        let Some((path, args)) = file_write(&step.action) else { continue };
        if let Some(slot) = shortened.get_mut(position).filter(|_| written.contains(&path)) {
            *slot = Some(Action { tool: step.action.tool.clone(), args });
        }
        if step.result.succeeded() {
            written.insert(path);
        }
    }
    shortened
}

#[expect(clippy::unwrap_used, reason = "a literal pattern")]
static HEREDOC: LazyLock<Regex> = LazyLock::new(|| {
    let (file, marker) = (r">\s*([^\s>]\S*)", r#"<<-?\s*['"]?(\w+)['"]?"#);
    Regex::new(&format!(r"(?m)^cat\s*(?:{file}\s*{marker}|{marker}\s*{file}).*\n")).unwrap()
});

/// The file that an action writes whole, and its arguments without the content.
fn file_write(action: &Action) -> Option<(String, Map<String, Value>)> {
    let (path, key, short) = match action.text("path").or(action.text("file_path")) {
        Some(path) => (path, "content", Cow::from(OVERWRITTEN)),
        None => {
            let command = action.command()?;
            let found = HEREDOC.captures(command)?;
            let (path, marker) =
                found.get(1).zip(found.get(2)).or(found.get(4).zip(found.get(3)))?;
            let (opening, body) = command.split_at(found.get(0)?.end());
            let end = format!("{body}\n").find(&format!("\n{}\n", marker.as_str()))?;
            let closing = &body[end..];
            let key = if action.args.contains_key("command") { "command" } else { "cmd" };
            (path.as_str(), key, format!("{opening}{OVERWRITTEN}{closing}").into())
        }
    };
    let mut args = action.args.clone();
    *args.get_mut(key)? = short.into();
    Some((path.into(), args))
}

/// The file that an action writes whole, if it is one of the usual ways to do that.
pub fn written_file(action: &Action) -> Option<String> {
    file_write(action).map(|(path, _)| path)
}
