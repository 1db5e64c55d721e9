//! `eval`: scoring given configurations on a split.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use harness_tuner_core::{ConfigFile, Digest};
use serde::Serialize;
use serde_json::{Value, json};

use super::Common;
use super::session::{Limits, Session};
use crate::load;
use crate::report::{Arm, arms_table, describe_spent};
use crate::store::{Batch, Candidate, Phase, Run, Spent};
use crate::study::{self, Budget, Study};
use crate::suites::{Split, Task};

/// The note that holds an evaluation's result, as JSON and as text.
pub(super) const RESULT: &str = "result";

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
enum Part {
    Train,
    Validation,
    Test,
    All,
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// The study file [default: study.yaml, else the built-in quick start]
    study: Option<PathBuf>,
    /// A configuration or a frozen file [default: the study's seed]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The tasks to score it on
    #[arg(long, value_enum, default_value_t = Part::Train)]
    split: Part,
    /// Rollouts of each task
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    replicates: u16,
    #[command(flatten)]
    limits: Limits,
}

pub(super) struct Evaluation {
    pub(super) run: Run,
    /// One for each configuration.
    pub(super) arms: Vec<Arm>,
    pub(super) spent: Spent,
}

impl Args {
    /// The study, and the configuration to score.
    pub(super) async fn load(&self, common: &Common) -> Result<(Study, Value)> {
        let file = self.config.as_deref().map(ConfigFile::read).transpose()?;
        let study = load::study(study::source(self.study.as_deref())?, &common.runs_dir).await?;
        let config =
            file.map_or_else(|| Ok(study.seed.clone()), |file| study.checker.check_file(&file))?;
        Ok((study, config))
    }

    fn tasks(&self, study: &Study) -> Result<Vec<Arc<Task>>> {
        Ok(match self.split {
            Part::Train => study.tasks(Split::Train)?.to_vec(),
            Part::Validation => study.tasks(Split::Validation)?.to_vec(),
            Part::Test => study.tasks(Split::Test)?.to_vec(),
            Part::All => study.splits.all().map(|(_, task)| Arc::clone(task)).collect(),
        })
    }

    /// Scores named configurations, and has `present` make the result into JSON and text.
    pub(super) async fn evaluate(
        &self,
        command: &str,
        common: &Common,
        study: &Study,
        configs: &[(&str, Value)],
        present: impl FnOnce(Evaluation) -> (Value, String),
    ) -> Result<()> {
        let tasks = self.tasks(study)?;
        let ids: Vec<_> =
            (0..self.replicates).flat_map(|_| tasks.iter().map(|task| task.id.clone())).collect();
        let rollouts = ids.len() * configs.len();
        // The command itself says how many rollouts there are, so the study's number does not apply.
        let budget =
            Budget { rollouts: self.limits.budget.rollouts, ..study.budget(self.limits.budget)? };
        if budget.rollouts.is_some_and(|cap| cap < rollouts) {
            bail!(
                "this takes {rollouts} rollouts\n  fix: raise --max-rollouts, or use a smaller split"
            );
        }
        let session = Session::open(
            common,
            command,
            study,
            &self.limits,
            json!([configs, self.split, self.replicates, budget]),
        )
        .await?;
        let working = session.work(budget, rollouts, async |dispatcher| {
            dispatcher.progress.stage("Evaluation");
            let plan = || {
                configs
                    .iter()
                    .map(|(name, config)| (Candidate::given(config.clone(), name), ids.clone()))
                    .collect()
            };
            let tried = dispatcher.run_batch(Batch::only(Phase::Eval), &tasks, plan).await?;
            let arm = |hash: Digest| {
                let own = tried.iter().filter(|tried| tried.trial.config == hash);
                Arm::with_subsets(own, &study.subsets())
            };
            let arms = configs.iter().map(|(_, config)| arm(Digest::of(config))).collect();
            let (mut json, text) = present(Evaluation {
                run: session.run.clone(),
                arms,
                spent: session.run.spent().await?,
            });
            json["seconds"] = dispatcher.purse.seconds().into();
            json["ungraded_rollouts"] =
                tried.iter().filter(|tried| tried.rollout.is_none()).count().into();
            session.run.set_note(RESULT, &(&json, &text)).await?;
            Ok((json, text))
        });
        let (json, text) = working.await?;
        common.print(&json, || text)
    }
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let (study, config) = args.load(common).await?;
    let name = args.config.as_ref().map_or("seed".into(), |file| file.display().to_string());
    let present = |Evaluation { run, arms, spent }| {
        let mut json = json!(arms[0]);
        (json["run"], json["spent"]) = (json!(run.id), json!(spent));
        (
            json,
            format!(
                "{}\n\nRun {} spent {}.",
                arms_table(&[(&name, &arms[0])]),
                run.id,
                describe_spent(&spent)
            ),
        )
    };
    args.evaluate("eval", common, &study, &[(&name, config)], present).await
}
