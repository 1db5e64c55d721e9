//! One conversation, as every reader gives it. Its texts stay in the file's bytes, undecoded: most
//! of an audit needs only their sizes.

use harness_tuner_core::model::Reply;
use harness_tuner_core::{
    Action, Finish, Intent, Opening, Step, ToolResult, Transcript, Turn, Usage,
};
use serde::Serialize;
use serde_json::{Map, Value};

use super::read::{Text, read_result};

/// No client wraps an empty output in more bytes than this.
const MAX_SILENT_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Format {
    MiniSweAgent,
    Codex,
    ClaudeCode,
    Atif,
    #[default]
    Messages,
    Gateway,
}

/// What a log says that one model call cost.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bill {
    pub(super) usage: Option<Usage>,
    pub(super) usd: Option<f64>,
    /// Set by the clients that copy a call into the log of a resumed or forked session.
    pub(super) id: Option<u64>,
}

#[derive(Default)]
pub(super) struct Log<'a> {
    pub(super) format: Format,
    pub(super) system_bytes: usize,
    /// The name and the size of each tool that was offered, where the log has them.
    pub(super) tools: Vec<(String, usize)>,
    /// What the user said before the first reply.
    pub(super) task: Vec<Text<'a>>,
    pub(super) turns: Vec<Exchange<'a>>,
    /// Calls that left no turn, such as a summary or a malformed reply.
    pub(super) asides: Vec<Bill>,
    /// What the whole run cost, where the log says so.
    pub(super) usd: Option<f64>,
    /// It is a later request of a conversation that another record began.
    pub(super) continues: bool,
    /// Its task came from another agent, and not from a user.
    pub(super) is_delegated: bool,
}

/// One reply, and all that followed before the next.
#[derive(Default)]
pub(super) struct Exchange<'a> {
    /// `None` if no call was made for it here: it was reused, or copied from another log.
    pub(super) bill: Option<Bill>,
    pub(super) said: Vec<Text<'a>>,
    /// Reasoning that the client sends back.
    pub(super) reasoning_bytes: usize,
    pub(super) signed: bool,
    pub(super) asked: Vec<Asked<'a>>,
    pub(super) follow_ups: Vec<Text<'a>>,
    /// The client answered the reply with a result, though it made no tool call.
    pub(super) was_acted_on: bool,
    /// The client replaced the history with a summary after this turn.
    pub(super) compacted: bool,
}

/// A tool call.
pub(super) struct Asked<'a> {
    pub(super) id: Text<'a>,
    pub(super) tool: Text<'a>,
    pub(super) arguments: Arguments<'a>,
    pub(super) result: Option<Returned<'a>>,
}

pub(super) enum Arguments<'a> {
    /// An object, or text that may hold one.
    Json(Text<'a>),
    /// A command, cut out of the reply's text.
    Fenced(Text<'a>),
}

#[derive(Default)]
pub(super) struct Returned<'a> {
    pub(super) text: Text<'a>,
    /// What the log states apart from the text.
    pub(super) ok: Option<bool>,
    pub(super) exit_code: Option<i64>,
}

impl Asked<'_> {
    pub(super) fn result_text(&self) -> Text<'_> {
        self.result.as_ref().map(|result| result.text).unwrap_or_default()
    }

    pub(super) fn is_silent_success(&self) -> bool {
        let short = self.result.as_ref().filter(|result| result.text.bytes() <= MAX_SILENT_BYTES);
        short
            .map(|result| read_result(self.tool.escaped(), result))
            .is_some_and(|result| result.exit_code == Some(0) && result.output.trim().is_empty())
    }

    fn step(&self) -> Step {
        let only = |name: &str, text: String| Map::from_iter([(name.into(), Value::from(text))]);
        let args = match &self.arguments {
            Arguments::Fenced(command) => only("command", command.decode().trim().into()),
            Arguments::Json(json) => {
                let text = json.decode();
                serde_json::from_str(&text).unwrap_or_else(|_| only("input", text))
            }
        };
        let result = self.result.as_ref().map(|result| read_result(self.tool.escaped(), result));
        Step {
            action: Action { tool: self.tool.decode(), args },
            result: ToolResult { verbatim: None, ..result.unwrap_or_default() },
            ..Step::default()
        }
    }
}

impl<'a> Log<'a> {
    /// Starts a turn.
    pub(super) fn reply(&mut self, bill: Option<Bill>) -> &mut Exchange<'a> {
        self.turns.push_mut(Exchange { bill, ..Exchange::default() })
    }

    pub(super) fn user(&mut self, text: Text<'a>) {
        self.turns.last_mut().map_or(&mut self.task, |turn| &mut turn.follow_ups).push(text);
    }

    /// Gives a result to the latest turn's call of that id, or else to its first that has none.
    /// A result that answers no call is one more thing that the model was told.
    pub(super) fn result(&mut self, id: Text<'a>, result: Returned<'a>) {
        let calls = self.turns.last_mut().into_iter().flat_map(|turn| &mut turn.asked);
        let mut waiting = calls.filter(|asked| asked.result.is_none());
        let first = waiting.next();
        let named = match &first {
            Some(first) if first.id != id => waiting.find(|asked| asked.id == id),
            _ => None,
        };
        match named.or(first) {
            Some(asked) => asked.result = Some(result),
            None => {
                self.turns.last_mut().into_iter().for_each(|turn| turn.was_acted_on = true);
                self.user(result.text);
            }
        }
    }

    pub(super) fn compact(&mut self) {
        self.turns.last_mut().into_iter().for_each(|turn| turn.compacted = true);
    }

    pub(super) fn transcript(&self) -> Transcript {
        let joined = |texts: &[Text]| texts.iter().map(Text::decode).collect::<Vec<_>>().join("\n");
        let turn = |exchange: &Exchange| {
            let steps: Vec<_> = exchange.asked.iter().map(Asked::step).collect();
            let intent = |step: &Step| Intent { action: step.action.clone(), fault: None };
            let text = joined(&exchange.said);
            Turn {
                finish: steps.is_empty().then(|| Finish { reply: text.clone(), certificate: None }),
                reply: Reply { text, signed: exchange.signed, ..Reply::default() },
                intents: steps.iter().map(intent).collect(),
                steps,
                follow_up: Some(joined(&exchange.follow_ups)).filter(|text| !text.is_empty()),
                ..Turn::default()
            }
        };
        Transcript {
            opening: Opening { task: joined(&self.task), ..Opening::default() },
            turns: self.turns.iter().map(turn).collect(),
            summary: None,
        }
    }
}
