//! One episode in an outside environment.

use std::sync::Arc;

use async_trait::async_trait;
use harness_tuner_core::env::{EnvError, Environment};
use harness_tuner_core::{Action, Opening, Tool, ToolResult, Transcript, text};
use serde_json::{Map, Value};

use super::Setup;
use super::link::{Link, Pool};
use super::protocol::{Acted, Graded, Opened, Request, Solved, question};
use crate::suites::{Grade, Grading, Trial};

pub(super) struct BridgeTrial {
    /// Held from `open` to the grade. A program that is left in mid-episode is not used again.
    pub link: Option<Link>,
    pub pool: Arc<Pool>,
    pub setup: Arc<Setup>,
    pub tools: Arc<[Tool]>,
    pub task: Value,
    pub settings: Map<String, Value>,
}

impl BridgeTrial {
    fn link(&mut self) -> Result<&mut Link, EnvError> {
        self.link.as_mut().ok_or_else(|| EnvError("the episode is not open".into()))
    }
}

#[async_trait]
impl Environment for BridgeTrial {
    async fn open(&mut self) -> Result<Opening, EnvError> {
        let Self { link, pool, setup, task, settings, .. } = self;
        let opened: Opened =
            link.insert(pool.take()?).ask(&Request::Open { task, settings, setup }).await?;
        Ok(Opening {
            task: opened.task,
            tools: opened.tools.unwrap_or_else(|| self.tools.to_vec()),
            observation: opened.state.map(Into::into),
            ends_itself: opened.ends_itself,
            ..Opening::default()
        })
    }

    async fn act(&mut self, action: &Action) -> Result<ToolResult, EnvError> {
        self.link()?.ask::<Acted>(&Request::Act(action)).await.map(Into::into)
    }
}

#[async_trait]
impl Trial for BridgeTrial {
    async fn grade(&mut self, transcript: &Transcript) -> Result<Grade, EnvError> {
        match self.grade_asking(transcript, None).await? {
            Grading::Done(grade) => Ok(grade),
            Grading::Asks(_) => Err(EnvError(
                "the environment asks the judge, which it may do only of an agent's work, and only \
                 if it describes itself with `asks_judge`"
                    .into(),
            )),
        }
    }

    async fn grade_asking(
        &mut self,
        transcript: &Transcript,
        answer: Option<&str>,
    ) -> Result<Grading, EnvError> {
        let request = match answer {
            Some(text) => Request::Judged { text },
            None => Request::Grade { reply: transcript.final_reply() },
        };
        let Graded { score, feedback, ask_judge } = self.link()?.ask(&request).await?;
        if let Some(conversation) = ask_judge {
            return Ok(Grading::Asks(question(conversation)));
        }
        let score = score.filter(|score| (0.0..=1.0).contains(score)).ok_or_else(|| {
            EnvError("the environment's grade needs a `score` from 0 to 1".into())
        })?;
        if let Some(link) = self.link.take() {
            self.pool.give_back(link);
        }
        Ok(Grading::Done(Grade { score, feedback: text::clip(&feedback, 4000).into_owned() }))
    }

    async fn apply_reference(&mut self) -> Result<Option<String>, EnvError> {
        Ok(self.link()?.ask::<Solved>(&Request::Solve).await?.reply)
    }
}
