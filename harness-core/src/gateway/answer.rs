//! The responses that the gateway gives itself: reused steps, final replies and limits.

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::estimate::BYTES_PER_TOKEN;
use super::exchange::Exchange;
use super::history::{History, certified};
use super::mark::Mark;
use super::steer::Scene;
use super::{Entry, Event};
use crate::graph::Certificate;
use crate::model::ToolCall;
use crate::wire::dialect::Made;
use crate::wire::string;
use crate::{Action, Digest, Next, Selection, StopReason, ToolResult};

const CHECK_PASSED: &str = "The check passes.";

impl Exchange {
    /// The gateway's own response, if the step calls for one.
    pub(super) fn take(&self, next: Next, scene: &Scene<'_>, body: &Value) -> Option<Response> {
        match next {
            Next::Act { certificate: Some(_), .. }
            | Next::Finish(_)
            | Next::Stop(StopReason::PublicCheckPassed) => {
                self.may_answer(scene.history, body).then(|| self.reuse(scene, body))?
            }
            Next::Stop(StopReason::Finished | StopReason::Done) => None,
            Next::Stop(limit) => {
                self.record(None, Some(limit));
                let message =
                    format!("the conversation has met the limit `{}`", string(&json!(limit)));
                Some(self.limit(&message))
            }
            _ => None,
        }
    }

    /// A request that dictates the form of its reply needs the model. So does a turn that was begun
    /// under a configuration that we no longer have.
    fn may_answer(&self, history: &History<'_>, body: &Value) -> bool {
        let choice = body["tool_choice"].get("type").unwrap_or(&body["tool_choice"]);
        let formats =
            [&body["response_format"], &body["text"]["format"], &body["output_config"]["format"]];
        let mut marks = history.turns.last().into_iter().flat_map(|span| &span.reused);
        (choice.is_null() || choice == "auto")
            && formats.iter().all(|format| format.is_null() || format["type"] == "text")
            && body["n"].as_u64().is_none_or(|replies| replies == 1)
            && marks.all(|(mark, _)| mark.version == self.entry.config)
    }

    fn reuse(&self, scene: &Scene<'_>, body: &Value) -> Option<Response> {
        let mut full = certified(&scene.controller, &scene.transcript);
        let latest = full.steps().next_back()?.clone();
        let (action, reply, certificate, stop) =
            match scene.controller.next(&full, self.standing.progress()) {
                Next::Act { action, certificate } => {
                    let pending = ToolResult { running: true, ..ToolResult::default() };
                    full.push_step(action.clone(), certificate.clone(), pending);
                    (Some(action), None, certificate, None)
                }
                Next::Finish(finish) => {
                    full.finish(finish.clone());
                    (
                        scene.submission(),
                        Some(finish.reply),
                        finish.certificate,
                        Some(StopReason::Finished),
                    )
                }
                Next::Stop(reason @ StopReason::PublicCheckPassed) => {
                    (scene.submission(), Some(CHECK_PASSED.into()), None, Some(reason))
                }
                _ => return None,
            };
        let mark = Mark {
            version: self.entry.config.clone(),
            node: certificate.as_ref().map(|certificate| certificate.node),
            pick: if let Some(Selection::Picked(pick)) = latest.selection {
                Some(pick)
            } else {
                None
            },
            certificate: certificate
                .as_ref()
                .map_or_else(|| Digest::of(&(full.turns.len(), &latest)), Digest::of),
        };
        let declared = action
            .as_ref()
            .and_then(|action| scene.declarations.iter().find(|tool| tool.name == action.tool));
        let check = self.standing.policy.config.tools.check.as_deref().unwrap_or_default();
        let response = self.codec.compose(&Made {
            id: mark.to_string(),
            model: self.entry.model.clone(),
            text: reply.map(|reply| mark.sign(&reply, check)),
            call: action.map(|Action { tool, args }| ToolCall {
                id: mark.to_string(),
                name: tool,
                arguments: json!(args).to_string(),
            }),
            free_form: declared.is_some_and(|tool| tool.free_form),
            namespace: declared.and_then(|tool| tool.namespace.clone()),
            input_tokens: self.outgoing.body.len() / BYTES_PER_TOKEN,
        });
        self.gateway.books.tell(|| Event::Seen(full.into()));
        self.record(certificate, stop);
        Some(if body["stream"] == true {
            ([(CONTENT_TYPE, "text/event-stream")], self.codec.events(response, body))
                .into_response()
        } else {
            axum::Json(response).into_response()
        })
    }

    fn record(&self, certificate: Option<Certificate>, stop: Option<StopReason>) {
        stop.into_iter().for_each(|reason| self.gateway.books.tell(|| Event::Stopped(reason)));
        self.gateway.books.record(&Entry { certificate, stop, ..self.entry.clone() });
    }
}
