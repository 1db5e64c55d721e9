//! Loading the suite that a study names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use harness_tuner_core::input::{Invalid, Source};

use super::{AgentKind, StudySpec, SuiteKind};
use crate::suites::coding::{Coding, CodingSet};
use crate::suites::miniwob::MiniWob;
use crate::suites::tasks::{TaskFile, read_records};
use crate::suites::{Suite, Task, Workbench};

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
    if spec.kind != SuiteKind::Miniwob
        && (spec.pages.is_some() || spec.split_by.is_some() || !spec.families.is_empty())
    {
        return Err(at(
            "suite.kind",
            "only MiniWoB++ has `families`, `pages` and `split_by`",
            "remove them, or set `kind: miniwob`",
        )
        .into());
    }
    let required = || {
        path.as_deref()
            .ok_or_else(|| at("suite", "`path` is missing", "add the path of the task file"))
    };
    let base = std::path::absolute(folder.join("."))?;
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
