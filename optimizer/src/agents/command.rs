//! Any program as an agent: one process is one rollout, and it grades itself.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use harness_tuner_core::process::Supervised;
use harness_tuner_core::{Call, CallStatus, Ledger, Price, Role, Usage, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::own::{converse, spawn};
use super::{Agent, Fault, Graded, Job};
use crate::study::{AgentSpec, Study};
use crate::suites::Grade;

pub(super) struct Program {
    spec: AgentSpec,
    folder: PathBuf,
    price: Option<Price>,
}

#[derive(Deserialize)]
struct Report {
    /// True or false, or a score from 0 to 1.
    success: Value,
    usage: Option<ReportedUsage>,
    feedback: Option<String>,
}

/// Strict, because a count under another name would be read as zero.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReportedUsage {
    input: Option<u64>,
    cached_input: Option<u64>,
    cache_write: Option<u64>,
    output: Option<u64>,
}

impl ReportedUsage {
    fn known(self) -> Option<Usage> {
        let counts = [self.input, self.cached_input, self.cache_write, self.output];
        let [input, cached_input, cache_write, output] = counts.map(Option::unwrap_or_default);
        counts.iter().any(Option::is_some).then_some(Usage {
            input,
            cached_input,
            cache_write,
            output,
        })
    }
}

impl Program {
    pub(super) fn new(study: &Study) -> Self {
        Self {
            spec: study.spec.agent.clone(),
            folder: study.folder.clone(),
            price: study.model().price,
        }
    }

    async fn run(
        &self,
        mut process: Supervised,
        job: &Job,
    ) -> Result<(Grade, Option<Usage>), Fault> {
        let input =
            json!({"config": job.config, "task": job.task.record, "replicate": job.replicate});
        let limit = Duration::from_secs(self.spec.timeout_seconds.unwrap_or(3600));
        let Ok(ended) =
            tokio::time::timeout(limit, converse(&mut process, format!("{input}\n"))).await
        else {
            return Ok((
                Grade::passed(false, format!("timed out after {} s", limit.as_secs())),
                None,
            ));
        };
        let (status, output, errors) =
            ended.map_err(|error| Fault::Infrastructure(format!("running the agent: {error}")))?;
        if !status.success() {
            return Err(Fault::Infrastructure(format!(
                "the agent ended with {status}: {}",
                text::clip(errors.trim(), 1000)
            )));
        }
        read_report(&output).map_err(|problem| {
            let shape = r#"{"success": true, "usage": {"input": 900, "output": 100}}"#;
            Fault::Infrastructure(format!(
                "the agent's standard output must end with JSON like {shape}: {problem}"
            ))
        })
    }
}

fn read_report(output: &str) -> Result<(Grade, Option<Usage>), String> {
    // Programs log to standard output too, so the report is the last object that starts a line.
    let start = output.rfind("\n{").unwrap_or(0);
    let report: Report =
        serde_json::from_str(&output[start..]).map_err(|error| error.to_string())?;
    let score = report.success.as_bool().map(f64::from).or(report.success.as_f64());
    let score = score
        .filter(|score| (0.0..=1.0).contains(score))
        .ok_or("`success` is not true, false, or from 0 to 1")?;
    let feedback = text::clip(&report.feedback.unwrap_or_default(), 4000).into_owned();
    Ok((Grade { score, feedback }, report.usage.and_then(ReportedUsage::known)))
}

#[async_trait]
impl Agent for Program {
    async fn roll_out(&self, job: &Job, ledger: &mut Ledger) -> Result<Graded, Fault> {
        let bound = self.spec.max_tokens_per_rollout.unwrap_or(0);
        let usd =
            self.price.map_or(0.0, |price| price.at_most(bound, 0).max(price.at_most(0, bound)));
        let ticket = ledger.reserve(Role::Task, bound, usd).await?;
        let started = Instant::now();
        let result = self.run(spawn(&self.spec.run, &self.folder, &[])?, job).await;
        let usage = result.as_ref().ok().and_then(|(_, usage)| *usage);
        let call = Call {
            role: Role::Task,
            turn: 0,
            attempt: 1,
            status: if result.is_ok() { CallStatus::Answered } else { CallStatus::Broken },
            usage,
            reasoning: 0,
            usd: self.price.zip(usage).map(|(price, usage)| price.usd(usage)),
            millis: started.elapsed().as_millis() as u64,
            error: result.as_ref().err().map(ToString::to_string),
        };
        ledger.record(ticket, call).await?;
        Ok(Graded { grade: result?.0, outcome: None })
    }
}
