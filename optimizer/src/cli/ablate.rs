//! `ablate`: one configuration under each reuse mode. Every mode's model writes graphs, so the
//! modes differ only in what becomes of them.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::Common;
use super::eval::{self, Evaluation};
use crate::console::tell;
use crate::console::wording::{count, interval, or_unknown, percent, points, ratio};
use crate::report::{compare, describe_spent, table};
use crate::study::{AgentKind, space};

const MODES: [&str; 4] = ["full", "single_use", "call_anyway", "off"];

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    eval: eval::Args,
    /// Add two arms: no graph written at all, and a selector that saves no call
    #[arg(long)]
    controls: bool,
}

fn with_reuse(config: &Value, settings: &[(&str, Value)]) -> Value {
    let mut config = config.clone();
    for (name, value) in settings {
        space::set(&mut config, &format!("reuse.{name}"), value.clone());
    }
    config
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let (study, config) = args.eval.load(common).await?;
    if !study.checker.is_harness() {
        bail!("a program that is its own agent has no reuse modes to compare");
    }
    let invites = config["reuse"]["invite"].as_bool().unwrap_or(true);
    let in_mode =
        |mode: &str| with_reuse(&config, &[("mode", json!(mode)), ("invite", json!(invites))]);
    let mut configs: Vec<_> = MODES.map(|mode| (mode, in_mode(mode))).into();
    if args.controls {
        configs.push(("no_graph", with_reuse(&in_mode("off"), &[("invite", Value::Null)])));
        configs.push((
            "selector_saves_no_call",
            with_reuse(&in_mode("call_anyway"), &[("selector", json!("always"))]),
        ));
    }
    let is_outside = study.spec.agent.kind != AgentKind::Native;
    let left_out: Vec<_> = configs
        .extract_if(.., |(_, config)| is_outside && config["reuse"]["mode"] == "call_anyway")
        .map(|(name, _)| name)
        .collect();
    for name in &left_out {
        tell(&format!(
            "The arm `{name}` is left out: this agent runs behind the gateway, which makes no call whose reply it would discard."
        ));
    }
    let present = |Evaluation { run, arms, spent }| {
        let off = &arms[configs.iter().take_while(|(name, _)| *name != "off").count()];
        let (mut by_name, mut rows) = (json!({}), Vec::new());
        for ((name, _), arm) in configs.iter().zip(&arms) {
            let against = compare(off, arm, study.objective(), study.cost_unit());
            rows.push(vec![
                name.to_string(),
                format!("{} of {}", arm.solved, arm.tasks),
                interval(arm.success, percent),
                or_unknown(arm.tokens_interval, |tokens| interval(tokens, count)),
                format!("{:.2}", arm.calls_per_task),
                or_unknown(against.token_ratio, |tokens| interval(tokens, ratio)),
                interval(against.success_change, points),
            ]);
            by_name[name] = json!(arm);
            by_name[name]["against_off"] = json!(against);
        }
        let header = [
            "Mode",
            "Solved",
            "Success",
            "Tokens a task",
            "Calls",
            "Tokens against off",
            "Points against off",
        ];
        let text = format!(
            "{}\n\nIntervals are 95%. Run {} spent {}.",
            table(&header, rows, 1),
            run.id,
            describe_spent(&spent)
        );
        (
            json!({"run": run.id, "tasks": off.tasks, "arms": by_name, "left_out": left_out, "spent": spent}),
            text,
        )
    };
    args.eval.evaluate("ablate", common, &study, &configs, present).await
}
