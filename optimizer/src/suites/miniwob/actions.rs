//! What an agent can do on a page.

use harness_tuner_core::Tool;
use serde_json::json;

const KEYS: [&str; 6] = ["Enter", "Backspace", "Up", "Down", "Left", "Right"];
const ENDS: [&str; 2] = ["top", "bottom"];

/// Every tool. Each is named as the function of `page.js` that performs it, and has at most one
/// argument besides `element`, whose JSON type is given.
pub(super) fn tools(element_type: &str) -> Vec<Tool> {
    let element = ("element", element_type);
    let one_of = |name, argument, values: &[&str]| {
        let mut tool = Tool::new(name, &values.join("|"), &[(argument, "string"), element]);
        tool.parameters["properties"][argument]["enum"] = json!(values);
        tool
    };
    vec![
        Tool::new("click", "", &[element]).written_as("click {element}"),
        Tool::new("type", "", &[("text", "string"), element])
            .written_as("type \"{text}\" into {element}"),
        Tool::new("select", "", &[("option", "string"), element])
            .written_as("select \"{option}\" in {element}"),
        one_of("press", "key", &KEYS).written_as("press {key} in {element}"),
        one_of("scroll", "end", &ENDS).written_as("scroll to {end} of {element}"),
    ]
}

/// A tool costs tokens in every request, so a page gets the rarer ones only if it has a control for
/// them. All pages get `click` and `type`, so that most share the start of their prompts.
pub(super) fn is_offered(tool: &Tool, possible: &[String]) -> bool {
    ["click", "type"].contains(&tool.name.as_str()) || possible.contains(&tool.name)
}
