//! The gateway's half of a codec: finding the parts of a client's request, editing them where they
//! stand, and answering in the provider's place.

use serde_json::{Value, json};

use super::{field, list, string};
use crate::api::ToolCall;

pub(crate) trait Dialect {
    /// The request's system prompt and history, unless it does not show them whole.
    fn items(&self, body: &Value) -> Option<Vec<Item>>;

    /// Gives a system prompt to a request that has none.
    fn add_system(&self, body: &mut Value, text: String);

    /// Leaves out what reasoning and commentary the provider lets go from a reply with calls.
    fn drop_reasoning(&self, body: &mut Value, reply: &[&Item]);

    /// Closes the gaps that [`Item::remove`] left.
    fn tidy(&self, body: &mut Value);

    /// The key of this request's output cap, and the path to its reasoning effort.
    fn sampling_fields(&self, body: &Value) -> (&'static str, &'static [&'static str]);

    fn compose(&self, made: &Made) -> Value;

    /// The stream that delivers a response of [`Dialect::compose`].
    fn events(&self, response: Value, request: &Value) -> String;
}

/// One part of a request. Its places are JSON pointers.
#[derive(Debug)]
pub(crate) struct Item {
    pub(crate) kind: Kind,
    /// What goes when the item is removed.
    pub(crate) at: String,
    /// Its text or arguments.
    pub(crate) content_at: String,
    pub(crate) text: String,
}

#[derive(Debug)]
pub(crate) enum Kind {
    System,
    /// What the user or the client added, text or not.
    User,
    Said,
    Call(ToolCall),
    /// Anything else that the model wrote, such as reasoning.
    Model {
        signed: bool,
    },
    Result {
        call_id: String,
        is_error: bool,
    },
    /// The result of a kind of tool that we cannot read.
    Opaque,
}

/// A reply of the gateway's own.
pub(crate) struct Made {
    pub(crate) id: String,
    pub(crate) model: String,
    pub(crate) text: Option<String>,
    pub(crate) call: Option<ToolCall>,
    /// The called tool takes text, and no JSON.
    pub(crate) free_form: bool,
    pub(crate) namespace: Option<String>,
    /// The size of the context, by which clients decide when to compact it.
    pub(crate) input_tokens: usize,
}

/// The name under which a free-form tool's text is an argument.
pub(crate) const FREE_FORM: &str = "input";

impl Item {
    /// An item whose content is the field `key` of what stands `at`.
    pub(super) fn new(kind: Kind, at: &str, key: &str, text: String) -> Self {
        Self { kind, at: at.into(), content_at: [at, "/", key].concat(), text }
    }

    pub(crate) fn remove(&self, body: &mut Value) {
        body.pointer_mut(&self.at).map(Value::take);
    }

    /// Replaces the item's text, and keeps its images.
    pub(crate) fn set_text(&self, body: &mut Value, text: String) {
        let Some(content) = self.content(body) else { return };
        let Value::Array(parts) = content else { return *content = text.into() };
        // The last text part is the one that may hold a cache breakpoint.
        let Some(last) = parts.iter().rposition(is_text) else {
            return parts.insert(0, text_part(&self.at, text));
        };
        parts[last]["text"] = text.into();
        let mut positions = 0..;
        parts.retain(|part| positions.next() == Some(last) || !is_text(part));
    }

    pub(crate) fn set_arguments(&self, body: &mut Value, arguments: &str) {
        match self.content(body) {
            Some(text @ Value::String(_)) => *text = arguments.into(),
            Some(object) => *object = serde_json::from_str(arguments).unwrap_or_default(),
            None => {}
        }
    }

    /// Takes over what would be lost with `other`, whose text is folded into this item: its images
    /// and its cache breakpoint.
    pub(crate) fn inherit(&self, body: &mut Value, other: &Self) {
        let Some(removed) = body.pointer(&other.at) else { return };
        let breakpoint = removed.get("cache_control").cloned();
        let parts = body.pointer(&other.content_at).map(list).unwrap_or_default();
        let media: Vec<_> = parts.iter().filter(|part| !is_text(part)).cloned().collect();
        if let Some((block, breakpoint)) = body.pointer_mut(&self.at).zip(breakpoint) {
            *field(block, "cache_control") = breakpoint;
        }
        if let Some(content) = self.content(body).filter(|_| !media.is_empty()) {
            let mut parts = into_parts(&self.at, content.take());
            parts.extend(media);
            *content = parts.into();
        }
    }

    fn content<'a>(&self, body: &'a mut Value) -> Option<&'a mut Value> {
        let (parent, key) = self.content_at.rsplit_once('/')?;
        Some(body.pointer_mut(parent)?.as_object_mut()?.entry(key).or_insert(Value::Null))
    }
}

fn is_text(part: &Value) -> bool {
    part["text"].is_string()
}

fn text_part(at: &str, text: String) -> Value {
    json!({"type": if at.starts_with("/input") { "input_text" } else { "text" }, "text": text})
}

/// Content as a list of parts.
pub(super) fn into_parts(at: &str, content: Value) -> Vec<Value> {
    match content {
        Value::Array(parts) => parts,
        Value::String(text) => vec![text_part(at, text)],
        _ => Vec::new(),
    }
}

pub(crate) fn drop_nulls(list: Option<&mut Value>) {
    if let Some(Value::Array(items)) = list {
        items.retain(|item| !item.is_null());
    }
}

/// Frames events that are named after their `type`.
pub(super) fn named_events(events: impl IntoIterator<Item = Value>) -> String {
    let frame = |event: Value| format!("event: {}\ndata: {event}\n\n", string(&event["type"]));
    events.into_iter().map(frame).collect()
}
