//! Rollouts in Harbor's Agent Trajectory Interchange Format.

use std::collections::BTreeMap;

use anyhow::Result;
use harness_tuner_core::model::Message;
use harness_tuner_core::{
    Call, Config, Controller, Digest, Role, Step, Totals, Transcript, Turn, Usage,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::store::{Record, Run};

/// A run's trajectories, read one at a time.
pub struct Trajectories {
    run: Run,
    configs: BTreeMap<Digest, Value>,
    records: std::vec::IntoIter<Record>,
}

impl Trajectories {
    pub async fn of(run: &Run) -> Result<Self> {
        let mut records = run.records().await?;
        // A derived rollout was never run: it is part of another.
        records.retain(|record| record.status != "derived");
        Ok(Self { run: run.clone(), configs: run.configs().await?, records: records.into_iter() })
    }

    /// The next rollout's id and trajectory.
    pub async fn next(&mut self) -> Result<Option<(i64, Value)>> {
        let Some(record) = self.records.next() else { return Ok(None) };
        let transcript = self.run.outcome(record.rollout).await?.map(|outcome| outcome.transcript);
        let transcript = transcript.unwrap_or_default();
        let mut calls = self.run.calls(record.rollout).await?;
        // Grading is no part of the agent's work.
        calls.retain(|call| call.role != Role::Judge);
        let config =
            self.configs.get(&record.config).and_then(|config| Config::deserialize(config).ok());

        // The first request, as the controller made it, has the system prompt and the tools offered.
        let opening = &transcript.opening;
        let request = Controller::new(&config.unwrap_or_default(), opening)
            .request(&Transcript::new(opening.clone()))
            .unwrap_or_default();
        let tools = request.tools.iter().map(|tool| {
            json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters}})
        });
        let mut steps = Vec::new();
        if !request.system.is_empty() {
            steps.push(json!({"source": "system", "message": request.system}));
        }
        let task = match request.messages.last() {
            Some(Message::User(task)) if !task.is_empty() => task,
            _ => &record.task,
        };
        steps.push(json!({"source": "user", "message": task}));
        steps.extend(agent_steps(&transcript.turns, &calls));
        for (id, step) in (1..).zip(&mut steps) {
            step["step_id"] = json!(id);
        }

        let totals = Totals::of(&calls);
        let known = Some(totals.usage).filter(|_| totals.unknown == 0);
        let trajectory = json!({
            "schema_version": "ATIF-v1.7",
            "session_id": format!("{}-{}", self.run.id, record.rollout),
            "agent": {"name": "harness-tuner", "version": env!("CARGO_PKG_VERSION"), "tool_definitions": tools.collect::<Vec<_>>()},
            "final_metrics": {
                "total_prompt_tokens": known.map(prompt_tokens),
                "total_completion_tokens": known.map(|usage| usage.output),
                "total_cached_tokens": known.map(|usage| usage.cached_input),
                "total_cost_usd": known.and(totals.usd),
                "total_steps": steps.len(),
            },
            "steps": steps,
            "extra": record,
        });
        Ok(Some((record.rollout, trajectory)))
    }
}

fn prompt_tokens(usage: Usage) -> u64 {
    usage.tokens() - usage.output
}

/// Every request is a step. Those that made no turn, such as a selector's or a failed try, say so.
fn agent_steps(turns: &[Turn], calls: &[Call]) -> Vec<Value> {
    let mut steps = Vec::new();
    let mut rest = calls;
    for (position, turn) in turns.iter().enumerate() {
        let (own, later) = rest.split_at(rest.partition_point(|call| call.turn <= position));
        rest = later;
        let replied = own.last().filter(|call| call.role == Role::Task);
        steps.extend(own[..own.len() - usize::from(replied.is_some())].iter().map(aside));
        let (asked, reused) = turn.steps.split_at(turn.steps.len() - turn.reused_steps().len());
        let mut step = acting(&turn.reply.text, asked, steps.len());
        step["llm_call_count"] = 1.into();
        step["metrics"] = json!(replied.and_then(metrics));
        step["extra"] = json!({"graph": turn.graph});
        steps.push(step);
        for taken in reused {
            let mut step = acting("", std::slice::from_ref(taken), steps.len());
            step["llm_call_count"] = 0.into();
            step["extra"] = json!({"certificate": taken.certificate});
            steps.push(step);
        }
        if let Some(finish) = turn.finish.as_ref().filter(|finish| finish.certificate.is_some()) {
            steps.push(json!({"source": "agent", "message": finish.reply, "llm_call_count": 0, "extra": {"certificate": finish.certificate}}));
        }
        steps.extend(turn.follow_up.iter().map(|text| json!({"source": "user", "message": text})));
    }
    steps.extend(rest.iter().map(aside));
    steps
}

fn aside(call: &Call) -> Value {
    let extra = json!({"aside": call.role, "status": call.status});
    json!({"source": "agent", "message": "", "llm_call_count": 1, "metrics": metrics(call), "extra": extra})
}

/// `position` makes the ids of the tool calls unique.
fn acting(message: &str, taken: &[Step], position: usize) -> Value {
    let each = taken.iter().enumerate().map(|(index, Step { action, result, .. })| {
        let id = format!("call_{position}_{index}");
        let seen = result.observation.iter().map(|seen| format!("\n{}", seen.text));
        let content = result.output.clone() + &seen.collect::<String>();
        (
            json!({"tool_call_id": id, "function_name": action.tool, "arguments": action.args}),
            json!({"source_call_id": id, "content": content, "extra": {"exit_code": result.exit_code, "ok": result.ok}}),
        )
    });
    let (tool_calls, results): (Vec<_>, Vec<_>) = each.unzip();
    let mut step = json!({"source": "agent", "message": message});
    if !taken.is_empty() {
        (step["tool_calls"], step["observation"]) =
            (json!(tool_calls), json!({"results": results}));
    }
    step
}

fn metrics(call: &Call) -> Option<Value> {
    call.usage.map(|usage| {
        json!({
            "prompt_tokens": prompt_tokens(usage),
            "completion_tokens": usage.output,
            "cached_tokens": usage.cached_input,
            "cost_usd": call.usd,
            "extra": {"cache_creation_input_tokens": usage.cache_write},
        })
    })
}
