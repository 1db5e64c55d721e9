//! How a page is shown to a model, and how the model names its controls.

use std::collections::{BTreeMap, HashMap, HashSet};

use harness_tuner_core::text::words;
use harness_tuner_core::{Observation, Tool};
use serde::Deserialize;
use serde_json::{Value, json};

use super::actions;
use crate::suites::Setting;

/// A configuration's `env` section.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    view: View,
    refer: Refer,
    controls: Controls,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum View {
    /// Text and controls, in reading order.
    #[default]
    Text,
    Controls,
    /// Text and controls, nested in their elements.
    Tree,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Refer {
    /// `[7] button "Send"` is `7`.
    #[default]
    Number,
    /// `button "Send"` is `button "Send"`.
    Label,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Controls {
    #[default]
    All,
    /// Where the task names some controls of one kind, the others of that kind are left out.
    Named,
}

/// A control, a run of text, or an element that holds some.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Node {
    depth: usize,
    role: String,
    name: String,
    /// Controls have one, and keep it while the page lasts.
    pub(super) number: Option<u64>,
    value: Option<String>,
    checked: bool,
    pub(super) options: Vec<String>,
    /// The tools that work on it, besides `click`.
    actions: Vec<String>,
}

impl Node {
    pub(super) fn allows(&self, tool: &str) -> bool {
        self.number.is_some() && (tool == "click" || self.actions.iter().any(|name| name == tool))
    }

    fn is_only_for_clicking(&self) -> bool {
        self.number.is_some() && self.actions.is_empty()
    }

    fn is_named_in(&self, task: &[String]) -> bool {
        let name: Vec<_> = words(&self.name).collect();
        !name.is_empty() && task.windows(name.len()).any(|run| run == name)
    }

    fn label(&self) -> String {
        if self.name.is_empty() {
            self.role.clone()
        } else {
            format!("{} {}", self.role, json!(self.name))
        }
    }

    fn state(&self) -> String {
        let value = self
            .value
            .iter()
            .filter(|value| !value.is_empty())
            .map(|value| format!(" = {}", json!(value)));
        let options = (!self.options.is_empty()).then(|| format!(" of {}", json!(self.options)));
        value.chain(options).chain(self.checked.then(|| " (checked)".into())).collect()
    }
}

impl Settings {
    pub(super) fn choices() -> Vec<Setting> {
        vec![
            ("view".into(), vec![json!("text"), json!("controls"), json!("tree")]),
            ("refer".into(), vec![json!("number"), json!("label")]),
            ("controls".into(), vec![json!("all"), json!("named")]),
        ]
    }

    pub(super) fn tools(self) -> Vec<Tool> {
        actions::tools(if self.refer == Refer::Number { "integer" } else { "string" })
    }

    /// What the model calls each node: null for those that are not controls.
    pub(super) fn handles(self, nodes: &[Node]) -> Vec<Value> {
        let mut totals = HashMap::<_, usize>::new();
        for node in nodes {
            *totals.entry(node.label()).or_default() += 1;
        }
        let mut seen = HashMap::<_, usize>::new();
        let handle = |node: &Node| match (node.number, self.refer, node.label()) {
            (None, ..) => Value::Null,
            (Some(number), Refer::Number, _) => number.into(),
            (Some(_), Refer::Label, label) if totals[&label] == 1 => label.into(),
            (Some(_), Refer::Label, label) => {
                let ordinal = seen.entry(label.clone()).or_default();
                *ordinal += 1;
                format!("{label} {ordinal}").into()
            }
        };
        nodes.iter().map(handle).collect()
    }

    /// The nodes that the model sees, with their handles. A field is never left out, since a task
    /// often names one field of a form and means them all.
    fn shown<'a>(self, task: &str, nodes: &'a [Node]) -> Vec<(&'a Node, Value)> {
        let task: Vec<_> = words(task).collect();
        let named =
            nodes.iter().filter(|node| self.controls == Controls::Named && node.is_named_in(&task));
        let narrowed: HashSet<_> = named.map(|node| &node.role).collect();
        let is_shown = |node: &Node| {
            !(node.is_only_for_clicking() && narrowed.contains(&node.role))
                || node.is_named_in(&task)
        };
        nodes.iter().zip(self.handles(nodes)).filter(|(node, _)| is_shown(node)).collect()
    }

    pub(super) fn observe(self, task: &str, nodes: &[Node]) -> Observation {
        let (mut lines, shown) = (Vec::new(), self.shown(task, nodes));
        for (node, handle) in &shown {
            let line = match (handle, node.role.as_str(), self.view) {
                (Value::String(label), ..) => format!("{label}{}", node.state()),
                (Value::Number(number), ..) => {
                    format!("[{number}] {}{}", node.label(), node.state())
                }
                (_, "text", View::Text | View::Tree) => node.name.clone(),
                (_, _, View::Tree) => format!("<{}>", node.name),
                _ => continue,
            };
            lines.push(" ".repeat(if self.view == View::Tree { node.depth } else { 0 }) + &line);
        }
        let options = nodes.iter().flat_map(|node| &node.options).map(|option| json!(option));
        let mut choices = BTreeMap::from([("select.option".into(), options.collect())]);
        for Tool { name, .. } in self.tools() {
            let fit = shown.iter().filter(|(node, _)| node.allows(&name));
            choices
                .insert(format!("{name}.element"), fit.map(|(_, handle)| handle.clone()).collect());
        }
        Observation { text: lines.join("\n"), choices, choices_expire: false }
    }
}
