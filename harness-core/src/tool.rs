//! Tools, the actions that call them, and their results.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
    /// How a call reads in the `lines` format, such as `type "{text}" into {element}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
}

impl Tool {
    /// A tool whose arguments, given as names and JSON types, are all required.
    pub fn new(name: &str, description: &str, arguments: &[(&str, &str)]) -> Self {
        let typed = arguments.iter().map(|(name, kind)| (name.to_string(), json!({"type": kind})));
        let required: Vec<_> = arguments.iter().map(|(name, _)| name).collect();
        let properties: Map<_, _> = typed.collect();
        Self {
            name: name.into(),
            description: description.into(),
            parameters: json!({"type": "object", "properties": properties, "required": required}),
            line: None,
        }
    }

    pub fn written_as(self, line: &str) -> Self {
        Self { line: Some(line.into()), ..self }
    }

    /// The schema of one argument, or null.
    pub(crate) fn argument(&self, name: &str) -> &Value {
        &self.parameters["properties"][name]
    }

    pub(crate) fn required(&self) -> impl Iterator<Item = &str> {
        self.parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }
}

/// A call of a tool with literal arguments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Action {
    pub tool: String,
    #[serde(default)]
    pub args: Map<String, Value>,
}

impl Action {
    /// An action with one text argument.
    pub fn new(tool: &str, argument: &str, value: &str) -> Self {
        Self { tool: tool.into(), args: Map::from_iter([(argument.into(), value.into())]) }
    }

    pub fn text(&self, argument: &str) -> Option<&str> {
        self.args.get(argument)?.as_str()
    }

    /// The command line, for the shell tools of the agents that we know.
    pub fn command(&self) -> Option<&str> {
        self.text("command").or_else(|| self.text("cmd"))
    }

    /// Whether this action's success shows that `check` passed: it is that action, or a command
    /// that ends by running it.
    pub fn runs(&self, check: &Action) -> bool {
        let (Some(command), Some(wanted)) = (self.command(), check.command()) else {
            return self == check;
        };
        let Some(before) = command.trim().strip_suffix(wanted.trim()) else { return false };
        let before = before.trim_end_matches(' ');
        let last_line = before.trim_end().lines().last().unwrap_or_default();
        let joined = before.is_empty() || before.ends_with("&&") || before.ends_with('\n');
        let is_bypassed = ["||", "#"].iter().any(|mark| last_line.contains(mark))
            || last_line.ends_with('\\')
            || may_end_early(before);
        self.tool == check.tool && joined && !is_bypassed
    }

    /// Says what is wrong, unless one of `tools` takes this action.
    pub fn validate(&self, tools: &[Tool]) -> Result<(), String> {
        let Some(tool) = tools.iter().find(|tool| tool.name == self.tool) else {
            let names = text::join(tools.iter().map(|tool| &tool.name), ", ");
            return Err(format!("unknown tool `{}`; the tools are: {names}", self.tool));
        };
        // A schema that does not compile is the tool's own business: let the tool judge.
        let Ok(schema) = jsonschema::validator_for(&tool.parameters) else { return Ok(()) };
        schema.validate(&Value::Object(self.args.clone())).map_err(|error| {
            format!("bad arguments for `{}`: {}", self.tool, text::clip(&error.to_string(), 200))
        })
    }
}

#[expect(clippy::unwrap_used, reason = "a literal pattern")]
static EXIT_OR_HEREDOC: LazyLock<Regex> = LazyLock::new(|| {
    let exit = r"(?:^|[;&|]) *exit(?: 0)? *(?:$|[;&])";
    let heredoc = r#"[^<]<<-? *['"]?([A-Z]\w+)"#;
    Regex::new(&format!("(?m){exit}|{heredoc}")).unwrap()
});

/// Whether a script can succeed without running the line after it: it exits, or it leaves a
/// here-document open.
fn may_end_early(mut script: &str) -> bool {
    while let Some(found) = EXIT_OR_HEREDOC.captures(script) {
        let closed = found.get(1).and_then(|marker| {
            script[marker.end()..].split_once(&format!("\n{}\n", marker.as_str()))
        });
        let Some((_, after_document)) = closed else { return true };
        script = after_document;
    }
    false
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.tool, json!(self.args))
    }
}

/// The state of an environment that can be looked at whole, such as a page.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Observation {
    pub text: String,
    /// The values that arguments can take now, by `tool.argument`. They feed the grammar.
    #[serde(skip)]
    pub choices: BTreeMap<String, Vec<Value>>,
    /// The choices hold for the next action alone, so the later steps of a graph are free of them.
    #[serde(skip)]
    pub choices_expire: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolResult {
    pub output: String,
    /// Whether the action succeeded, where that is known.
    pub ok: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// The command has not ended yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub running: bool,
    /// The environment ended the task.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub done: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observation: Option<Observation>,
    /// The text that an outside agent made of this result, which the model then sees as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verbatim: Option<String>,
}

impl ToolResult {
    pub fn success(output: impl Into<String>) -> Self {
        Self { output: output.into(), ok: Some(true), ..Self::default() }
    }

    pub fn failure(output: impl Into<String>) -> Self {
        Self { output: output.into(), ok: Some(false), ..Self::default() }
    }

    pub fn exited(code: i64, output: impl Into<String>) -> Self {
        Self {
            output: output.into(),
            ok: Some(code == 0),
            exit_code: Some(code),
            ..Self::default()
        }
    }

    pub fn succeeded(&self) -> bool {
        self.ok == Some(true) && !self.running
    }

    /// The result as a model reads it. The status comes first, where output cannot imitate it.
    pub fn shown(&self) -> Cow<'_, str> {
        match (&self.verbatim, self.exit_code, self.ok) {
            (Some(text), _, _) => text.into(),
            (None, Some(code), _) => {
                text::join([&format!("exit {code}"), &self.output], "\n").into()
            }
            (None, None, Some(false)) => format!("error: {}", self.output).into(),
            (None, None, _) => Cow::from(&self.output),
        }
    }
}
