//! One request of a client: the conversation that it belongs to, and how it is treated.

use std::sync::Arc;
use std::time::SystemTime;

use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::Response;
use serde_json::Value;

use super::history::History;
use super::memory::Standing;
use super::serve::refusal;
use super::upstream::Outgoing;
use super::{Entry, Gateway, Treatment, tools};
use crate::graph::Move;
use crate::wire::{Codec, string};
use crate::{Digest, Price, Role, Tool};

/// The headers in which Codex and dsh name a conversation.
const ID_HEADERS: [&str; 2] = ["thread-id", DSH_SESSION];
pub(super) const DSH_SESSION: &str = "x-deepseek-harness-session-id";
/// Says in each response how its request was treated.
const TREATMENT_HEADER: &str = "x-harness-tuner";

#[derive(Clone)]
pub(super) struct Exchange {
    pub(super) gateway: Arc<Gateway>,
    pub(super) codec: &'static dyn Codec,
    pub(super) outgoing: Outgoing,
    pub(super) entry: Entry,
    pub(super) conversation: Digest,
    pub(super) standing: Standing,
    /// How many turns the model has had.
    pub(super) turns: usize,
    /// In shadow: the rule that would have answered, and its move.
    pub(super) predicted: Option<(Option<usize>, Move)>,
}

impl Exchange {
    pub(super) fn new(
        gateway: Arc<Gateway>,
        codec: &'static dyn Codec,
        outgoing: Outgoing,
    ) -> Self {
        let standing = Standing::new(gateway.memory.policy(None));
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let (entry, conversation) = (Entry { time, ..Entry::default() }, String::new().into());
        Self { gateway, codec, outgoing, entry, conversation, standing, turns: 0, predicted: None }
    }

    pub(super) async fn answer(mut self, is_side: bool) -> Response {
        let mut body: Value = serde_json::from_slice(&self.outgoing.body).unwrap_or_default();
        self.entry.model = string(&body["model"]).into();
        let mut local = None;
        if let Some(items) = self.codec.items(&body) {
            let history = History::sort(&items);
            let (tools, declarations) = tools::declared(&body);
            self.recognise(&history);
            self.entry.treatment = self.treatment(is_side, &tools);
            local = self.steer(&mut body, &history, tools, &declarations).await;
        }
        let treatment = HeaderValue::try_from(self.entry.treatment.name());
        let mut response = match local {
            Some(response) => response,
            None => self.call(body, Role::Task, None).await,
        };
        response
            .headers_mut()
            .extend(treatment.map(|name| (HeaderName::from_static(TREATMENT_HEADER), name)));
        response
    }

    /// Finds the conversation, what it has spent, and the configuration that it began with.
    fn recognise(&mut self, history: &History<'_>) {
        let memory = &self.gateway.memory;
        let id = ID_HEADERS.iter().find_map(|name| self.outgoing.header(name));
        self.conversation = Digest::of_bytes(id.unwrap_or(history.task_text()).as_bytes());
        self.turns = history.turns.len();
        // The latest turns may have gone through another replica.
        let depth = if self.standing.policy.limits_spending() { self.turns } else { 1 };
        let known =
            history.turns.iter().enumerate().rev().take(depth).find_map(|(before, span)| {
                memory.standing(&self.conversation, before + 1, &span.own.reply())
            });
        let marked = history.marks().next_back().map(|mark| mark.version.as_str());
        self.standing = known.unwrap_or_else(|| Standing::new(memory.policy(marked)));
        if marked.is_some() {
            self.standing.policy = memory.policy(marked);
        }
        self.entry.conversation = self.conversation.short().into();
        self.entry.config.clone_from(&self.standing.policy.version);
    }

    fn treatment(&self, is_side: bool, tools: &[Tool]) -> Treatment {
        let Gateway { options, books, .. } = &*self.gateway;
        let metadata = self.outgoing.header("x-codex-turn-metadata");
        let metadata: Value =
            metadata.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let user_agent = self.outgoing.header("user-agent").unwrap_or_default();
        if is_side
            || tools.is_empty()
            || metadata["request_kind"].as_str().is_some_and(|kind| kind != "turn")
        {
            Treatment::Side
        } else if let Some(reason) =
            self.standing.policy.mismatch(user_agent, &self.entry.model, tools)
        {
            books.warn_once(format!(
                "some requests pass through without the configuration: {reason}"
            ));
            Treatment::Mismatch
        } else if options.shadow {
            Treatment::Shadow
        } else if self.conversation.fraction() < options.holdback {
            Treatment::HeldBack
        } else {
            Treatment::Applied
        }
    }

    pub(super) fn price(&self) -> Option<Price> {
        self.gateway.options.price.or(self.standing.policy.price(&self.entry.model))
    }

    /// An error that the client will not retry. mini-swe-agent retries a 400, and Codex a 403.
    pub(super) fn limit(&self, problem: &str) -> Response {
        let is_chat = self.outgoing.path.starts_with("chat/");
        refusal(
            if is_chat { StatusCode::FORBIDDEN } else { StatusCode::BAD_REQUEST },
            "limit_reached",
            problem,
        )
    }
}
