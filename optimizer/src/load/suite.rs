//! Loading the suite that a study names.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use harness_tuner_core::Digest;
use harness_tuner_core::input::{Invalid, Source, fix_for};
use serde::Deserialize;

use crate::name_of;
use crate::study::{AgentKind, StudySpec, SuiteKind, SuiteSpec};
use crate::suites::bridge::{Bridge, BuiltIn, Launch, Setup};
use crate::suites::coding::{Coding, CodingSet};
use crate::suites::miniwob::MiniWob;
use crate::suites::questions::{Options, QuestionSet, Questions};
use crate::suites::tasks::{TaskFile, read_records};
use crate::suites::{Selection, Suite, Task, Workbench};

type Loaded = (Option<Arc<dyn Suite>>, Vec<Arc<Task>>);

pub(super) async fn load(
    source: &Source,
    study: &StudySpec,
    folder: &Path,
    hidden: Vec<PathBuf>,
) -> Result<Loaded> {
    let spec = &study.suite;
    let at = |path, problem: &str, fix: &str| source.locate(Invalid::new(path, problem, fix));
    let path = spec.path.as_ref().map(|path| folder.join(path));
    if let Some(missing) = path.as_ref().filter(|path| !path.exists()) {
        let problem = format!("{} does not exist", missing.display());
        return Err(at(
            "suite.path",
            &problem,
            "give the task file's path, relative to the study; `harness-tuner tasks` makes one",
        )
        .into());
    }
    check_fields(spec).map_err(|fault| source.locate(fault.under("suite")))?;
    let required = || {
        path.as_deref()
            .ok_or_else(|| at("suite", "`path` is missing", "add the path of the task file"))
    };
    let base = std::path::absolute(folder.join("."))?;
    let selection = Selection { shares: spec.split, max_tasks: spec.max_tasks.clone() };
    // Harbor's tasks set their own limits, some of hours.
    let hours = if spec.kind == SuiteKind::Harbor { 24 } else { 1 };
    let timeout =
        Duration::from_secs(spec.timeout_seconds.map_or(hours * 3600, |limit| limit.get().into()));
    let questions = |set, workbench| -> Result<Arc<dyn Suite>> {
        let options = Options::deserialize(&spec.options).map_err(|error| {
            source.locate(Invalid::new("suite.options", &error, fix_for(&error.to_string())))
        })?;
        Ok(Arc::new(Questions::load(set, required()?, options, &selection, workbench)?))
    };
    let setup = Setup {
        path: path.as_deref().map(std::path::absolute).transpose()?,
        options: spec.options.clone(),
    };
    let workbench =
        Workbench { sandbox: study.sandbox.clone(), mcp: spec.mcp.clone(), base, hidden };
    let suite: Arc<dyn Suite> = match (spec.kind, study.agent.kind == AgentKind::Command) {
        (SuiteKind::Tasks, true) => {
            return Ok((None, read_records(required()?)?.into_iter().map(Arc::new).collect()));
        }
        (_, true) => {
            return Err(at(
                "suite.kind",
                "a program that grades itself takes its tasks from a file",
                "use `kind: tasks`",
            )
            .into());
        }
        (SuiteKind::Tasks, false) => Arc::new(TaskFile::load(required()?, workbench)?),
        (SuiteKind::Humaneval, false) => {
            Arc::new(Coding::load(CodingSet::HumanEval, path.as_deref(), workbench).await?)
        }
        (SuiteKind::Mbpp, false) => {
            Arc::new(Coding::load(CodingSet::Mbpp, Some(required()?), workbench).await?)
        }
        (SuiteKind::Aime, false) => questions(QuestionSet::Aime, workbench)?,
        (SuiteKind::Searchqa, false) => questions(QuestionSet::SearchQa, workbench)?,
        (SuiteKind::Livemath, false) => questions(QuestionSet::LiveMath, workbench)?,
        (SuiteKind::Environment, false) => {
            let launch = own_program(&spec.run, &workbench.base, timeout).ok_or_else(|| {
                at("suite", "`run` is missing", "add the program, such as `run: [python3, env.py]`")
            })?;
            Arc::new(Bridge::load(launch, setup, &selection).await?)
        }
        (kind @ (SuiteKind::Alfworld | SuiteKind::Gaia2 | SuiteKind::Harbor), false) => {
            let built_in = match kind {
                SuiteKind::Gaia2 => BuiltIn::GAIA2,
                SuiteKind::Harbor => required().map(|_| BuiltIn::HARBOR)?,
                _ => required().map(|_| BuiltIn::ALFWORLD)?,
            };
            let launch = built_in.launch(&spec.packages, workbench.base, timeout).await?;
            Arc::new(Bridge::load(launch, setup, &selection).await?)
        }
        (SuiteKind::Miniwob, false) => {
            let first = u64::from(spec.first_page);
            let seeds = first..first + u64::from(spec.pages.unwrap_or(10));
            let suite = MiniWob::new(
                MiniWob::pages().await?,
                &spec.families,
                seeds,
                spec.split,
                spec.split_by.unwrap_or_default(),
            );
            Arc::new(suite.map_err(|fault| source.locate(fault.under("suite")))?)
        }
    };
    let tasks = suite.tasks().to_vec();
    Ok((Some(suite), tasks))
}

/// Refuses a field that this kind of suite would pass over.
fn check_fields(spec: &SuiteSpec) -> Result<(), Invalid> {
    use SuiteKind::*;
    let fixed_sets = [Aime, Searchqa, Livemath, Environment, Alfworld, Gaia2, Harbor];
    let fields: [(_, _, &[_]); 9] = [
        ("families", !spec.families.is_empty(), &[Miniwob]),
        ("pages", spec.pages.is_some(), &[Miniwob]),
        ("split_by", spec.split_by.is_some(), &[Miniwob]),
        ("run", !spec.run.is_empty(), &[Environment]),
        ("options", !spec.options.is_empty(), &fixed_sets),
        ("max_tasks", !spec.max_tasks.is_empty(), &fixed_sets),
        ("packages", !spec.packages.is_empty(), &[Alfworld, Gaia2, Harbor]),
        (
            "timeout_seconds",
            spec.timeout_seconds.is_some(),
            &[Environment, Alfworld, Gaia2, Harbor],
        ),
        ("mcp", !spec.mcp.is_empty(), &[Tasks, Humaneval, Mbpp]),
    ];
    let stray = fields.iter().find(|(_, is_given, kinds)| *is_given && !kinds.contains(&spec.kind));
    let Some((field, _, kinds)) = stray else { return Ok(()) };
    let kinds: Vec<_> = kinds.iter().map(name_of).collect();
    Err(Invalid::new(
        field,
        format!("a suite of kind `{}` has no `{field}`", name_of(&spec.kind)),
        format!("remove it, or set `kind` to {}", kinds.join(" or ")),
    ))
}

/// How to start the user's own environment.
fn own_program(run: &[String], folder: &Path, timeout: Duration) -> Option<Launch> {
    let (program, arguments) = run.split_first()?;
    let files = run.iter().map(|word| folder.join(word)).filter(|path| path.is_file());
    let files: Vec<_> =
        files.filter_map(|file| Some(Digest::of_bytes(&std::fs::read(file).ok()?))).collect();
    Some(Launch {
        program: program.into(),
        arguments: arguments.iter().map(Into::into).collect(),
        folder: folder.into(),
        timeout,
        version: Digest::of(&(run, files)),
    })
}
