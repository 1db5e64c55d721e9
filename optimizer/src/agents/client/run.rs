//! One run of an outside agent, with a gateway of its own. An agent that we know runs in the
//! sandbox, where that is its only way out.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::FutureExt;
use harness_tuner_core::env::{EnvError, Finished, Isolation, Job, Shell};
use harness_tuner_core::gateway::{self, Event, Gateway, Options, Policy, Tenant};
use harness_tuner_core::model::ModelSpec;
use harness_tuner_core::{Action, Config};
use tokio::net::UnixListener;
use tokio::sync::{mpsc, oneshot};

use super::proxied;
use crate::agents::Fault;
use crate::clients::Program;
use crate::study::StudySpec;
use crate::suites::{Suite, Task, Trial};

const SOCKET: &str = "gateway.sock";
const DEFAULT_TIMEOUT_SECONDS: u64 = 3600;
/// How long the gateway gets to account for the calls that were under way when the agent ended.
const SETTLING: Duration = Duration::from_secs(10);

pub(super) struct Runner {
    /// `None` for a user's own.
    pub(super) program: Option<Program>,
    /// The program and any arguments of the study's own.
    pub(super) command: Vec<String>,
    /// The study's folder.
    pub(super) folder: PathBuf,
    pub(super) model: ModelSpec,
    /// The variable that the real key is in.
    pub(super) key_name: Option<String>,
    pub(super) timeout: Duration,
}

/// An opened trial, and its task as the agent takes it.
pub(super) struct Work {
    pub(super) trial: Box<dyn Trial>,
    pub(super) check: Option<String>,
    /// The task as the user put it.
    pub(super) prompt: String,
    task: String,
}

pub(super) trait Listener {
    /// Returns whether the agent may go on.
    fn hear(&mut self, event: Event) -> impl Future<Output = bool> + Send;
}

fn shell(trial: &dyn Trial) -> Result<&Shell, Fault> {
    trial.shell().ok_or_else(|| {
        Fault::Fatal("this agent works only on tasks that are done in a folder".into())
    })
}

impl Runner {
    pub(super) fn new(StudySpec { agent, model, .. }: &StudySpec, folder: &Path) -> Self {
        let (program, model) = (agent.kind.program(), model.clone().unwrap_or_default());
        let usual = program.filter(|_| agent.run.is_empty());
        Self {
            program,
            command: usual
                .map_or_else(|| agent.run.clone(), |usual| vec![usual.command().0.into()]),
            folder: folder.into(),
            key_name: model.api_key_env.clone(),
            model,
            timeout: Duration::from_secs(agent.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS)),
        }
    }

    pub(super) async fn prepare(
        &self,
        suite: &dyn Suite,
        task: &Task,
        config: &Config,
    ) -> Result<Work, Fault> {
        let mut trial = suite.trial(task, &config.env).await?;
        let opening = trial.open().await?;
        let check = opening.public_check.as_ref().and_then(Action::command).map(String::from);
        let task = match (self.program, &check) {
            (None, _) => {
                proxied::input(task, &opening, suite.dialogue(task), shell(trial.as_ref())?)
            }
            (_, Some(check)) => format!("{}\nCheck your work with: {check}", opening.task),
            (_, None) => opening.task.clone(),
        };
        Ok(Work { trial, check, prompt: opening.task, task })
    }

    /// `None` if the listener ended the run.
    pub(super) async fn run(
        &self,
        Work { trial, task, .. }: &mut Work,
        policy: Policy,
        listener: &mut impl Listener,
    ) -> Result<Option<Finished>, Fault> {
        let (shell, task) = (shell(trial.as_ref())?, task.as_str());
        let token = format!("{:032x}", rand::random::<u128>());
        let (events, mut heard) = mpsc::unbounded_channel();
        let upstream = self.model.base_url.as_deref().unwrap_or_default().parse();
        let options = Options {
            price: self.model.price,
            tenant: Some(Tenant { token: token.clone(), model: self.model.clone(), events }),
            ..Options::new(upstream.map_err(EnvError::during("`base_url`"))?)
        };
        let (gateway, (serving, ended)) =
            (Gateway::new(policy, options)?, oneshot::channel::<()>());
        let (ended, unopened) =
            (ended.map(drop), EnvError::during("cannot open the gateway's socket"));
        let mut process = match self.program {
            None => {
                let (port, address) =
                    gateway::listen((Ipv4Addr::LOCALHOST, 0).into()).map_err(unopened)?;
                tokio::spawn(gateway.serve(port, ended));
                async move { proxied::run(self, task, &format!("http://{address}"), &token).await }
                    .boxed()
            }
            Some(program) if shell.sandbox().isolation() == Isolation::Bubblewrap => {
                let job = self
                    .job(program, shell, task, &token)
                    .map_err(EnvError::during("cannot start the agent"))?;
                let socket =
                    UnixListener::bind(shell.workspace().tmp().join(SOCKET)).map_err(unopened)?;
                tokio::spawn(gateway.serve(socket, ended));
                async move { Ok(shell.sandbox().run(shell.workspace(), &job).await?) }.boxed()
            }
            Some(_) => {
                let problem = "an outside agent needs bubblewrap, which alone can give it a way to the gateway and no other";
                return Err(Fault::Fatal(problem.into()));
            }
        };
        let finished = loop {
            tokio::select! {
                biased;
                Some(event) = heard.recv() => if !listener.hear(event).await { break Ok(None) },
                finished = &mut process => break finished.map(Some),
            }
        };
        drop((process, serving));
        while let Ok(Some(event)) = tokio::time::timeout(SETTLING, heard.recv()).await {
            if !matches!(event, Event::Reserve { .. }) {
                listener.hear(event).await;
            }
        }
        finished
    }

    /// The sandbox has a network of its own, so this program's `relay` joins a port in there to
    /// the gateway's socket.
    fn job(
        &self,
        program: Program,
        shell: &Shell,
        task: &str,
        token: &str,
    ) -> std::io::Result<Job> {
        // A port that is free out here, in case the study shares the network.
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let launch =
            program.launch(&format!("http://127.0.0.1:{port}"), token, self.model.name(), task);
        let (file, settings) = launch.settings;
        std::fs::write(shell.workspace().home().join(file), settings)?;
        let this_program = std::env::current_exe()?;
        let relay = [
            &*this_program.to_string_lossy(),
            "relay",
            &port.to_string(),
            &format!("/tmp/{SOCKET}"),
            "--",
        ];
        Ok(Job {
            env: launch
                .variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            read: [this_program.clone()].into_iter().chain(self.node_modules()).collect(),
            timeout: Some(self.timeout),
            ..Job::new(
                relay
                    .map(String::from)
                    .into_iter()
                    .chain(self.command.clone())
                    .chain(launch.arguments),
            )
        })
    }

    /// Codex's script finds its binary in a package beside its own.
    fn node_modules(&self) -> Option<PathBuf> {
        let script = which::which(self.command.first()?).ok()?.canonicalize().ok()?;
        script.ancestors().find(|folder| folder.ends_with("node_modules")).map(PathBuf::from)
    }
}
