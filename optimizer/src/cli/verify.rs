//! `verify`: checking a run's record offline.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use harness_tuner_core::{Call, CallStatus, Config, ConfigFile, Digest, Frozen, Outcome, Role};
use serde::{Deserialize, Serialize};

use super::Common;
use crate::console::wording::counted;
use crate::dispatch::cost_of;
use crate::store::{FROZEN, Rollout, Run, Status, Store};

const LISTED_PROBLEMS: usize = 20;

#[derive(Default, Serialize)]
struct Findings {
    run: String,
    ok: bool,
    rollouts: usize,
    certificates: usize,
    calls: usize,
    problems: Vec<String>,
}

pub(super) async fn run(name: &str, common: &Common) -> Result<()> {
    let run = Store::open_existing(&common.runs_dir).await?.find(name).await?;
    let mut findings = Findings { run: run.id.clone(), ..Findings::default() };
    // A row that no longer reads is a finding too.
    if let Err(error) = findings.check(&run).await {
        findings.problems.push(format!("a row cannot be read: {error:#}"));
    }
    findings.ok = findings.problems.is_empty();
    common.print(&findings, || {
        let Findings { rollouts, certificates, calls, problems, .. } = &findings;
        let checked = format!(
            "Checked {}, {} and {} of run {}.",
            counted(*rollouts, "rollout"),
            counted(*certificates, "certificate"),
            counted(*calls, "call"),
            run.id
        );
        let listed: String =
            problems.iter().take(LISTED_PROBLEMS).map(|problem| format!("\n  {problem}")).collect();
        checked + if findings.ok { " All hold." } else { &listed }
    })?;
    if !findings.ok {
        bail!(
            "the record of run {} does not hold: {}",
            run.id,
            counted(findings.problems.len(), "problem")
        );
    }
    Ok(())
}

impl Findings {
    async fn check(&mut self, run: &Run) -> Result<()> {
        match (run.changed_tables().await?, run.row().await?.status) {
            (Some(tables), _) => self.problems.extend(
                tables.iter().map(|table| format!("rows of `{table}` changed after the run ended")),
            ),
            (None, Status::Running | Status::Stopped | Status::Failed) => {}
            (None, Status::Finished | Status::Abandoned) => {
                self.problems.push("the run's seal is missing".into())
            }
        }
        let configs = run.configs().await?;
        let edited = configs.iter().filter(|(hash, body)| Digest::of(body) != **hash);
        self.problems
            .extend(edited.map(|(hash, _)| {
                format!("configuration {} does not match its hash", hash.short())
            }));
        self.check_frozen(run, &configs).await?;
        for (rollout, config) in run.all_graded().await? {
            let (outcome, calls) = (run.outcome(rollout.id).await?, run.calls(rollout.id).await?);
            self.rollouts += 1;
            self.calls += calls.len();
            let checked = check_cost(&rollout, &calls).and_then(|()| {
                match (&outcome, configs.get(&config)) {
                    (_, None) => Err("its configuration is missing".into()),
                    (None, _) => Ok(0),
                    (Some(outcome), Some(config)) => {
                        check_transcript(&rollout, outcome, config, &calls)
                    }
                }
            });
            match checked {
                Ok(certificates) => self.certificates += certificates,
                Err(problem) => self.problems.push(format!("rollout {}: {problem}", rollout.id)),
            }
        }
        Ok(())
    }

    async fn check_frozen(
        &mut self,
        run: &Run,
        configs: &BTreeMap<Digest, serde_json::Value>,
    ) -> Result<()> {
        let Some(recorded) = run.note::<Frozen>(FROZEN).await? else { return Ok(()) };
        match ConfigFile::read(&run.frozen_file()) {
            Err(error) => {
                self.problems.push(format!("{}: {}", error.file.display(), error.problem))
            }
            Ok(file) if file.frozen.as_ref() != Some(&recorded) => {
                self.problems.push("the frozen file is not the one recorded".into())
            }
            Ok(file) if !configs.contains_key(&Digest::of(&file.value)) => {
                self.problems.push("the frozen configuration is none of the run's".into())
            }
            Ok(_) => {}
        }
        Ok(())
    }
}

fn check_cost(rollout: &Rollout, calls: &[Call]) -> Result<(), String> {
    let cost = cost_of(calls);
    let ledger = (cost.unknown == 0).then(|| (cost.usage.tokens() as i64, cost.usd));
    let agrees = ledger == rollout.tokens.map(|tokens| (tokens, rollout.usd))
        && cost.calls == u64::from(rollout.model_calls);
    if agrees || rollout.derived_from.is_some() {
        Ok(())
    } else {
        Err("its cost is not the sum of its calls".into())
    }
}

fn check_transcript(
    rollout: &Rollout,
    outcome: &Outcome,
    config: &serde_json::Value,
    calls: &[Call],
) -> Result<usize, String> {
    let transcript = &outcome.transcript;
    let config = Config::deserialize(config).map_err(|error| error.to_string())?;
    let certificates =
        harness_tuner_core::verify(&config, transcript).map_err(|found| found.to_string())?;
    let answered = |role| {
        calls
            .iter()
            .filter(|call| {
                call.role == role
                    && matches!(call.status, CallStatus::Answered | CallStatus::Cached)
            })
            .count()
    };
    let asked =
        transcript.turns.len() + transcript.steps().filter(|step| step.called_anyway).count();
    let selected = transcript.steps().filter(|step| step.selection.is_some()).count();
    if rollout.derived_from.is_none()
        && (answered(Role::Task) < asked || answered(Role::Selector) != selected)
    {
        return Err("the ledger's calls are not the transcript's".into());
    }
    if certificates != rollout.reused_steps as usize {
        return Err("its count of reused steps is not the transcript's".into());
    }
    Ok(certificates)
}
