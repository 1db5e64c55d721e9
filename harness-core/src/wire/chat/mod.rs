//! OpenAI Chat Completions, and the servers that imitate it.

mod dialect;
mod stream;

use serde_json::{Value, json};

use super::{Billed, Codec, count, list, split_input, string, text_of, without_nulls};
use crate::api::{GrammarField, Message, ModelSpec, Reply, Request, ToolCall};
use crate::{Digest, Tool};

/// The fields in which servers return reasoning.
const REASONING: [&str; 5] =
    ["reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "extra_content"];

pub(super) struct Chat;

impl Codec for Chat {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn encode(&self, request: &Request, spec: &ModelSpec) -> Value {
        let Request { system, tools, sampling, grammar, .. } = request;
        let system = (!system.is_empty()).then(|| json!({"role": "system", "content": system}));
        let mut messages: Vec<_> =
            system.into_iter().chain(request.messages.iter().map(message)).collect();
        keep_reasoning_field(&mut messages);
        let grammar = |server| {
            grammar.as_ref().filter(|_| spec.grammar == Some(server)).map(|rules| rules.to_gbnf())
        };
        without_nulls(json!({
            "model": spec.name(),
            "messages": messages,
            "tools": (!tools.is_empty()).then(|| tools.iter().map(tool).collect::<Value>()),
            (cap_field(spec.name())): sampling.max_output_tokens,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "reasoning_effort": sampling.reasoning_effort,
            "grammar": grammar(GrammarField::LlamaCpp),
            "structured_outputs": grammar(GrammarField::Vllm).map(|text| json!({"grammar": text})),
            "stream": spec.stream.then_some(true),
            "stream_options": spec.stream.then(|| json!({"include_usage": true})),
        }))
    }

    fn decode(&self, response: &Value) -> Option<Reply> {
        let choice = &response["choices"][0];
        let message = choice.get("message").filter(|message| message.is_object())?;
        let mut reply = read(message);
        reply.truncated = choice["finish_reason"] == "length";
        // Some local servers give no ids, and a result must name its call.
        for (position, call) in reply.calls.iter_mut().enumerate() {
            if call.id.is_empty() {
                call.id = format!("call_{}", Digest::of(&(response, position)).short());
            }
        }
        reply.native = with_reasoning(&reply, message);
        Some(reply)
    }

    fn counts(&self, usage: &Value) -> Option<Billed> {
        let (hit, miss) = (&usage["prompt_cache_hit_tokens"], &usage["prompt_cache_miss_tokens"]);
        let input = usage["prompt_tokens"]
            .as_u64()
            .or_else(|| hit.as_u64()?.checked_add(miss.as_u64()?))?;
        let visible = usage["completion_tokens"].as_u64()?;
        // Gemini counts thinking in the total alone.
        let output = visible.max(count(&usage["total_tokens"]).saturating_sub(input));
        let details = &usage["prompt_tokens_details"];
        let cached = count(&details["cached_tokens"]).max(count(hit));
        let reasoning = count(&usage["completion_tokens_details"]["reasoning_tokens"]);
        Some(Billed {
            usage: split_input(input, cached, count(&details["cache_write_tokens"]), output),
            reasoning: reasoning.clamp(output - visible, output),
        })
    }

    fn absorb(&self, response: &mut Value, event: Value) -> bool {
        stream::absorb(response, event)
    }
}

/// OpenAI's reasoning models refuse `max_tokens`, and many other servers know nothing else.
fn cap_field(model: &str) -> &'static str {
    match model.as_bytes() {
        [b'o', b'1'..=b'9', ..] | [b'g', b'p', b't', b'-', b'5'..=b'9', ..] => {
            "max_completion_tokens"
        }
        _ => "max_tokens",
    }
}

fn tool(Tool { name, description, parameters, .. }: &Tool) -> Value {
    let function = json!({"name": name, "description": description, "parameters": parameters});
    json!({"type": "function", "function": function})
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Assistant(reply) => reply.native.clone().unwrap_or_else(|| assistant(reply)),
        Message::Result { call_id, text } => {
            json!({"role": "tool", "tool_call_id": call_id, "content": text})
        }
    }
}

fn assistant(Reply { text, calls, .. }: &Reply) -> Value {
    if calls.is_empty() {
        return json!({"role": "assistant", "content": text});
    }
    let calls = calls.iter().map(|ToolCall { id, name, arguments }| {
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
    });
    let content = (!text.is_empty()).then_some(text);
    json!({"role": "assistant", "content": content, "tool_calls": calls.collect::<Value>()})
}

fn read(message: &Value) -> Reply {
    let calls = list(&message["tool_calls"]);
    let call = |call: &Value| ToolCall {
        id: string(&call["id"]).into(),
        name: string(&call["function"]["name"]).into(),
        arguments: match &call["function"]["arguments"] {
            object @ Value::Object(_) => object.to_string(),
            text => string(text).into(),
        },
    };
    let mut blocks = REASONING.iter().flat_map(|key| list(&message[key]));
    Reply {
        text: text_of(&message["content"]) + string(&message["refusal"]),
        calls: calls.iter().map(call).collect(),
        signed: blocks.any(|block| !string(&block["signature"]).is_empty())
            || calls.iter().any(|call| call["extra_content"].is_object()),
        ..Reply::default()
    }
}

/// The message to send back, if it holds reasoning. Its other fields are for output only.
fn with_reasoning(reply: &Reply, message: &Value) -> Option<Value> {
    let plain = assistant(reply);
    let mut native = plain.clone();
    let keep = |from: &Value, to: &mut Value| {
        for key in REASONING.into_iter().filter(|key| !from[key].is_null()) {
            to[key] = from[key].clone();
        }
    };
    keep(message, &mut native);
    for (position, call) in list(&message["tool_calls"]).iter().enumerate() {
        keep(call, &mut native["tool_calls"][position]);
    }
    (native != plain).then_some(native)
}

/// DeepSeek's thinking mode refuses a tool turn without this field, so a turn whose reasoning was
/// dropped gets a blank one.
fn keep_reasoning_field(messages: &mut [Value]) {
    if messages.iter().any(|message| message["reasoning_content"].is_string()) {
        for message in messages.iter_mut().filter(|message| message["tool_calls"].is_array()) {
            if message["reasoning_content"].is_null() {
                message["reasoning_content"] = " ".into();
            }
        }
    }
}
