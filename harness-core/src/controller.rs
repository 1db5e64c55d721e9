//! The controller: from a configuration and a transcript to the next step, with no I/O.

use crate::api::{Reply, Request};
use crate::format::Offer;
use crate::graph::cursor::{self, Decision};
use crate::graph::{Certificate, Move, NodeId, selector};
use crate::prompt::Prompter;
use crate::{
    Action, ActionFormat, Config, Finish, Opening, Progress, ReuseMode, StopReason, TemplateError,
    Transcript, Turn,
};

/// What a driver must do next, and how it records the outcome.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    /// Run the action and push its step. It has a certificate when no model call chose it now.
    Act {
        action: Action,
        certificate: Option<Certificate>,
    },
    /// Push a failed step, because the model's action cannot run.
    Refuse {
        action: Action,
        reason: String,
    },
    /// Send this to the selector, and set the latest step's `selection`.
    Select(Request),
    /// Send this to the model, and set the transcript's `summary`.
    Summarize {
        request: Request,
        turns: usize,
    },
    /// Send [`Controller::request`] to the model, and push [`Controller::read`] of its reply.
    Ask,
    /// Send [`Controller::request`], discard the reply, and set the latest step's `called_anyway`.
    AskAnyway,
    /// Record this final reply.
    Finish(Finish),
    Stop(StopReason),
}

pub struct Controller<'a> {
    config: &'a Config,
    offer: Offer,
}

impl<'a> Controller<'a> {
    pub fn new(config: &'a Config, opening: &Opening) -> Self {
        let mut tools = opening.tools.clone();
        tools.retain(|tool| {
            config.tools.offered.as_ref().is_none_or(|names| names.contains(&tool.name))
        });
        for tool in &mut tools {
            if let Some(description) = config.tools.descriptions.get(&tool.name) {
                tool.description.clone_from(description);
            }
        }
        let format = match config.tools.format {
            _ if tools.is_empty() => ActionFormat::Native,
            ActionFormat::Native if opening.text_only => ActionFormat::Json,
            format => format,
        };
        let later_steps = if config.reuse.invites() { config.reuse.max_steps() } else { 0 };
        Self {
            config,
            offer: Offer { format, tools, later_steps, may_finish: !opening.ends_itself },
        }
    }

    pub fn next(&self, transcript: &Transcript, progress: Progress) -> Next {
        if let Some(next) =
            transcript.turns.last().and_then(|turn| self.within_turn(transcript, turn))
        {
            return next;
        }
        if let Some(reason) = self.config.stop.limit_reached(&transcript.turns, progress) {
            return Next::Stop(reason);
        }
        match self.config.context.summary_due(transcript) {
            Some(turns) => {
                Next::Summarize { request: self.prompter(transcript).summary_request(turns), turns }
            }
            None => Next::Ask,
        }
    }

    /// The next step, while it needs no new reply from the model.
    fn within_turn(&self, transcript: &Transcript, turn: &Turn) -> Option<Next> {
        if turn.follow_up.is_some() {
            return None;
        }
        if turn.finish.is_some() {
            return Some(Next::Stop(StopReason::Finished));
        }
        let latest = turn.steps.last();
        if latest.is_some_and(|step| step.result.done) {
            return Some(Next::Stop(StopReason::Done));
        }
        if let Some(intent) = turn.intents.get(turn.steps.len()) {
            let action = intent.action.clone();
            return Some(match intent.fault.clone() {
                Some(reason) => Next::Refuse { action, reason },
                None => Next::Act { action, certificate: None },
            });
        }
        let latest = latest?;
        let opening = &transcript.opening;
        let passed = latest.result.succeeded()
            && opening.public_check.as_ref().is_some_and(|check| latest.action.runs(check));
        if passed && self.config.stop.on_public_check {
            return Some(Next::Stop(StopReason::PublicCheckPassed));
        }
        let call_anyway = self.config.reuse.mode() == ReuseMode::CallAnyway;
        Some(match cursor::decide(&self.config.reuse, &self.offer.tools, transcript)? {
            Decision::Select(options) => Next::Select(selector::request(transcript, &options)),
            Decision::Take(Move::Finish(_), certificate)
                if opening.outside && !(passed && self.allows_finish(certificate.node)) =>
            {
                return None;
            }
            Decision::Take(..) if call_anyway && !latest.called_anyway => Next::AskAnyway,
            Decision::Take(Move::Act(action), certificate) => {
                Next::Act { action, certificate: Some(certificate) }
            }
            Decision::Take(Move::Finish(reply), certificate) => {
                Next::Finish(Finish { reply, certificate: Some(certificate) })
            }
        })
    }

    fn allows_finish(&self, node: NodeId) -> bool {
        matches!(node, NodeId::Rule(_)) || self.config.reuse.may_finish
    }

    /// The request for the model's next reply.
    pub fn request(&self, transcript: &Transcript) -> Result<Request, TemplateError> {
        self.prompter(transcript).request()
    }

    /// Reads a reply's actions, graph or final answer into a new turn.
    pub fn read(&self, reply: Reply) -> Turn {
        self.offer.read(reply)
    }

    /// Reads only a reply's actions, unchecked, which is all that an old turn needs.
    pub(crate) fn skim(&self, reply: Reply) -> Turn {
        self.offer.skim(reply)
    }

    pub(crate) fn prompter<'b>(&'b self, transcript: &'b Transcript) -> Prompter<'b> {
        Prompter { config: self.config, offer: &self.offer, transcript }
    }
}
