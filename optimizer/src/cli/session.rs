//! What the commands that spend money share: a locked, resumable run, and its end.

use std::fs::File;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Result;
use harness_tuner_core::Digest;
use harness_tuner_core::model::Api;
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

use super::Common;
use crate::agents::{self, Agent};
use crate::console::{Progress, tell};
use crate::dispatch::{DeadEnd, Dispatcher, OutOfBudget, Purse};
use crate::store::{CONDITIONS, Run, Status, Store};
use crate::study::{AgentKind, Budget, Study};

#[derive(Debug, thiserror::Error)]
#[error("stopped by a signal; the same command goes on from here")]
pub(super) struct Interrupted;

#[derive(clap::Args)]
pub(super) struct Limits {
    /// How many rollouts to run at once [default: 8; with a queue 32; for a local program or model, by the cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Have `worker` processes run the rollouts, through this PostgreSQL database
    #[cfg(feature = "queue")]
    #[arg(long, value_name = "POSTGRES_URL")]
    queue: Option<String>,
    #[command(flatten)]
    pub(super) budget: Budget,
}

impl Limits {
    async fn agent(&self, study: &Study, store: &Store) -> Result<Arc<dyn Agent>> {
        #[cfg(feature = "queue")]
        if let Some(url) = &self.queue {
            return Ok(Arc::new(crate::queue::Remote::connect(url, study).await?));
        }
        agents::connect(study, Arc::new(store.clone())).await
    }

    fn jobs(&self, study: &Study) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let default = match (study.spec.agent.kind, study.model().api()) {
            #[cfg(feature = "queue")]
            _ if self.queue.is_some() => 32,
            (AgentKind::Command, _) => cores.clamp(4, 8),
            // The embedded model is fastest with a full batch.
            (_, Api::Embedded) => (4 * cores).clamp(8, 16),
            _ => 8,
        };
        self.jobs.map_or(default, NonZeroUsize::get)
    }
}

/// Ends `work` on Ctrl-C or SIGTERM, which drops its processes and files.
pub(super) async fn interruptible<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        result = work => result,
        _ = interrupt.recv() => Err(Interrupted.into()),
        _ = terminate.recv() => Err(Interrupted.into()),
    }
}

pub(super) struct Session {
    pub(super) run: Run,
    agent: Arc<dyn Agent>,
    jobs: usize,
    _lock: File,
}

impl Session {
    /// Resumes the unfinished run of this command, study and `options`, or starts one.
    pub(super) async fn open(
        common: &Common,
        command: &str,
        study: &Study,
        limits: &Limits,
        options: Value,
    ) -> Result<Self> {
        let store = Store::open(&common.runs_dir).await?;
        let fingerprint = Digest::of(&(command, study.fingerprint()?, options));
        let lock = store.lock(&fingerprint)?;
        let (agent, jobs) = (limits.agent(study, &store).await?, limits.jobs(study));
        let unfinished = store.unfinished(command).await?;
        if let Some(row) = unfinished.iter().find(|row| row.fingerprint == fingerprint.as_str()) {
            tell(&format!("Resuming run {}.", row.id));
            let run = store.run(&row.id);
            run.reopen().await?;
            return Ok(Self { run, agent, jobs, _lock: lock });
        }
        let file = std::path::absolute(&study.source.file)?;
        let mut of_study =
            unfinished.iter().filter(|row| file.as_os_str() == row.study_file.as_str());
        // One whose lock is held is still under way.
        if let Some(row) = of_study.find(|row| store.lock(&row.fingerprint.clone().into()).is_ok())
        {
            tell(&format!(
                "Run {} is unfinished, but the study or the options have changed since. Starting a new run.",
                row.id
            ));
        }
        let run = store.start(command, &fingerprint, study).await?;
        run.set_note(CONDITIONS, &study.conditions()?).await?;
        Ok(Self { run, agent, jobs, _lock: lock })
    }

    /// Takes up a run that is known.
    pub(super) async fn continuing(
        store: &Store,
        run: Run,
        study: &Study,
        limits: &Limits,
    ) -> Result<Self> {
        let lock = store.lock(&run.row().await?.fingerprint.into())?;
        let (agent, jobs) = (limits.agent(study, store).await?, limits.jobs(study));
        run.reopen().await?;
        Ok(Self { run, agent, jobs, _lock: lock })
    }

    /// Does `work` within `budget`, of which the run's earlier spending is a part, and records how
    /// it ended. `rollouts` is how many are expected.
    pub(super) async fn work<T>(
        &self,
        budget: Budget,
        rollouts: usize,
        work: impl AsyncFnOnce(&Dispatcher) -> Result<T>,
    ) -> Result<T> {
        let Self { run, agent, jobs, .. } = self;
        let purse = Purse::new(budget, *jobs, &run.spent().await?, run.row().await?.seconds);
        let dispatcher =
            Dispatcher::new(run.clone(), Arc::clone(agent), purse, Progress::new(rollouts), *jobs);
        let result = interruptible(work(&dispatcher)).await;
        dispatcher.progress.finish();
        let status = match &result {
            Ok(_) => Status::Finished,
            Err(error) if error.is::<Interrupted>() => Status::Stopped,
            Err(error) if error.is::<OutOfBudget>() || error.is::<DeadEnd>() => Status::Abandoned,
            Err(_) => Status::Failed,
        };
        let ended = self.run.end(status, dispatcher.purse.seconds()).await;
        result.and_then(|value| ended.map(|()| value))
    }
}
