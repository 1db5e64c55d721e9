//! One JSON object a reply: `{"tool": ..., "args": ..., "then": [...]}` or `{"finish": ...}`.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Grammar, Offer, Reading};
use crate::graph::{Graph, Move};
use crate::{Action, Observation, Tool, text};

#[derive(Deserialize)]
struct Written {
    tool: Option<String>,
    #[serde(default)]
    args: Map<String, Value>,
    then: Option<Value>,
    finish: Option<String>,
}

pub(super) fn instructions(offer: &Offer) -> String {
    let mut lines = vec!["Reply with one JSON action:".to_owned()];
    for tool in &offer.tools {
        let arguments = tool.parameters["properties"].as_object().into_iter().flatten().map(
            |(name, schema)| {
                let kind =
                    schema["type"].as_str().filter(|kind| !["object", "array"].contains(kind));
                format!(
                    "{}:<{}>",
                    json!(name),
                    kind.map_or_else(|| schema.to_string(), String::from)
                )
            },
        );
        let shape =
            format!(r#"{{"tool":{},"args":{{{}}}}}"#, json!(tool.name), text::join(arguments, ","));
        lines.push(text::join([&shape, &tool.description], " "));
    }
    if offer.may_finish {
        lines.push(r#"{"finish":<string>} Give the final reply."#.into());
    }
    if offer.later_steps > 0 {
        lines.push(r#"Add "then":[...] with all the actions that follow."#.into());
    }
    lines.join("\n")
}

pub(super) fn grammar(
    offer: &Offer,
    now: Option<&Observation>,
    later: Option<&Observation>,
) -> Option<Grammar> {
    use Grammar::Sequence;
    let finish =
        Sequence(vec![Grammar::literal(r#"{"finish":"#), Grammar::string(), Grammar::literal("}")]);
    let or_finish = |act| {
        Grammar::Choice(
            [Some(act), offer.may_finish.then(|| finish.clone())].into_iter().flatten().collect(),
        )
    };
    let open =
        |seen| Grammar::any_of(offer.tools.iter().filter_map(|tool| unclosed_action(tool, seen)));
    let step = or_finish(Sequence(vec![open(later)?, Grammar::literal("}")]));
    let mut first = vec![open(now)?];
    if let Some(more) = offer.later_steps.checked_sub(1) {
        let rest = Sequence(vec![Grammar::literal(","), step.clone()]).up_to(more);
        first.push(
            Sequence(vec![Grammar::literal(r#","then":["#), step, rest, Grammar::literal("]")])
                .up_to(1),
        );
    }
    first.push(Grammar::literal("}"));
    Some(or_finish(Sequence(first)))
}

fn unclosed_action(tool: &Tool, observation: Option<&Observation>) -> Option<Grammar> {
    let mut parts = vec![Grammar::literal(format!(r#"{{"tool":{},"args":{{"#, json!(tool.name)))];
    for (position, name) in tool.required().enumerate() {
        let comma = if position == 0 { "" } else { "," };
        parts.push(Grammar::literal(format!("{comma}{}:", json!(name))));
        parts.push(Grammar::argument(tool, name, observation, Value::to_string)?);
    }
    parts.push(Grammar::literal("}"));
    Some(Grammar::Sequence(parts))
}

pub(super) fn write(moves: &[Move]) -> String {
    let mut objects = moves.iter().map(|step| match step {
        Move::Act(action) => json!(action),
        Move::Finish(reply) => json!({"finish": reply}),
    });
    let Some(mut first) = objects.next() else { return String::new() };
    if moves.len() > 1 {
        first["then"] = objects.collect();
    }
    first.to_string()
}

pub(super) fn read(offer: &Offer, reply: &str) -> Reading {
    match text::first_object(reply) {
        Some(Ok(Written { tool: Some(tool), args, then, .. })) => {
            let graph = then.filter(|_| offer.later_steps > 0).map(|then| Graph::read(then, &tool));
            Reading::one(Action { tool, args }, graph)
        }
        Some(Ok(Written { finish: Some(reply), .. })) => Reading::Finish(reply),
        Some(Err(error)) => Reading::unreadable(format!("the reply is not a JSON action: {error}")),
        Some(Ok(_)) | None => Reading::unreadable("the reply holds no JSON action".into()),
    }
}
