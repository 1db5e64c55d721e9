//! Our own loop, on a suite's environments.

use std::sync::Arc;

use async_trait::async_trait;
use harness_tuner_core::model::{Cache, Client, ModelError};
use harness_tuner_core::{Digest, Episode, Ledger, Models, ReuseMode, Stop};

use super::{Agent, Fault, Graded, Graders, Job, Kin};
use crate::study::Study;
use crate::suites::{Suite, Task};

pub(super) struct Native {
    suite: Arc<dyn Suite>,
    fresh: Models,
    cached: Models,
    is_deterministic: bool,
    kin: Kin,
    graders: Graders,
}

impl Native {
    pub(super) async fn connect(
        study: &Study,
        suite: Arc<dyn Suite>,
        cache: Arc<dyn Cache>,
    ) -> Result<Self, ModelError> {
        let fresh = Models::connect(&study.model(), study.spec.selector.as_ref()).await?;
        let cached = |client: &Client| client.clone().with_cache(Arc::clone(&cache));
        Ok(Self {
            cached: Models { task: cached(&fresh.task), selector: cached(&fresh.selector) },
            is_deterministic: study.is_deterministic(),
            kin: Kin::of(suite.as_ref()),
            graders: Graders::connect(study, Arc::clone(&suite), Some(fresh.task.clone())).await?,
            suite,
            fresh,
        })
    }
}

#[async_trait]
impl Agent for Native {
    async fn roll_out(&self, job: &Job, ledger: &mut Ledger) -> Result<Graded, Fault> {
        let config = self.kin.config(job)?;
        let models = if job.may_use_cache { &self.cached } else { &self.fresh };
        let seed = Digest::of(&(&job.task.id, job.replicate)).number();
        let mut trial = self.suite.trial(&job.task, &config.env).await?;
        let outcome = Episode { config: &config, models, seed }.run(trial.as_mut(), ledger).await?;
        let grade =
            self.graders.grade(&job.task, trial.as_mut(), &outcome.transcript, ledger).await?;
        Ok(Graded { grade, outcome: Some(outcome) })
    }

    fn kinship(&self, job: &Job) -> Option<Digest> {
        let mut config = self.kin.config(job).ok().filter(|_| self.is_deterministic)?;
        let is_sampled = config.sampling.temperature.is_some_and(|temperature| temperature > 0.0);
        // The ledger cannot tell a discarded call from the call after it.
        if is_sampled
            || config.stop.max_seconds.is_some()
            || config.reuse.mode() == ReuseMode::CallAnyway
        {
            return None;
        }
        config.stop = Stop { on_public_check: config.stop.on_public_check, ..Stop::default() };
        let models =
            [&self.fresh.task, &self.fresh.selector].map(|client| client.spec().identity());
        Some(Digest::of(&(models, config, &job.task.id, &job.task.content)))
    }

    fn fails_if_cut_short(&self, task: &Task) -> bool {
        self.suite.fails_if_cut_short(task)
    }

    fn model(&self) -> Option<Client> {
        Some(self.fresh.task.clone())
    }
}
