//! The providers' wire formats: one codec each, for the HTTP client and the gateway. They work on
//! JSON values, so that fields we do not know survive.

mod chat;
pub(crate) mod dialect;
mod fault;
mod messages;
mod responses;
mod stream;
pub(crate) mod transport;

use serde_json::Value;

pub(crate) use fault::{Fault, HIDDEN_KEY};
pub(crate) use stream::Assembly;

use crate::Usage;
use crate::api::{Api, ModelSpec, Reply, Request};

/// A reply larger than this is refused, streamed or not.
pub const MAX_RESPONSE_BYTES: usize = 64 << 20;

pub(crate) trait Codec: dialect::Dialect + Sync {
    /// The endpoint, below the base address.
    fn path(&self) -> &'static str;

    /// The request's body, without the spec's `extra_body`.
    fn encode(&self, request: &Request, spec: &ModelSpec) -> Value;

    /// The reply in a whole response, unless it is not in this format.
    fn decode(&self, response: &Value) -> Option<Reply>;

    /// The counts in a response's `usage`, unless they are incomplete.
    fn counts(&self, usage: &Value) -> Option<Billed>;

    /// Adds a streamed event to `response`, which grows into what a plain request would have
    /// returned. True once the reply is whole.
    fn absorb(&self, response: &mut Value, event: Value) -> bool;

    /// No request is free, so a server that reports only zeros has not counted.
    fn billed(&self, response: &Value) -> Option<Billed> {
        self.counts(&response["usage"]).filter(|billed| billed.usage.tokens() > 0)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Billed {
    pub(crate) usage: Usage,
    /// The part of the output that was reasoning.
    pub(crate) reasoning: u64,
}

/// The codec of an API that is spoken over HTTP.
pub(crate) fn codec(api: Api) -> Option<&'static dyn Codec> {
    match api {
        Api::Embedded => None,
        Api::Chat => Some(&chat::Chat),
        Api::Responses => Some(&responses::Responses),
        Api::Messages => Some(&messages::Messages),
    }
}

/// Splits an input count that includes what the cache read and wrote, as OpenAI's do.
pub fn split_input(total: u64, cached: u64, written: u64, output: u64) -> Usage {
    let cached_input = cached.min(total);
    let cache_write = written.min(total - cached_input);
    Usage { input: total - cached_input - cache_write, cached_input, cache_write, output }
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The text of content that is a string or a list of parts.
pub(crate) fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().map(|part| string(&part["text"])).collect(),
        other => string(other).into(),
    }
}

/// The field `key` of `object`. What is not an object becomes one, since servers send anything.
pub(crate) fn field<'a>(object: &'a mut Value, key: &str) -> &'a mut Value {
    if !object.is_object() {
        *object = Value::Null;
    }
    &mut object[key]
}

fn push(array: &mut Value, item: Value) {
    match array {
        Value::Array(items) => items.push(item),
        other => *other = vec![item].into(),
    }
}

fn append(text: &mut Value, more: &str) {
    match text {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}

/// Removes the fields that are null, so that settings left out are left to the server.
fn without_nulls(mut body: Value) -> Value {
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    body
}

/// The fields of `object` that are not null.
fn into_fields(object: Value) -> impl Iterator<Item = (String, Value)> {
    let fields = if let Value::Object(fields) = object { Some(fields) } else { None };
    fields.into_iter().flatten().filter(|(_, value)| !value.is_null())
}
