//! A model, as a study or a frozen file describes it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::ModelError;
use crate::input::Invalid;
use crate::{Digest, Price};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    /// A model that runs in this process.
    Embedded,
    /// OpenAI Chat Completions, and servers like it.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Messages,
}

/// The server whose request field takes a grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum GrammarField {
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
    #[serde(rename = "vllm")]
    Vllm,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSpec {
    /// If left out: `chat` when there is a `base_url`, else `embedded`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<Api>,
    /// Such as `http://127.0.0.1:8080/v1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// The server's name for the model. Embedded: a Hugging Face repository, or a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Embedded: the repository's commit. The SmolLM2 models are pinned already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The name of the variable that holds the key, never the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_env: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// Sent as it is with each request.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub extra_body: Map<String, Value>,
    /// The same request always gets the same reply, which allows the request cache. True of the
    /// embedded model if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deterministic: Option<bool>,
    /// Ask for streamed replies.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stream: bool,
    /// Send grammars as this server takes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grammar: Option<GrammarField>,
    /// The output cap of a request that has none of its own. 4,096 if left out; embedded, 512.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    /// How long one request may take. 600 if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    /// Further tries after a rate limit or an outage. 8 if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_retries: Option<usize>,
}

impl ModelSpec {
    pub fn api(&self) -> Api {
        self.api.unwrap_or(if self.base_url.is_some() { Api::Chat } else { Api::Embedded })
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("HuggingFaceTB/SmolLM2-360M-Instruct")
    }

    pub fn is_deterministic(&self) -> bool {
        self.deterministic.unwrap_or(self.api() == Api::Embedded)
    }

    pub fn output_cap(&self) -> u64 {
        self.max_output_tokens.unwrap_or(if self.api() == Api::Embedded { 512 } else { 4096 })
    }

    /// Reads the key from the variable that `api_key_env` names, if it names one.
    pub fn api_key(&self) -> Result<Option<String>, ModelError> {
        let Some(name) = &self.api_key_env else { return Ok(None) };
        match std::env::var(name).unwrap_or_default().trim() {
            "" => Err(ModelError::Unusable(format!(
                "the variable {name} is not set: put the key in it, or remove `api_key_env`"
            ))),
            key => Ok(Some(key.into())),
        }
    }

    /// A hash of everything here that can change a reply.
    pub fn identity(&self) -> Digest {
        let Self { base_url, revision, extra_body, grammar, .. } = self;
        // The embedded model's arithmetic belongs to the release.
        let release = (self.api() == Api::Embedded).then_some(env!("CARGO_PKG_VERSION"));
        Digest::of(&json!([
            self.api(),
            base_url,
            self.name(),
            revision,
            extra_body,
            grammar,
            self.output_cap(),
            release
        ]))
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        if self.price.is_some_and(|price| {
            price.rates().iter().any(|rate| !(rate.is_finite() && *rate >= 0.0))
        }) {
            return Err(Invalid::new(
                "price",
                "holds a negative price",
                "give US dollars for a million tokens",
            ));
        }
        for (key, value) in [
            ("max_output_tokens", self.max_output_tokens),
            ("timeout_seconds", self.timeout_seconds),
        ] {
            if value == Some(0) {
                return Err(Invalid::new(key, "must be above 0", "raise it, or leave it out"));
            }
        }
        let is_variable = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if self.api_key_env.as_deref().is_some_and(|name| !is_variable(name)) {
            // No line is quoted, because the value may be the key itself.
            let fix = "put the key in a variable, and give the variable's name";
            return Err(Invalid::new("", "`api_key_env` is not the name of a variable", fix));
        }
        match (self.api(), &self.base_url) {
            (Api::Embedded, None) => Ok(()),
            (Api::Embedded, Some(_)) => Err(Invalid::new(
                "base_url",
                "the embedded model has no address",
                "remove it, or set `api: chat`",
            )),
            (_, None) => Err(Invalid::new(
                "",
                "`base_url` is missing",
                "add it, such as `base_url: http://127.0.0.1:8080/v1`",
            )),
            (_, Some(_)) if self.name.is_none() => {
                Err(Invalid::new("", "`name` is missing", "add the server's name for the model"))
            }
            (_, Some(url)) => validate_url(url),
        }
    }
}

fn validate_url(url: &str) -> Result<(), Invalid> {
    match reqwest::Url::parse(url) {
        Ok(url)
            if !url.username().is_empty()
                || url.password().is_some()
                || url.query_pairs().any(|(name, _)| name.contains("key")) =>
        {
            Err(Invalid::new(
                "",
                "`base_url` holds a secret, which would be stored",
                "remove it, and use `api_key_env`",
            ))
        }
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(()),
        _ => Err(Invalid::new(
            "base_url",
            "is not an HTTP address",
            "write it like `http://127.0.0.1:8080/v1`",
        )),
    }
}
