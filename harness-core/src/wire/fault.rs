//! Errors that servers send, and what a client should do about each.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::RegexSet;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::string;
use crate::api::ModelError;
use crate::text::{clip, join};

pub(crate) const HIDDEN_KEY: &str = "[key]";
const MAX_MESSAGE_CHARS: usize = 600;

/// Providers agree on no codes for these, so they are told by their words.
#[expect(clippy::unwrap_used, reason = "literal patterns")]
static SIGNS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new([
        "context.(length|window|size|limit)|(prompt|input) is too long|input token count|maximum model length",
        "insufficient.(quota|balance)|credit balance|billing_|invalid_api_key|api key not valid|model_not_found|model not exist",
        "invalid_request|invalid_prompt",
    ])
    .unwrap()
});
const OVERFLOW: usize = 0;
const UNUSABLE: usize = 1;
const INVALID: usize = 2;

#[derive(Clone, Debug, Default)]
pub(crate) struct Fault {
    /// `None` for an error inside a successful response that names no status.
    status: Option<u16>,
    pub(crate) message: String,
    retry_after: Option<Duration>,
    should_retry: Option<bool>,
}

impl Fault {
    pub(crate) fn saying(message: String) -> Self {
        Self { message, ..Self::default() }
    }

    /// A response whose status is not a success.
    pub(crate) fn of_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let said = match serde_json::from_slice::<Value>(body) {
            // Gemini wraps its error in a list.
            Ok(body) => describe(body.get(0).unwrap_or(&body)),
            Err(_) => String::from_utf8_lossy(body).trim().into(),
        };
        let advice = match status {
            300..=399 => "redirects are not followed, so give the final address as `base_url`",
            401 | 403 => "check the key that `api_key_env` names",
            404 | 405 => "check `base_url`, `api` and `name`",
            _ => "",
        };
        Self {
            status: Some(status),
            message: join([&format!("HTTP {status}"), &said, advice], ": "),
            retry_after: header("retry-after-ms")
                .and_then(|millis| seconds(millis, 1e-3))
                .or_else(|| header("retry-after").and_then(wait)),
            should_retry: header("x-should-retry").and_then(|value| value.parse().ok()),
        }
    }

    /// The error in a successful response, or in one of its events.
    pub(crate) fn within(body: &Value) -> Option<Self> {
        let body = body.get("response").unwrap_or(body);
        let ending = string(&body["choices"][0]["finish_reason"]);
        if ["error", "insufficient_system_resource"].contains(&ending) && body["error"].is_null() {
            return Some(Self::saying(format!("the reply ended with `{ending}`")));
        }
        let failed =
            !body["error"].is_null() || body["type"] == "error" || body["status"] == "failed";
        failed.then(|| Self {
            status: body["error"]["code"].as_u64().and_then(|code| code.try_into().ok()),
            ..Self::saying(describe(body))
        })
    }

    pub(crate) fn hiding(self, key: Option<&str>) -> Self {
        match key {
            Some(key) => Self { message: self.message.replace(key, HIDDEN_KEY), ..self },
            None => self,
        }
    }

    pub(crate) fn classify(self) -> ModelError {
        let Self { status, message, retry_after, should_retry } = self;
        let message = clip(&message, MAX_MESSAGE_CHARS).into_owned();
        let signs = SIGNS.matches(&message.to_lowercase());
        let transient = match status {
            Some(status) => matches!(status, 408 | 409 | 425 | 429 | 500 | 502..),
            None => !signs.matched(INVALID),
        };
        if signs.matched(UNUSABLE) || matches!(status, Some(300..=399 | 401..=405)) {
            ModelError::Unusable(message)
        } else if status == Some(413) || (signs.matched(OVERFLOW) && status != Some(429)) {
            ModelError::ContextOverflow(message)
        } else if should_retry.unwrap_or(transient) {
            ModelError::Unavailable { message, retry_after }
        } else {
            ModelError::Rejected(message)
        }
    }
}

fn describe(body: &Value) -> String {
    let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
    let Some(message) = error["message"].as_str().or(error.as_str()) else {
        return error.to_string();
    };
    match join([string(&error["type"]), string(&error["code"])], ", ") {
        codes if codes.is_empty() => message.into(),
        codes => format!("{message} ({codes})"),
    }
}

/// `Retry-After` is a number of seconds or a date.
fn wait(value: &str) -> Option<Duration> {
    seconds(value, 1.0).or_else(|| {
        let date = httpdate::parse_http_date(value).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    })
}

fn seconds(number: &str, unit: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * unit).ok()
}
