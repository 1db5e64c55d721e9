//! The native loop: carries out the controller's steps for one task.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::env::{EnvError, Environment};
use crate::model::{Client, ModelError, ModelSpec, Request};
use crate::{
    Config, Controller, Ledger, Next, Observation, Progress, Role, Selection, StopReason, Summary,
    TemplateError, ToolResult, Transcript,
};

/// A model that never finishes must not spend without end.
pub const DEFAULT_MAX_CALLS: usize = 50;

#[derive(Clone)]
pub struct Models {
    pub task: Client,
    pub selector: Client,
}

impl Models {
    /// The selector is the task model unless it is given.
    pub async fn connect(
        task: &ModelSpec,
        selector: Option<&ModelSpec>,
    ) -> Result<Self, ModelError> {
        let mut models = Self::from(Client::connect(task).await?);
        if let Some(selector) = selector {
            models.selector = Client::connect(selector).await?;
        }
        Ok(models)
    }
}

impl From<Client> for Models {
    fn from(task: Client) -> Self {
        Self { selector: task.clone(), task }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub transcript: Transcript,
    pub stop: StopReason,
}

#[derive(Debug, thiserror::Error)]
pub enum EpisodeError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Environment(#[from] EnvError),
    #[error(transparent)]
    Template(#[from] TemplateError),
}

/// One task, done with one configuration.
pub struct Episode<'a> {
    pub config: &'a Config,
    pub models: &'a Models,
    /// Seeds the embedded model's sampling.
    pub seed: u64,
}

impl Episode<'_> {
    /// Runs until the controller stops. Every request is in `ledger`, also after an error.
    pub async fn run(
        &self,
        env: &mut dyn Environment,
        ledger: &mut Ledger,
    ) -> Result<Outcome, EpisodeError> {
        let mut opening = env.open().await?;
        opening.text_only = !self.models.task.has_tool_calls();
        if self.config.prompt.first_look && opening.observation.is_none() {
            opening.observation =
                env.look().await?.map(|text| Observation { text, ..Observation::default() });
        }
        let mut transcript = Transcript::new(opening);
        match self.drive(&mut transcript, env, ledger).await {
            Ok(stop) => Ok(Outcome { transcript, stop }),
            Err(EpisodeError::Model(ModelError::ContextOverflow(_))) => {
                Ok(Outcome { transcript, stop: StopReason::ContextOverflow })
            }
            Err(error) => Err(error),
        }
    }

    async fn drive(
        &self,
        transcript: &mut Transcript,
        env: &mut dyn Environment,
        ledger: &mut Ledger,
    ) -> Result<StopReason, EpisodeError> {
        let controller = Controller::new(self.config, &transcript.opening);
        let Models { task: model, selector } = self.models;
        let seeded = |request| Request { seed: self.seed, ..request };
        let started = Instant::now();
        loop {
            ledger.turn = transcript.turns.len();
            let progress =
                Progress { totals: ledger.totals(), seconds: started.elapsed().as_secs_f64() };
            match controller.next(transcript, progress) {
                Next::Stop(StopReason::Finished | StopReason::PublicCheckPassed)
                    if transcript.follow_up() => {}
                Next::Stop(reason) => return Ok(reason),
                Next::Ask
                    if self.config.stop.max_calls.is_none() && ledger.turn >= DEFAULT_MAX_CALLS =>
                {
                    return Ok(StopReason::MaxCalls);
                }
                Next::Ask => {
                    let request = seeded(controller.request(transcript)?);
                    let reply = model.complete(Role::Task, request, ledger).await?;
                    transcript.turns.push(controller.read(reply));
                }
                Next::AskAnyway => {
                    model
                        .complete(Role::Task, seeded(controller.request(transcript)?), ledger)
                        .await?;
                    transcript.amend_step(|step| step.called_anyway = true);
                }
                Next::Act { action, certificate } => {
                    let result = env.act(&action).await?;
                    transcript.push_step(action, certificate, result);
                }
                Next::Refuse { action, reason } => {
                    transcript.push_step(action, None, ToolResult::failure(reason))
                }
                Next::Select(request) => {
                    let reply = selector.complete(Role::Selector, request, ledger).await?;
                    transcript.amend_step(|step| step.selection = Some(Selection::read(&reply)));
                }
                Next::Summarize { request, turns } => {
                    let text = model.complete(Role::Summary, request, ledger).await?.text;
                    transcript.summary = Some(Summary { turns, text });
                }
                Next::Finish(finish) => transcript.finish(finish),
            }
        }
    }
}
