//! `run`: one task with one configuration, in the current folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use async_trait::async_trait;
use harness_tuner_core::env::{EnvError, Environment, Sandbox, SandboxSpec, Shell, Workspace};
use harness_tuner_core::model::{Api, ModelSpec};
use harness_tuner_core::text::clip;
use harness_tuner_core::{
    Action, ConfigFile, Episode, Ledger, Models, Opening, StopReason, ToolResult,
};
use serde::Deserialize;
use serde_json::json;

use super::Common;
use crate::console::tell;
use crate::console::wording::{count, counted, inert, usd};
use crate::dispatch::OutOfBudget;
use crate::name_of;
use crate::study::{self, StudySpec};

#[derive(clap::Args)]
pub(super) struct Args {
    /// What to do
    task: String,
    /// A configuration, or a frozen file, which brings its model with it
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Take the sandbox's grants from this study, and the model unless the file is frozen [default: study.yaml]
    #[arg(long, value_name = "FILE")]
    study: Option<PathBuf>,
    /// A command that shows whether the task is done, for rules and stop rules to use
    #[arg(long, value_name = "COMMAND")]
    public_check: Option<String>,
    /// The model server's address, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The model's name
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// embedded, chat, responses or messages
    #[arg(long, value_parser = |name: &str| Api::deserialize(json!(name)))]
    api: Option<Api>,
    /// The name of the variable that holds the key
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
}

impl Args {
    fn model(&self, known: Option<ModelSpec>) -> Result<ModelSpec> {
        let known = known.unwrap_or_default();
        // A key belongs to the server that it was named for.
        let stays = self.base_url.is_none() || self.base_url == known.base_url;
        let model = ModelSpec {
            api: self.api.or(known.api.filter(|api| stays || *api != Api::Embedded)),
            base_url: self.base_url.clone().or(known.base_url.clone()),
            name: self.model.clone().or(known.name.clone()),
            api_key_env: self.api_key_env.clone().or(known.api_key_env.clone().filter(|_| stays)),
            ..known
        };
        if let Err(fault) = model.validate() {
            bail!(
                "the model: {}\n  fix: {}, with --base-url, --model or --api",
                fault.problem,
                fault.fix
            );
        }
        Ok(model)
    }
}

/// Shows each action as it runs.
struct Narrated(Shell);

#[async_trait]
impl Environment for Narrated {
    async fn open(&mut self) -> Result<Opening, EnvError> {
        self.0.open().await
    }

    async fn look(&mut self) -> Result<Option<String>, EnvError> {
        self.0.look().await
    }

    async fn act(&mut self, action: &Action) -> Result<ToolResult, EnvError> {
        tell(&inert(&format!("$ {}", clip(action.command().unwrap_or_default(), 400))));
        let result = self.0.act(action).await?;
        tell(&inert(clip(&result.shown(), 400).trim_end()));
        Ok(result)
    }
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let file = ConfigFile::read(&args.config)?;
    let tuned_with = file.frozen.as_ref().map(|frozen| frozen.tuned_with.clone());
    if let Some(tuned) = tuned_with
        .as_ref()
        .filter(|tuned| tuned.agent != "native" || tuned.tools != [Shell::tool().name])
    {
        bail!(
            "{} was tuned for the agent `{}` with the tools {}, and `run` is the native agent with a shell",
            args.config.display(),
            tuned.agent,
            json!(tuned.tools)
        );
    }
    let config = file.config()?;
    config.validate_tools(&[Shell::tool()]).map_err(|fault| file.locate(fault))?;

    let study_file =
        args.study.as_deref().or(Some(Path::new(study::DEFAULT_FILE)).filter(|file| file.exists()));
    let study = study_file.map(|file| study::read_spec(&study::source(Some(file))?)).transpose()?;
    let (model, selector) = match (tuned_with, &study) {
        (Some(tuned), _) => (tuned.model, tuned.selector),
        (None, Some(study)) => (study.model.clone(), study.selector.clone()),
        (None, None) => (None, None),
    };
    let sandbox = sandbox(study_file.zip(study.as_ref()), common).await?;
    let models = Models::connect(&args.model(model)?, selector.as_ref()).await?;
    let shell = Shell::new(sandbox, Workspace::existing(Path::new("."))?, &args.task)
        .with_public_check(args.public_check.as_deref());

    let mut ledger = Ledger::default();
    let outcome = Episode { config: &config, models: &models, seed: 0 }
        .run(&mut Narrated(shell), &mut ledger)
        .await;
    let totals = ledger.totals();
    let money = totals.usd.map(|total| format!(", {}", usd(total))).unwrap_or_default();
    tell(&format!(
        "Spent {}, {} tokens{money}.",
        counted(totals.calls as usize, "call"),
        count(totals.usage.tokens() as f64)
    ));
    let outcome = outcome?;
    let reply = outcome.transcript.final_reply();
    let json = json!({"reply": reply, "stop": outcome.stop, "spent": totals, "transcript": outcome.transcript});
    common.print(&json, || {
        reply.map_or_else(|| format!("Stopped: {}", name_of(&outcome.stop)), String::from)
    })?;
    match outcome.stop {
        StopReason::Finished | StopReason::Done | StopReason::PublicCheckPassed => Ok(()),
        limit => {
            bail!(OutOfBudget(format!("the task was stopped by a limit: {}", name_of(&limit))))
        }
    }
}

/// The study, its tasks and the runs may lie in the current folder, and stay hidden all the same.
async fn sandbox(study: Option<(&Path, &StudySpec)>, common: &Common) -> Result<Sandbox> {
    let mut hidden = vec![std::path::absolute(&common.runs_dir)?];
    let Some((file, study)) = study else {
        return Ok(Sandbox::new(&SandboxSpec::default(), &std::env::current_dir()?, &hidden).await?);
    };
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file);
    hidden.extend(study.suite.path.iter().map(|tasks| folder.join(tasks)).chain([file.clone()]));
    Ok(Sandbox::new(&study.sandbox, folder, &hidden).await?)
}
