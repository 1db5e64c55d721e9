//! Loading a study. All of it is checked here, before any model is called.

mod dialogues;
mod suite;

use std::path::Path;

use anyhow::Result;
use harness_tuner_core::input::Source;
use harness_tuner_core::model::Api;

use crate::agents::client::{self, Survey};
use crate::study::space::{self, Space};
use crate::study::{AgentKind, Checker, Seed, Splits, Study, read_spec};

/// Reads and checks a study, and starts what its tasks need. `runs` is kept from the agent.
pub async fn study(source: Source, runs: &Path) -> Result<Study> {
    let spec = read_spec(&source)?;
    let folder = source.file.parent().unwrap_or(Path::new("")).to_owned();
    let hidden = vec![std::path::absolute(&source.file)?, std::path::absolute(runs)?];
    let (suite, tasks) = suite::load(&source, &spec, &folder, hidden).await?;
    let splits = Splits::new(&tasks, spec.suite.split).map_err(|fault| source.locate(fault))?;
    let listed = spec
        .space
        .as_ref()
        .map(space::read)
        .transpose()
        .map_err(|fault| source.locate(fault.under("space")))?;
    let written_seed = Seed::read(&source, &spec, &folder)?;

    let (mut tools, settings) = match &suite {
        Some(suite) => (suite.prepare().await?, suite.settings()),
        None => Default::default(),
    };
    let (program, mut shared_check) = (spec.agent.kind.program(), None);
    if let Some(suite) = suite.as_deref() {
        if spec.agent.kind.is_behind_gateway() {
            Survey { tools, check: shared_check, .. } =
                client::survey(&spec, &folder, suite).await?;
        }
        dialogues::check(suite, spec.agent.kind, &tools).map_err(|fault| source.locate(fault))?;
    }
    let checker = Checker::new(spec.agent.kind, tools.clone(), settings.clone());
    let mut seed = written_seed.checked(&checker)?;
    if let Some(check) = shared_check.filter(|_| seed["tools"]["check"].is_null()) {
        seed["tools"]["check"] = check.into();
    }
    let space = match (listed, program) {
        (Some(space), _) => space,
        (None, Some(program)) => space::behind_gateway(&tools, program.core_tools()),
        (None, None) if spec.agent.kind == AgentKind::Proxied => {
            space::proxied(&tools, !seed["tools"]["check"].is_null())
        }
        (None, None) if spec.agent.kind == AgentKind::Command => Space::new(),
        (None, None) => space::everything(
            &tools,
            settings,
            spec.model.as_ref().is_some_and(|model| model.api() != Api::Embedded),
        ),
    };
    let study = Study { source, spec, folder, suite, tools, splits, checker, seed, space };
    study.check_space()?;
    Ok(study)
}
