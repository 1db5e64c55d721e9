//! What a task starts from: a commit, files over it, and a setup command.

use std::sync::Arc;
use std::time::Duration;

use harness_tuner_core::env::{EnvError, Job, Sandbox, Workspace};
use harness_tuner_core::text::clip;
use serde::Serialize;
use tokio::sync::OnceCell;

use super::file_work;
use super::files::{Files, copy_folder};
use super::git::{FIRST_COMMIT, Revision};

/// A setup may build a whole project.
const SETUP_TIME: Duration = Duration::from_secs(3600);

#[derive(Serialize)]
pub(super) struct Start {
    pub revision: Option<Revision>,
    files: Option<Arc<Files>>,
    setup: Option<String>,
    /// The result of the commands, which run once for all the trials of all tasks that start so.
    #[serde(skip)]
    prepared: OnceCell<Arc<Workspace>>,
}

impl Start {
    pub(super) fn new(
        revision: Option<Revision>,
        files: Option<Arc<Files>>,
        setup: Option<String>,
    ) -> Self {
        Self { revision, files, setup, prepared: OnceCell::new() }
    }

    /// A new workspace for one trial.
    pub(super) async fn workspace(&self, sandbox: &Sandbox) -> Result<Workspace, EnvError> {
        if self.revision.is_none() && self.setup.is_none() {
            return match self.files {
                Some(_) => self.build(sandbox).await,
                None => Ok(Workspace::on_demand()),
            };
        }
        let build = async || self.build(sandbox).await.map(Arc::new);
        let prepared = Arc::clone(self.prepared.get_or_try_init(build).await?);
        let copy = Workspace::empty()?;
        file_work(move || {
            copy_folder(prepared.path(), copy.path())?;
            copy_folder(&prepared.home(), &copy.home()).map(|()| copy)
        })
        .await
    }

    /// What the setup left, if there is one and it has run.
    pub(super) fn prepared(&self) -> Option<&Workspace> {
        self.prepared.get().map(Arc::as_ref)
    }

    async fn build(&self, sandbox: &Sandbox) -> Result<Workspace, EnvError> {
        let (revision, files) = (self.revision.clone(), self.files.clone());
        let workspace = Workspace::empty()?;
        let workspace = file_work(move || {
            revision
                .iter()
                .try_for_each(|revision| revision.check_out(workspace.path(), |_| true))?;
            files.iter().try_for_each(|files| files.place(workspace.path())).map(|()| workspace)
        })
        .await?;
        let first_commit = self.revision.as_ref().map(|_| FIRST_COMMIT);
        for (name, command) in [("git", first_commit), ("its `setup`", self.setup.as_deref())] {
            let Some(command) = command else { continue };
            let job = Job { timeout: Some(SETUP_TIME), ..Job::shell(command) };
            let finished = sandbox.run(&workspace, &job).await?;
            if finished.code != 0 {
                return Err(EnvError(format!(
                    "{name} ended with exit code {}\n{}\n  fix: it runs in the sandbox, so grant \
                     the paths or the network that it needs under `sandbox`",
                    finished.code,
                    clip(&finished.shown(), 2000),
                )));
            }
        }
        Ok(workspace)
    }
}
