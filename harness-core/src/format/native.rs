//! The provider's own tool calls. A graph is the extra argument `then`.

use serde_json::{Map, Value, json};

use super::{Offer, Reading};
use crate::api::{Reply, ToolCall};
use crate::graph::Graph;
use crate::{Action, Intent, Tool};

const INVITATION: &str = "List the steps that you have already decided on in a call's `then`. Each \
    runs without you if the one before succeeded. A step is {\"args\":{...}} (add \"tool\" to change \
    tool) or {\"finish\":\"final reply\"}. Optional: \"when\", a test in place of success, such as \
    result.exit_code==1 or 'x' in result.output; \"ask\", a test in words; \"after\":n to follow \
    step n (0 is the call).";

pub(super) fn instructions(offer: &Offer) -> String {
    if offer.tools.iter().any(|tool| takes_graph(offer, tool)) {
        INVITATION.into()
    } else {
        String::new()
    }
}

/// A tool with an argument of its own called `then` keeps it.
fn takes_graph(offer: &Offer, tool: &Tool) -> bool {
    offer.later_steps > 0
        && tool.parameters["properties"].is_object()
        && tool.argument("then").is_null()
}

pub(super) fn declare(offer: &Offer) -> Vec<Tool> {
    let mut tools = offer.tools.clone();
    for tool in tools.iter_mut().filter(|tool| takes_graph(offer, tool)) {
        tool.parameters["properties"]["then"] =
            json!({"type": "array", "items": {"type": "object"}});
    }
    tools
}

pub(super) fn read(offer: &Offer, reply: &Reply) -> Reading {
    if reply.calls.is_empty() {
        // A reasoning model can spend its whole output on thinking.
        return if reply.truncated && !offer.tools.is_empty() {
            Reading::unreadable("the reply was cut off at the output limit; be brief".into())
        } else {
            Reading::Finish(reply.text.clone())
        };
    }
    let (intents, mut graphs): (Vec<_>, Vec<_>) =
        reply.calls.iter().map(|call| read_call(offer, call)).unzip();
    let last = graphs.pop().flatten();
    let misplaced = graphs.iter().any(Option::is_some);
    let graph = if misplaced {
        Some(Err("only the last call of a reply can have `then`".into()))
    } else {
        last
    };
    Reading::Act { intents, graph }
}

pub(super) fn read_call(offer: &Offer, call: &ToolCall) -> (Intent, Option<Result<Graph, String>>) {
    let mut intent =
        Intent { action: Action { tool: call.name.clone(), args: Map::new() }, fault: None };
    match serde_json::from_str(&call.arguments) {
        Ok(args) => intent.action.args = args,
        Err(_) if call.arguments.trim().is_empty() => {}
        Err(error) => intent.fault = Some(format!("the arguments are not a JSON object: {error}")),
    }
    let invited = offer.tools.iter().any(|tool| tool.name == call.name && takes_graph(offer, tool));
    let then = invited.then(|| intent.action.args.shift_remove("then")).flatten();
    (intent, then.filter(|then| *then != Value::Null).map(|then| Graph::read(then, &call.name)))
}
