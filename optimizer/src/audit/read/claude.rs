//! Claude Code's session files. They hold neither the system prompt nor the tools' schemas.

use std::collections::HashMap;

use serde::Deserialize;

use super::message::Message;
use super::{Text, call_id};
use crate::audit::log::{Bill, Format, Log};

/// The model of a message that the client made up, such as an error.
const NO_MODEL: &str = "<synthetic>";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Line<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    subtype: Text<'a>,
    message: Option<Message<'a>>,
    is_sidechain: Option<bool>,
    timestamp: Text<'a>,
    #[serde(rename = "costUSD")]
    usd: Option<f64>,
}

/// The session, and the work of its sub-agents where that is in the same file.
pub(super) fn read<'a>(lines: impl Iterator<Item = Line<'a>>) -> [Log<'a>; 2] {
    let mut logs = [false, true].map(|is_delegated| Log {
        format: Format::ClaudeCode,
        is_delegated,
        ..Log::default()
    });
    let mut turn_of = HashMap::new();
    for line in lines {
        let chain = usize::from(line.is_sidechain == Some(true));
        let log = &mut logs[chain];
        match (line.kind.escaped(), &line.message) {
            ("user", Some(message)) => message.tell(log),
            ("assistant", Some(message)) if message.model.escaped() != NO_MODEL => {
                // Each block of a reply has a line, with the same id and the usage so far.
                let (id, next) = (message.id.escaped(), log.turns.len());
                let position =
                    if id.is_empty() { next } else { *turn_of.entry((chain, id)).or_insert(next) };
                if position == next {
                    let id = (!id.is_empty()).then(|| call_id((id, line.timestamp.escaped())));
                    log.reply(Some(Bill { id, ..Bill::default() }));
                }
                let turn = &mut log.turns[position];
                message.write(turn);
                turn.bill = turn.bill.map(|known| Bill {
                    usage: message.bill().usage.or(known.usage),
                    usd: line.usd.or(known.usd),
                    id: known.id,
                });
            }
            ("system", _) if line.subtype.escaped() == "compact_boundary" => log.compact(),
            _ => {}
        }
    }
    logs
}
