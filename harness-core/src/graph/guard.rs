//! Guards: minijinja expressions that are true, false or unknown.

use std::sync::LazyLock;

use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, Value, filters, tests};
use regex::Regex;
use serde_json::json;

use crate::{ToolResult, template};

/// What a guard that is left out means.
pub const SUCCEEDED: &str = "result.ok";
const MAX_CHARS: usize = 500;
const RESULT_FIELDS: [&str; 4] = ["ok", "exit_code", "output", "json"];

/// Models write guards, so they get no function that builds large values.
static GUARDS: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut guards = template::strict(Environment::empty());
    guards.add_filter("length", |value: &Value| filters::length(defined(value)?));
    guards.add_filter("lower", filters::lower);
    guards.add_filter("trim", filters::trim);
    guards.add_filter("int", filters::int);
    guards.add_test("none", |value: &Value| defined(value).map(tests::is_none));
    guards.add_test("startingwith", tests::is_startingwith);
    guards.add_test("endingwith", tests::is_endingwith);
    guards
});

/// For the functions that would take a missing field for an empty one.
fn defined(value: &Value) -> Result<&Value, Error> {
    if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value) }
}

/// A field inside a list, where its absence would go unnoticed.
#[expect(clippy::unwrap_used, reason = "a literal pattern")]
static LISTED_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\[{,:][\s(]*(?:result|args)\b|\b(?:result|args)[\w.\[\]]*\s*,").unwrap()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    True,
    False,
    Unknown,
}

/// Says what is wrong, unless `source` is an expression over `variable` alone.
pub fn check(source: &str, variable: &str) -> Result<(), String> {
    if source.len() > MAX_CHARS {
        return Err(format!("the expression is over {MAX_CHARS} characters"));
    }
    let code = template::without_strings(source);
    if code.contains('*') {
        return Err("an expression cannot use `*`".into());
    }
    if LISTED_FIELD.is_match(&code) {
        return Err("a list can hold only constants".into());
    }
    let expression = GUARDS
        .compile_expression(source)
        .map_err(|error| template::TemplateError::from(error).to_string())?;
    let is_known = |path: &String| {
        let mut names = path.split('.');
        names.next() == Some(variable)
            && (variable != "result"
                || names.next().is_none_or(|name| RESULT_FIELDS.contains(&name)))
    };
    match expression.undeclared_variables(true).into_iter().filter(|path| !is_known(path)).min() {
        Some(name) => Err(format!("unknown variable `{name}`")),
        None => Ok(()),
    }
}

/// Evaluates a guard. It is unknown if it reads what the result does not have, or is no boolean.
pub fn on_result(source: &str, result: &ToolResult) -> Truth {
    if result.running {
        return Truth::Unknown;
    }
    let mut known = json!({"output": result.output});
    if let Some(ok) = result.ok {
        known["ok"] = ok.into();
    }
    if let Some(code) = result.exit_code {
        known["exit_code"] = code.into();
    }
    if source.contains("json")
        && let Ok(parsed) = serde_json::from_str(&result.output)
    {
        known["json"] = parsed;
    }
    evaluate(source, "result", &known)
}

pub fn evaluate(source: &str, variable: &str, value: &serde_json::Value) -> Truth {
    if check(source, variable).is_err() {
        return Truth::Unknown;
    }
    let values = Value::from(Serde(json!({variable: value})));
    match GUARDS.compile_expression(source).and_then(|expression| expression.eval(values)) {
        Ok(value) if value.kind() != minijinja::value::ValueKind::Bool => Truth::Unknown,
        Ok(value) if value.is_true() => Truth::True,
        Ok(_) => Truth::False,
        Err(_) => Truth::Unknown,
    }
}
