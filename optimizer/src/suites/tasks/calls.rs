//! The tool calls that a task expects or forbids.

use std::fmt;

use harness_tuner_core::Action;
use harness_tuner_core::graph::guard::{self, Truth};
use harness_tuner_core::input::{Invalid, fix_for};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::suites::records::Record;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CallPattern {
    pub tool: String,
    /// Arguments that the call must have, among any others.
    #[serde(default)]
    args: Map<String, Value>,
    /// A test on `args`.
    r#where: Option<String>,
}

impl CallPattern {
    /// Reads a list of tools' names or patterns, one pattern, or names with commas between them.
    pub(super) fn read_all(record: &Record, field: &str) -> Result<Vec<Self>, Invalid> {
        let items = match record.typed(field) {
            Value::Null => Vec::new(),
            Value::Array(items) => items.clone(),
            Value::String(names) => {
                let names = names.split([',', '\n']).filter(|name| !name.trim().is_empty());
                names.map(Value::from).collect()
            }
            one => vec![one.clone()],
        };
        let read = |(position, item)| Self::read(item).map_err(|e| e.under(position).under(field));
        items.iter().enumerate().map(read).collect()
    }

    fn read(item: &Value) -> Result<Self, Invalid> {
        if let Some(name) = item.as_str() {
            return Ok(Self { tool: name.trim().into(), ..Self::default() });
        }
        let pattern = Self::deserialize(item)
            .map_err(|error| Invalid::new("", &error, fix_for(&error.to_string())))?;
        let checked = pattern.r#where.iter().try_for_each(|test| guard::check(test, "args"));
        checked.map_err(|problem| {
            Invalid::new("where", problem, "write it like `args.amount > 20`")
        })?;
        Ok(pattern)
    }

    /// Unknown when `where` cannot be told, as of an argument that the call lacks.
    pub(super) fn matches(&self, action: &Action) -> Truth {
        let has =
            |(name, wanted)| action.args.get(name).is_some_and(|given| is_same(given, wanted));
        match &self.r#where {
            _ if action.tool != self.tool || !self.args.iter().all(has) => Truth::False,
            Some(test) => guard::evaluate(test, "args", &json!(action.args)),
            None => Truth::True,
        }
    }
}

/// Models write `20`, `20.0` and `"20"` for the same number.
fn is_same(given: &Value, wanted: &Value) -> bool {
    let spelled = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let number = |value| spelled(value).parse::<f64>().ok();
    given == wanted
        || spelled(given) == spelled(wanted)
        || (given.is_f64() || wanted.is_f64()) && number(given) == number(wanted)
}

impl fmt::Display for CallPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tool)?;
        if !self.args.is_empty() {
            write!(f, " {}", json!(self.args))?;
        }
        self.r#where.iter().try_for_each(|test| write!(f, " where {test}"))
    }
}
