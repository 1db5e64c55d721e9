//! Putting one request to the controller.

use std::collections::HashMap;

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::Value;

use super::edit::{self, Editor};
use super::exchange::{DSH_SESSION, Exchange};
use super::history::History;
use super::serve::refusal;
use super::tools::{self, Declaration};
use super::{Event, Treatment, estimate};
use crate::graph::{Certificate, Move, NodeId};
use crate::{
    Action, Config, Controller, Next, Opening, ResultFormat, StopReason, Tool, Transcript,
};

/// mini-swe-agent takes no reply without a call. It ends when a command prints this.
const SUBMIT: &str = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT";
const ROOM_FOR_EDITS: usize = 4096;

/// A request that is being steered.
pub(super) struct Scene<'a> {
    pub(super) history: &'a History<'a>,
    pub(super) declarations: &'a [Declaration],
    pub(super) controller: Controller<'a>,
    pub(super) transcript: Transcript,
}

impl Exchange {
    /// Returns the response if the model is not needed. Otherwise the request is ready to be sent.
    pub(super) async fn steer(
        &mut self,
        body: &mut Value,
        history: &History<'_>,
        tools: Vec<Tool>,
        declarations: &[Declaration],
    ) -> Option<Response> {
        let (policy, untouched) = (self.standing.policy.clone(), Config::default());
        let is_applied = self.entry.treatment == Treatment::Applied;
        if self.entry.treatment == Treatment::Shadow {
            self.predict(&self.scene(&policy.config, history, tools.clone(), declarations));
        }
        // Whatever the treatment, turns of ours are folded away: a provider must never see one.
        let has_marks = history.marks().next().is_some() || !history.orphans.is_empty();
        if !is_applied && !has_marks {
            return None;
        }
        let config = if is_applied { &policy.config } else { &untouched };
        let mut scene = self.scene(config, history, tools, declarations);
        if is_applied {
            if policy.limits_spending() && self.standing.turns < self.turns {
                let prompter = scene.controller.prompter(&scene.transcript);
                let estimates = estimate::usage_by_turn(&prompter, history.system_text());
                self.standing.catch_up(&estimates, self.price());
            }
            self.recall_summary(config, &mut scene.transcript);
            let next = self.settle(&mut scene).await;
            self.gateway.books.tell(|| Event::Seen(scene.transcript.clone().into()));
            if let Some(response) = self.take(next, &scene, body) {
                return Some(response);
            }
        }
        if has_marks || edit::edits(config) {
            let prompter = scene.controller.prompter(&scene.transcript);
            if let Err(error) =
                (Editor { codec: self.codec, prompter, history, declarations }).apply(body)
            {
                return Some(refusal(
                    StatusCode::BAD_REQUEST,
                    "bad_configuration",
                    &error.to_string(),
                ));
            }
            let mut edited = Vec::with_capacity(self.outgoing.body.len() + ROOM_FOR_EDITS);
            // Writing a value to memory cannot fail.
            let _ = serde_json::to_writer(&mut edited, body);
            self.outgoing.body = edited.into();
        }
        None
    }

    fn scene<'a>(
        &self,
        config: &'a Config,
        history: &'a History<'a>,
        tools: Vec<Tool>,
        declarations: &'a [Declaration],
    ) -> Scene<'a> {
        let from_dsh = self.outgoing.header(DSH_SESSION).is_some();
        let by_schema =
            tools.iter().map(|tool| (tool.name.clone(), ResultFormat::of(tool, from_dsh)));
        let formats: HashMap<_, _> = by_schema.chain(config.tools.results.clone()).collect();
        let opening = Opening {
            task: history.task_text().into(),
            public_check: config
                .tools
                .check
                .as_ref()
                .and_then(|check| tools::shell_action(&tools, check)),
            tools,
            outside: true,
            ..Opening::default()
        };
        let controller = Controller::new(config, &opening);
        let Config { stop, context, .. } = config;
        let reads_old_results = stop.max_repeats.or(stop.max_stalls).is_some()
            || context.keep_last_write
            || self.gateway.options.tenant.is_some();
        let transcript = history.transcript(&controller, opening, &formats, reads_old_results);
        Scene { history, declarations, controller, transcript }
    }

    fn predict(&mut self, scene: &Scene<'_>) {
        let rule = |certificate: Option<Certificate>| match certificate?.node {
            NodeId::Rule(position) => Some(position),
            NodeId::Step(_) => None,
        };
        let ending = scene.submission().map_or(Move::Finish(String::new()), Move::Act);
        self.predicted = match scene.controller.next(&scene.transcript, self.standing.progress()) {
            Next::Act { action, certificate: certificate @ Some(_) } => {
                Some((rule(certificate), Move::Act(action)))
            }
            Next::Finish(finish) => Some((rule(finish.certificate), ending)),
            Next::Stop(StopReason::PublicCheckPassed) => Some((None, ending)),
            _ => None,
        };
    }
}

impl Scene<'_> {
    /// The call that must come with a final reply, for an agent whose prompt asks for one.
    pub(super) fn submission(&self) -> Option<Action> {
        let mut prompt = self.history.system.iter().chain(&self.history.task);
        let command = format!("echo {SUBMIT}");
        let is_asked = prompt.any(|item| item.text.contains(&command));
        is_asked.then(|| tools::shell_action(&self.transcript.opening.tools, &command))?
    }
}
