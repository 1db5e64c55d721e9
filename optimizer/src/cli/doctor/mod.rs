//! `doctor`: checking a study before it spends anything much.

mod endpoint;
mod forecast;
mod graders;
mod judge;
mod labels;
mod power;

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::json;

use super::session::{Interrupted, Limits, Session};
use super::{Common, eval};
use crate::agents::Judge;
use crate::console::wording::counted;
use crate::load;
use crate::report::describe_spent;
use crate::search::{Allowance, shape};
use crate::study::{self, Budget, Study};
use crate::suites::Split;

const USUAL_ITERATIONS: usize = 8;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The study file [default: study.yaml, else the built-in quick start]
    study: Option<PathBuf>,
    /// Call no model, and so leave out the estimate of the cost
    #[arg(long, conflicts_with_all = ["pilot", "labels"])]
    no_model: bool,
    /// Run the seed on this many training tasks, for a closer estimate of the cost
    #[arg(long, value_name = "N", default_value_t = 0)]
    pilot: usize,
    /// Measure the judge against these replies, each with its task's `id` and your `label`
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Default, Serialize)]
struct Checkup {
    ok: bool,
    tasks: usize,
    train: usize,
    validation: usize,
    test: usize,
    references: usize,
    references_passed: usize,
    references_failed: Vec<String>,
    /// Tasks whose grader passes when nothing was done.
    passed_untouched: Vec<String>,
    /// The most that `optimize` would run.
    rollouts: Option<usize>,
    power: Option<power::Power>,
    /// The seed's first request and its reply, on one task.
    first_call_tokens: Option<u64>,
    first_call_usd: Option<f64>,
    endpoint: endpoint::Endpoint,
    judge: Option<judge::Measure>,
    cost: Option<forecast::Forecast>,
    problems: Vec<String>,
    #[serde(skip)]
    notes: Vec<String>,
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let study = load::study(study::source(args.study.as_deref())?, &common.runs_dir).await?;
    let labels = args.labels.as_deref().map(|file| labels::read(file, &study)).transpose()?;
    let budget = study.budget(args.limits.budget)?;
    let mut checkup = Checkup::of_plan(&study, budget);
    checkup.check_program(&study)?;
    if let Some(suite) = &study.suite {
        checkup.check_graders(suite.as_ref()).await?;
    }
    if !args.no_model {
        match checkup.check_models(&args, &study, &labels.unwrap_or_default(), budget, common).await
        {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => checkup.problems.push(format!("{error:#}")),
            Ok(()) => {}
        }
    }
    checkup.ok = checkup.problems.is_empty();
    common.print(&checkup, || checkup.text())?;
    if !checkup.ok {
        bail!("the study has {}", counted(checkup.problems.len(), "problem"));
    }
    Ok(())
}

impl Checkup {
    /// A study that cannot be searched can still be scored with `eval`, so these are only notes.
    fn of_plan(study: &Study, budget: Budget) -> Self {
        let splits = [Split::Train, Split::Validation, Split::Test];
        let [train, validation, test] = splits.map(|split| study.splits.get(split).len());
        let mut checkup =
            Self { tasks: train + validation + test, train, validation, test, ..Self::default() };
        checkup.notes.push(format!(
            "Study: {}: {train} training, {validation} validation, {test} test; {}.",
            counted(checkup.tasks, "task"),
            counted(study.space.len(), "knob")
        ));
        let empty = splits.into_iter().find_map(|split| study.tasks(split).err());
        let allowance = Allowance::new(budget, USUAL_ITERATIONS, shape(study), 2 * test);
        checkup.notes.push(match (empty, allowance.map_err(|fault| study.source.locate(fault))) {
            (Some(error), _) | (None, Err(error)) => format!("`optimize` would refuse it: {error}"),
            (None, Ok(allowance)) => {
                checkup.rollouts = allowance.budget.rollouts;
                let rollouts = counted(checkup.rollouts.unwrap_or_default(), "rollout");
                format!("Budget: `optimize` runs at most {rollouts}.")
            }
        });
        checkup.power = power::Power::of(test, study.objective());
        checkup.notes.extend(checkup.power.iter().map(ToString::to_string));
        checkup
    }

    fn check_program(&mut self, study: &Study) -> Result<()> {
        let folder = std::path::absolute(study.folder.join("."))?;
        if let Some(program) = study.spec.agent.run.first()
            && which::which_in(program, std::env::var_os("PATH"), folder).is_err()
        {
            self.problems.push(format!("the agent's program `{program}` was not found"));
        }
        Ok(())
    }

    /// A judge and a pilot are paid for through a run, which has the study's budget and a ledger.
    async fn check_models(
        &mut self,
        args: &Args,
        study: &Study,
        labels: &[labels::Label<'_>],
        budget: Budget,
        common: &Common,
    ) -> Result<()> {
        if let Some(suite) = &study.suite {
            self.check_endpoint(study, suite.as_ref()).await?;
        }
        let mut sample = forecast::Sample::default();
        if args.pilot > 0 || study.judged_share() > 0.0 {
            let options = json!([args.pilot, budget]);
            let session = Session::open(common, "doctor", study, &args.limits, options).await?;
            let work = session.work(budget, args.pilot + labels.len(), async |dispatcher| {
                if let Some(judge) = Judge::connect(study, dispatcher.agent.model()).await? {
                    sample.verdict = self.check_judge(&judge, labels, dispatcher).await?;
                }
                sample.rollouts = self.run_pilot(study, args.pilot, dispatcher).await?;
                let (run, spent) = (&session.run, session.run.spent().await?);
                let note = format!("Spent: {}, as run {}.", describe_spent(&spent), run.id);
                run.set_note(eval::RESULT, &(json!({"run": run.id, "spent": spent}), &note))
                    .await?;
                Ok(note)
            });
            let note = work.await?;
            self.notes.push(note);
        }
        self.forecast(study, &sample, budget);
        Ok(())
    }

    fn text(&self) -> String {
        let problems = self.problems.iter().map(|problem| format!("Problem: {problem}"));
        let lines = self.notes.iter().cloned().chain(problems);
        Vec::from_iter(lines.chain(self.ok.then(|| "No problem found.".into()))).join("\n")
    }
}
