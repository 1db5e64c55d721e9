//! Requests and replies, apart from any provider's wire format.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Grammar, Sampling, Tool};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Request {
    /// Empty for none.
    pub system: String,
    pub messages: Vec<Message>,
    /// Tools for native calls.
    pub tools: Vec<Tool>,
    pub sampling: Sampling,
    /// Constrains the reply, where the server can.
    pub grammar: Option<Grammar>,
    /// Seeds the embedded model's sampling.
    #[serde(skip)]
    pub seed: u64,
}

impl Request {
    pub fn question(system: &str, question: String) -> Self {
        Self { system: system.into(), messages: vec![Message::User(question)], ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Message {
    User(String),
    Assistant(Reply),
    /// The result of a native tool call.
    Result {
        call_id: String,
        text: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// The reply in the provider's own form, kept when it holds more than `text` and `calls`, such
    /// as reasoning. It is sent back as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<Value>,
    /// `native` holds reasoning that the provider has bound to all the text before it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub signed: bool,
    /// The reply stopped at the output limit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl Reply {
    pub fn saying(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON text as the model wrote it, which may be malformed.
    pub arguments: String,
}
