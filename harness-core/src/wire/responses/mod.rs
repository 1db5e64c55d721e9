//! OpenAI Responses. Nothing is stored with the provider: each request holds the whole history.

mod dialect;

use serde_json::{Value, json};

use super::dialect::FREE_FORM;
use super::{Billed, Codec, count, field, list, push, split_input, string, without_nulls};
use crate::Tool;
use crate::api::{Message, ModelSpec, Reply, Request, ToolCall};

pub(super) struct Responses;

impl Codec for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn encode(&self, request: &Request, spec: &ModelSpec) -> Value {
        let Request { system, messages, tools, sampling, .. } = request;
        without_nulls(json!({
            "model": spec.name(),
            "instructions": (!system.is_empty()).then_some(system),
            "input": messages.iter().flat_map(items).collect::<Value>(),
            "tools": (!tools.is_empty()).then(|| tools.iter().map(tool).collect::<Value>()),
            "max_output_tokens": sampling.max_output_tokens,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "reasoning": sampling.reasoning_effort.as_ref().map(|effort| json!({"effort": effort})),
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "stream": spec.stream.then_some(true),
        }))
    }

    fn decode(&self, response: &Value) -> Option<Reply> {
        let output = response["output"].as_array()?;
        let is_plain = |item: &Value| {
            ["message", "function_call"].contains(&string(&item["type"])) && item["phase"].is_null()
        };
        let mut reply = read(output);
        reply.truncated = response["status"] == "incomplete";
        // The provider refuses reasoning that no item follows, as when the cap cut it short.
        let kept =
            output.iter().rposition(|item| item["type"] != "reasoning").map_or(0, |at| at + 1);
        reply.native = (!output[..kept].iter().all(is_plain)).then(|| output[..kept].into());
        Some(reply)
    }

    fn counts(&self, usage: &Value) -> Option<Billed> {
        let (input, output) = (usage["input_tokens"].as_u64()?, usage["output_tokens"].as_u64()?);
        let details = &usage["input_tokens_details"];
        let [cached, written] =
            ["cached_tokens", "cache_write_tokens"].map(|key| count(&details[key]));
        Some(Billed {
            usage: split_input(input, cached, written, output),
            reasoning: count(&usage["output_tokens_details"]["reasoning_tokens"]).min(output),
        })
    }

    fn absorb(&self, response: &mut Value, mut event: Value) -> bool {
        match string(&event["type"]) {
            "response.output_item.done" => {
                push(field(response, "output"), event["item"].take());
                false
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                let streamed = field(response, "output").take();
                *response = event["response"].take();
                // Some servers do not repeat the items at the end.
                if list(&response["output"]).is_empty() {
                    *field(response, "output") = list(&streamed).into();
                }
                true
            }
            _ => false,
        }
    }
}

/// Strict mode, the default here, would make every argument required.
fn tool(Tool { name, description, parameters, .. }: &Tool) -> Value {
    json!({
        "type": "function",
        "name": name,
        "description": description,
        "parameters": parameters,
        "strict": false,
    })
}

fn items(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::Assistant(Reply { native: Some(native), .. }) => list(native).to_vec(),
        Message::Assistant(Reply { text, calls, .. }) => {
            let said = (!text.is_empty()).then(|| json!({"role": "assistant", "content": text}));
            said.into_iter().chain(calls.iter().map(call)).collect()
        }
        Message::Result { call_id, text } => {
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": text})]
        }
    }
}

/// It has no item id, since the provider would then want the reasoning that came with it.
fn call(ToolCall { id, name, arguments }: &ToolCall) -> Value {
    json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
}

fn read(items: &[Value]) -> Reply {
    let mut reply = Reply::default();
    for item in items {
        match string(&item["type"]) {
            "message" => reply.text.extend(
                list(&item["content"])
                    .iter()
                    .flat_map(|part| [string(&part["text"]), string(&part["refusal"])]),
            ),
            "function_call" | "custom_tool_call" => reply.calls.push(read_call(item)),
            _ => {}
        }
    }
    reply
}

fn read_call(item: &Value) -> ToolCall {
    ToolCall {
        id: string(&item["call_id"]).into(),
        name: string(&item["name"]).into(),
        arguments: match &item["input"] {
            Value::String(text) => json!({FREE_FORM: text}).to_string(),
            _ => string(&item["arguments"]).into(),
        },
    }
}
