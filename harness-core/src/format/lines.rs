//! One line an action, such as `type "x" into textbox "Email"`. Further lines form a chain.

use serde_json::{Map, Value, json};

use super::{Grammar, Offer, Reading};
use crate::graph::{Graph, Move};
use crate::{Action, Observation, Tool, text};

const FINISH: &str = "finish ";

/// A part of a tool's line.
enum Piece {
    Words(String),
    /// An argument written as a JSON string.
    Quoted(String),
    /// An argument written as it is.
    Bare(String),
}

fn pattern(tool: &Tool) -> String {
    let slot = |name| match tool.argument(name)["type"].as_str() {
        Some("string") => format!(" \"{{{name}}}\""),
        _ => format!(" {{{name}}}"),
    };
    tool.line
        .clone()
        .unwrap_or_else(|| tool.name.clone() + &tool.required().map(slot).collect::<String>())
}

fn pieces(tool: &Tool) -> Vec<Piece> {
    let pattern = pattern(tool);
    let (mut pieces, mut rest) = (Vec::new(), pattern.as_str());
    while let Some((words, slot)) = rest.split_once('{')
        && let Some((name, after)) = slot.split_once('}')
    {
        let (words, slot, after) = match words.strip_suffix('"').zip(after.strip_prefix('"')) {
            Some((words, after)) => (words, Piece::Quoted(name.into()), after),
            None => (words, Piece::Bare(name.into()), after),
        };
        pieces.extend([Piece::Words(words.into()), slot]);
        rest = after;
    }
    pieces.push(Piece::Words(rest.into()));
    pieces.retain(|piece| !matches!(piece, Piece::Words(words) if words.is_empty()));
    pieces
}

fn bare(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

pub(super) fn instructions(offer: &Offer) -> String {
    let heading = match offer.later_steps {
        0 => "Reply with one action:",
        _ => "Reply with all the actions needed, one a line:",
    };
    let tools = offer.tools.iter().map(|tool| {
        text::join([&pattern(tool).replace('{', "<").replace('}', ">"), &tool.description], " - ")
    });
    let finish = offer.may_finish.then(|| format!("{FINISH}\"<final reply>\""));
    text::join([heading.to_owned()].into_iter().chain(tools).chain(finish), "\n")
}

pub(super) fn grammar(
    offer: &Offer,
    now: Option<&Observation>,
    later: Option<&Observation>,
) -> Option<Grammar> {
    let first = line(offer, now)?;
    if offer.later_steps == 0 {
        return Some(first);
    }
    let more = Grammar::Sequence(vec![Grammar::literal("\n"), line(offer, later)?]);
    Some(Grammar::Sequence(vec![first, more.up_to(offer.later_steps)]))
}

fn line(offer: &Offer, observation: Option<&Observation>) -> Option<Grammar> {
    let actions = offer.tools.iter().filter_map(|tool| {
        let parts = pieces(tool).into_iter().map(|piece| match piece {
            Piece::Words(words) => Some(Grammar::Literal(words)),
            Piece::Quoted(name) => Grammar::argument(tool, &name, observation, Value::to_string),
            Piece::Bare(name) => Grammar::argument(tool, &name, observation, bare),
        });
        parts.collect::<Option<_>>().map(Grammar::Sequence)
    });
    let finish = Grammar::Sequence(vec![Grammar::literal(FINISH), Grammar::string()]);
    Grammar::any_of(actions.chain(offer.may_finish.then_some(finish)))
}

pub(super) fn write(offer: &Offer, moves: &[Move]) -> String {
    let line = |step: &Move| match step {
        Move::Finish(reply) => format!("{FINISH}{}", json!(reply)),
        Move::Act(action) => {
            let Some(tool) = offer.tools.iter().find(|tool| tool.name == action.tool) else {
                return action.to_string();
            };
            let value = |name: &str| action.args.get(name).unwrap_or(&Value::Null);
            let parts = pieces(tool).into_iter().map(|piece| match piece {
                Piece::Words(words) => words,
                Piece::Quoted(name) => value(&name).to_string(),
                Piece::Bare(name) => bare(value(&name)),
            });
            parts.collect()
        }
    };
    text::join(moves.iter().map(line), "\n")
}

pub(super) fn read(offer: &Offer, reply: &str) -> Reading {
    let lines = reply.lines().map(str::trim).filter(|line| !line.is_empty());
    // Prose may come first. Once actions have begun, any other line ends them.
    let mut moves =
        lines.map(|line| read_line(offer, line)).skip_while(Option::is_none).map_while(|step| step);
    match moves.next() {
        None => Reading::unreadable("the reply holds no action in the given form".into()),
        Some(Move::Finish(reply)) => Reading::Finish(reply),
        Some(Move::Act(action)) => {
            Reading::one(action, (offer.later_steps > 0).then(|| Ok(Graph::chain(moves))))
        }
    }
}

fn read_line(offer: &Offer, line: &str) -> Option<Move> {
    if let Some(reply) = line.strip_prefix(FINISH).filter(|_| offer.may_finish) {
        return Some(Move::Finish(serde_json::from_str(reply).unwrap_or_else(|_| reply.into())));
    }
    offer.tools.iter().find_map(|tool| read_action(tool, line)).map(Move::Act)
}

fn read_action(tool: &Tool, mut rest: &str) -> Option<Action> {
    let (pieces, mut args) = (pieces(tool), Map::new());
    for (position, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Words(words) => rest = rest.strip_prefix(words.as_str())?,
            Piece::Quoted(name) => {
                let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
                args.insert(name.clone(), strings.next()?.ok()?.into());
                rest = &rest[strings.byte_offset()..];
            }
            Piece::Bare(name) => {
                let end = match pieces.get(position + 1) {
                    Some(Piece::Words(next)) => rest.find(next.as_str())?,
                    _ => rest.len(),
                };
                let value = match tool.argument(name)["type"].as_str() {
                    Some("string") => rest[..end].into(),
                    _ => serde_json::from_str(&rest[..end]).ok()?,
                };
                args.insert(name.clone(), value);
                rest = &rest[end..];
            }
        }
    }
    rest.is_empty().then(|| Action { tool: tool.name.clone(), args })
}
