//! What a rollout's gateway reports, gathered into a ledger and an outcome.

use std::collections::{BTreeSet, VecDeque};

use harness_tuner_core::env::{Finished, Limit};
use harness_tuner_core::gateway::{self, Event};
use harness_tuner_core::model::ModelError;
use harness_tuner_core::text::clip;
use harness_tuner_core::{
    Call, Config, Controller, DEFAULT_MAX_CALLS, Ledger, Outcome, Role, StopReason, Tool,
    ToolResult, Transcript, Turn,
};

use super::run::Listener;
use crate::agents::Fault;

pub(super) struct Record<'a> {
    config: &'a Config,
    ledger: &'a mut Ledger,
    /// For a proxied program, the tools that it offered when it was surveyed.
    surveyed: Option<&'a [Tool]>,
    transcript: Transcript,
    /// Turns that the agent has since cut from its history.
    forgotten: Vec<Turn>,
    /// The meter takes one request at a time, so those that an agent sends at once wait here.
    waiting: VecDeque<Event>,
    is_calling: bool,
    stop: Option<StopReason>,
    /// Ends the rollout at once.
    fault: Option<Fault>,
    /// The error of the latest call, which the agent may yet get over.
    error: Option<ModelError>,
}

impl<'a> Record<'a> {
    pub(super) fn new(
        config: &'a Config,
        ledger: &'a mut Ledger,
        surveyed: Option<&'a [Tool]>,
    ) -> Self {
        Self {
            config,
            ledger,
            surveyed,
            transcript: Transcript::default(),
            forgotten: Vec::new(),
            waiting: VecDeque::new(),
            is_calling: false,
            stop: None,
            fault: None,
            error: None,
        }
    }

    /// The outcome, and its transcript with the forgotten turns too, which the graders must see.
    pub(super) fn outcome(
        self,
        finished: Option<Finished>,
    ) -> Result<(Outcome, Transcript), Fault> {
        let Self { config, mut transcript, forgotten, stop, fault, error, .. } = self;
        let stop = match (fault, stop, finished.unwrap_or_default(), error) {
            (Some(fault), ..) => return Err(fault),
            (_, Some(stop), ..) => stop,
            (.., Some(ModelError::ContextOverflow(_))) => StopReason::ContextOverflow,
            (.., Some(error)) => return Err(error.into()),
            (_, _, Finished { limit: Some(Limit::Time), .. }, _)
                if !transcript.turns.is_empty() =>
            {
                StopReason::MaxSeconds
            }
            (_, _, Finished { code: 0, .. }, _) if !transcript.turns.is_empty() => {
                StopReason::Finished
            }
            (_, _, finished, _) => return Err(failure(&finished)),
        };
        // An agent does not send the results of its last calls to the model.
        let unanswered =
            transcript.turns.last().and_then(|turn| turn.intents.get(turn.steps.len()..));
        for intent in unanswered.unwrap_or_default().to_vec() {
            transcript.push_step(
                intent.action,
                None,
                ToolResult { running: true, ..ToolResult::default() },
            );
        }
        let transcript =
            gateway::certified(&Controller::new(config, &transcript.opening), &transcript);
        let turns = [forgotten, transcript.turns.clone()].concat();
        let whole = Transcript { opening: transcript.opening.clone(), turns, summary: None };
        Ok((Outcome { transcript, stop }, whole))
    }

    /// A request does not show that the selector abstained earlier, so that is carried over.
    fn see(&mut self, mut transcript: Transcript) {
        let names =
            |tools: &[Tool]| BTreeSet::from_iter(tools.iter().map(|tool| tool.name.clone()));
        let offered = names(&transcript.opening.tools);
        if let Some(surveyed) = self.surveyed.map(names).filter(|surveyed| *surveyed != offered) {
            self.fault = Some(Fault::Fatal(format!(
                "the agent offered the tools {surveyed:?}, and then {offered:?}\n  fix: `serve` applies \
                 a configuration to one set of tools, so tune each set in a study of its own"
            )));
        }
        let cut = self.transcript.turns.len().saturating_sub(transcript.turns.len());
        self.forgotten.extend(self.transcript.turns.drain(..cut));
        let earlier = self.transcript.steps();
        for (step, earlier) in
            transcript.turns.iter_mut().flat_map(|turn| &mut turn.steps).zip(earlier)
        {
            step.selection = step.selection.or(earlier.selection);
        }
        self.transcript = transcript;
    }
}

impl Listener for Record<'_> {
    async fn hear(&mut self, event: Event) -> bool {
        match event {
            Event::Reserve { .. } => self.waiting.push_back(event),
            _ => self.take(event).await,
        }
        while self.stop.is_none() && self.fault.is_none() {
            let Some(request) = self.waiting.pop_front_if(|_| !self.is_calling) else {
                return true;
            };
            self.take(request).await;
        }
        self.waiting.clear();
        false
    }
}

impl Record<'_> {
    async fn take(&mut self, event: Event) {
        match event {
            Event::Seen(transcript) => self.see(*transcript),
            Event::Sending(_) => {}
            // A program has yet to print the gateway's reply, or to go on from it.
            Event::Stopped(StopReason::Finished | StopReason::PublicCheckPassed)
                if self.surveyed.is_some() => {}
            Event::Stopped(reason) => self.stop = Some(reason),
            Event::Reserve { role: Role::Task, .. }
                if self.config.stop.max_calls.is_none()
                    && self.forgotten.len() + self.transcript.turns.len() >= DEFAULT_MAX_CALLS =>
            {
                self.stop = Some(StopReason::MaxCalls);
            }
            Event::Reserve { role, tokens, usd, ticket } => {
                let reserved = self.ledger.reserve(role, tokens, usd).await;
                self.fault = reserved.clone().err().map(Fault::from);
                // The agent may have hung up meanwhile, and then nothing was sent.
                let granted = ticket.send(reserved);
                self.is_calling = granted.is_ok();
                if let Err(Ok(unused)) = granted {
                    self.fault =
                        self.ledger.record(unused, Call::unsent(role)).await.err().map(Fault::from);
                }
            }
            Event::Settled { ticket, call, reply, error } => {
                self.is_calling = false;
                let call = Call { error: error.as_ref().map(ToString::to_string), ..call };
                if let Err(error) = self.ledger.record(ticket, call).await {
                    self.fault = Some(error.into());
                }
                if let Some(error @ ModelError::Unusable(_)) = &error {
                    self.fault = Some(error.clone().into());
                }
                if let Some(reply) = reply {
                    self.transcript
                        .turns
                        .push(Controller::new(self.config, &self.transcript.opening).read(*reply));
                    self.error = None;
                } else if self.transcript.final_reply().is_none() {
                    self.error = error.or(self.error.take());
                }
            }
        }
    }
}

pub(super) fn failure(finished: &Finished) -> Fault {
    let output = finished.shown();
    Fault::Infrastructure(format!(
        "the agent exited with {} before it was done: {}",
        finished.code,
        clip(&output, 1000)
    ))
}
