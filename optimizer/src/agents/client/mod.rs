//! Real agents, unmodified: Codex, DeepSeek Harness, mini-swe-agent, or a user's own program. Each
//! rollout runs it behind a gateway, so the ledger sees every call.

mod proxied;
mod record;
mod run;
mod settings;
mod survey;

use std::sync::Arc;

use async_trait::async_trait;
use harness_tuner_core::gateway::Policy;
use harness_tuner_core::model::ModelError;
use harness_tuner_core::{Config, Finish, Ledger, Tool};

use self::record::Record;
use self::run::Runner;
pub use self::settings::Settings;
pub use self::survey::{Survey, first_request, survey};
use super::{Agent, Fault, Graded, Graders, Job, Kin};
use crate::study::Study;
use crate::suites::{Suite, Task};

pub(super) struct Outside {
    runner: Runner,
    suite: Arc<dyn Suite>,
    tools: Vec<Tool>,
    kin: Kin,
    graders: Graders,
}

impl Outside {
    pub(super) async fn connect(study: &Study, suite: Arc<dyn Suite>) -> Result<Self, ModelError> {
        let runner = Runner::new(&study.spec, &study.folder);
        runner.model.api_key()?;
        let graders = Graders::connect(study, Arc::clone(&suite), None).await?;
        Ok(Self {
            runner,
            tools: study.tools.clone(),
            kin: Kin::of(suite.as_ref()),
            suite,
            graders,
        })
    }
}

#[async_trait]
impl Agent for Outside {
    async fn roll_out(&self, job: &Job, ledger: &mut Ledger) -> Result<Graded, Fault> {
        let config = self.kin.config(job)?;
        let mut work = self.runner.prepare(self.suite.as_ref(), &job.task, &config).await?;
        let is_proxied = self.runner.program.is_none();
        let mut record = Record::new(&config, ledger, is_proxied.then_some(&self.tools));
        let finished = self.runner.run(&mut work, policy(&config)?, &mut record).await?;
        let printed = finished.as_ref().filter(|finished| is_proxied && finished.code == 0);
        let printed = printed.map(|finished| finished.stdout.trim().to_owned());
        let (outcome, mut whole) = record.outcome(finished)?;
        whole.opening.task = work.prompt;
        // A program may add to what the model said, or hold it back.
        if let Some(last) = whole.turns.last_mut().filter(|_| is_proxied) {
            last.finish = printed.map(|reply| Finish { reply, certificate: None });
        }
        let grade = self.graders.grade(&job.task, work.trial.as_mut(), &whole, ledger).await?;
        Ok(Graded { grade, outcome: Some(outcome) })
    }

    fn fails_if_cut_short(&self, task: &Task) -> bool {
        self.suite.fails_if_cut_short(task)
    }
}

fn policy(config: &Config) -> Result<Policy, Fault> {
    Policy::new(config.clone(), None).map_err(|fault| Fault::Unworkable(fault.problem))
}
