//! Chat Completions, for the gateway.

use serde_json::{Value, json};

use super::{Chat, REASONING, assistant, cap_field, read};
use crate::api::Reply;
use crate::wire::dialect::{Dialect, Item, Kind, Made, drop_nulls};
use crate::wire::{string, text_of};

impl Dialect for Chat {
    fn items(&self, body: &Value) -> Option<Vec<Item>> {
        let mut items = Vec::new();
        for (position, message) in body["messages"].as_array()?.iter().enumerate() {
            let at = format!("/messages/{position}");
            let kind = match message["role"].as_str()? {
                "system" | "developer" => Kind::System,
                "user" => Kind::User,
                "tool" => Kind::Result {
                    call_id: string(&message["tool_call_id"]).into(),
                    is_error: false,
                },
                "assistant" => {
                    let Reply { text, calls, signed, .. } = read(message);
                    items.push(Item::new(Kind::Model { signed }, &at, "content", String::new()));
                    items.push(Item::new(Kind::Said, &at, "content", text));
                    items.extend(calls.into_iter().enumerate().map(|(position, call)| {
                        let key = format!("tool_calls/{position}/function/arguments");
                        Item::new(Kind::Call(call), &at, &key, String::new())
                    }));
                    continue;
                }
                _ => Kind::Opaque,
            };
            items.push(Item::new(kind, &at, "content", text_of(&message["content"])));
        }
        Some(items)
    }

    fn add_system(&self, body: &mut Value, text: String) {
        if let Some(messages) = body["messages"].as_array_mut() {
            messages.insert(0, json!({"role": "system", "content": text}));
        }
    }

    fn drop_reasoning(&self, body: &mut Value, reply: &[&Item]) {
        let message = reply.first().and_then(|item| body.pointer_mut(&item.at)?.as_object_mut());
        let Some(message) = message else { return };
        let needs_blank = message.get("reasoning_content").is_some_and(Value::is_string);
        message.retain(|key, _| !REASONING.contains(&key.as_str()));
        message.insert("content".into(), Value::Null);
        message.extend(needs_blank.then(|| ("reasoning_content".into(), " ".into())));
    }

    fn tidy(&self, body: &mut Value) {
        drop_nulls(body.get_mut("messages"));
    }

    fn sampling_fields(&self, body: &Value) -> (&'static str, &'static [&'static str]) {
        let is_old = body.get("max_completion_tokens").is_none()
            && (body.get("max_tokens").is_some()
                || cap_field(string(&body["model"])) == "max_tokens");
        (if is_old { "max_tokens" } else { "max_completion_tokens" }, &["reasoning_effort"])
    }

    fn compose(&self, made: &Made) -> Value {
        let calls = made.call.clone().into_iter().collect();
        let reply = Reply { calls, ..Reply::saying(made.text.clone().unwrap_or_default()) };
        let ending = if made.call.is_some() { "tool_calls" } else { "stop" };
        json!({
            "id": format!("chatcmpl-{}", made.id),
            "object": "chat.completion",
            "created": 0,
            "model": made.model,
            "choices": [{"index": 0, "message": assistant(&reply), "finish_reason": ending}],
            "usage": {"prompt_tokens": made.input_tokens, "completion_tokens": 1, "total_tokens": made.input_tokens + 1},
        })
    }

    fn events(&self, mut response: Value, request: &Value) -> String {
        let (mut choice, usage) = (response["choices"][0].take(), response["usage"].take());
        response["object"] = "chat.completion.chunk".into();
        let mut delta = choice["message"].take();
        if let Some(call) = delta.pointer_mut("/tool_calls/0") {
            call["index"] = 0.into();
        }
        let mut chunks = vec![
            (json!([{"index": 0, "delta": delta, "finish_reason": null}]), Value::Null),
            (
                json!([{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]),
                Value::Null,
            ),
        ];
        if request["stream_options"]["include_usage"] == true {
            chunks.push((json!([]), usage));
        }
        let frames = chunks.into_iter().map(|chunk| {
            (response["choices"], response["usage"]) = chunk;
            format!("data: {response}\n\n")
        });
        frames.chain(["data: [DONE]\n\n".into()]).collect()
    }
}
