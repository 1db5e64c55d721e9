//! Anthropic Messages.

mod dialect;
mod stream;

use serde_json::{Map, Value, json};

use super::{Billed, Codec, count, list, push, string, without_nulls};
use crate::api::{Message, ModelSpec, Reply, Request, ToolCall};
use crate::{Tool, Usage};

pub(super) struct Messages;

impl Codec for Messages {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn encode(&self, request: &Request, spec: &ModelSpec) -> Value {
        let Request { system, sampling, .. } = request;
        let mut system: Vec<_> = text_block(system).into_iter().collect();
        let mut tools: Vec<_> = request.tools.iter().map(tool).collect();
        let mut messages = alternate(&request.messages);
        // One breakpoint ends what all tasks share, and one what this task's next request repeats.
        // A lone question has no next request, and writing to the cache costs extra.
        let goes_on = !tools.is_empty() || messages.len() > 1;
        let latest = messages.last_mut().filter(|_| goes_on);
        let latest = latest.and_then(|message| message["content"].as_array_mut()?.last_mut());
        for block in system.last_mut().or(tools.last_mut()).into_iter().chain(latest) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
        let effort = sampling.reasoning_effort.as_ref();
        without_nulls(json!({
            "model": spec.name(),
            "system": (!system.is_empty()).then_some(system),
            "messages": messages,
            "tools": (!tools.is_empty()).then_some(tools),
            "max_tokens": sampling.max_output_tokens.unwrap_or(spec.output_cap()),
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "output_config": effort.map(|effort| json!({"effort": effort})),
            "stream": spec.stream.then_some(true),
        }))
    }

    fn decode(&self, response: &Value) -> Option<Reply> {
        let content = response["content"].as_array()?;
        let is_plain = |block: &Value| ["text", "tool_use"].contains(&string(&block["type"]));
        let sendable = content.iter().filter_map(|block| match string(&block["type"]) {
            "text" => text_block(string(&block["text"])).map(|_| block.clone()),
            "tool_use" if !block["input"].is_object() => Some(tool_use(&read_call(block))),
            _ => Some(block.clone()),
        });
        let ending = string(&response["stop_reason"]);
        Some(Reply {
            native: (!content.iter().all(is_plain)).then(|| sendable.collect()),
            truncated: ["max_tokens", "model_context_window_exceeded"].contains(&ending),
            ..read(content)
        })
    }

    fn counts(&self, usage: &Value) -> Option<Billed> {
        let output = usage["output_tokens"].as_u64()?;
        Some(Billed {
            usage: Usage {
                input: usage["input_tokens"].as_u64()?,
                cached_input: count(&usage["cache_read_input_tokens"]),
                cache_write: count(&usage["cache_creation_input_tokens"]),
                output,
            },
            reasoning: count(&usage["output_tokens_details"]["thinking_tokens"]).min(output),
        })
    }

    fn absorb(&self, response: &mut Value, event: Value) -> bool {
        stream::absorb(response, event)
    }
}

fn tool(Tool { name, description, parameters, .. }: &Tool) -> Value {
    json!({"name": name, "description": description, "input_schema": parameters})
}

/// The provider refuses blank text.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

/// Input must be an object, whatever the model wrote.
fn tool_use(ToolCall { id, name, arguments }: &ToolCall) -> Value {
    let input: Map<_, _> = serde_json::from_str(arguments).unwrap_or_default();
    json!({"type": "tool_use", "id": id, "name": name, "input": input})
}

/// Joins neighbours of one role, since the results of parallel calls must share a message.
fn alternate(messages: &[Message]) -> Vec<Value> {
    let mut joined: Vec<Value> = Vec::new();
    for message in messages {
        let (role, blocks) = match message {
            Message::User(text) => ("user", text_block(text).into_iter().collect()),
            Message::Assistant(Reply { native: Some(native), .. }) => {
                ("assistant", list(native).to_vec())
            }
            Message::Assistant(Reply { text, calls, .. }) => (
                "assistant",
                text_block(text).into_iter().chain(calls.iter().map(tool_use)).collect(),
            ),
            Message::Result { call_id, text } => (
                "user",
                vec![json!({"type": "tool_result", "tool_use_id": call_id, "content": text})],
            ),
        };
        for block in blocks {
            match joined.last_mut().filter(|last| last["role"] == role) {
                Some(last) => push(&mut last["content"], block),
                None => joined.push(json!({"role": role, "content": [block]})),
            }
        }
    }
    joined
}

fn read(blocks: &[Value]) -> Reply {
    let mut reply = Reply::default();
    for block in blocks {
        match string(&block["type"]) {
            "text" => reply.text.push_str(string(&block["text"])),
            "tool_use" => reply.calls.push(read_call(block)),
            "thinking" => reply.signed |= !string(&block["signature"]).is_empty(),
            "redacted_thinking" => reply.signed = true,
            _ => {}
        }
    }
    reply
}

fn read_call(block: &Value) -> ToolCall {
    let input = &block["input"];
    ToolCall {
        id: string(&block["id"]).into(),
        name: string(&block["name"]).into(),
        arguments: input.as_str().map_or_else(|| input.to_string(), String::from),
    }
}
