//! Checking what tasks ask of a conversation against the agent that will hold it.

use harness_tuner_core::Tool;
use harness_tuner_core::input::Invalid;

use crate::study::AgentKind;
use crate::suites::Suite;

pub(super) fn check(suite: &dyn Suite, agent: AgentKind, tools: &[Tool]) -> Result<(), Invalid> {
    let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
    for task in suite.tasks() {
        let Some(dialogue) = suite.dialogue(task) else { continue };
        // A ban on a misspelt tool would always hold.
        if let Some(name) = dialogue.named_tools().find(|name| !names.contains(name)) {
            let problem =
                format!("task `{}` names a tool `{name}`, which the agent lacks", task.id);
            return Err(Invalid::new(
                "suite.path",
                problem,
                format!("use one of {}", names.join(", ")),
            ));
        }
        if agent.program().is_some() && !dialogue.follow_ups.is_empty() {
            let problem =
                format!("task `{}` has `follow_ups`, and this agent takes one prompt", task.id);
            let fix = "put them in the `prompt`, or use a `native` or `proxied` agent";
            return Err(Invalid::new("agent.kind", problem, fix));
        }
    }
    Ok(())
}
