//! Prompt templates: strict minijinja, with limits on work and on output.

use std::borrow::Cow;
use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior, Value, filters, tests};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Capped;

const FUEL: u64 = 100_000;
const MAX_OUTPUT_BYTES: usize = 8 << 20;

/// Fuel counts steps and not bytes, so there is nothing here that lets a value feed on itself.
const STATEMENTS: [&str; 4] = ["if", "elif", "else", "endif"];
static PROMPTS: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut prompts = strict(Environment::empty());
    prompts.add_filter("default", filters::default);
    prompts.add_filter("length", filters::length);
    prompts.add_filter("lower", filters::lower);
    prompts.add_filter("upper", filters::upper);
    prompts.add_filter("trim", filters::trim);
    prompts.add_test("startingwith", tests::is_startingwith);
    prompts.add_test("endingwith", tests::is_endingwith);
    prompts
});

const STRING: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;

#[expect(clippy::unwrap_used, reason = "a literal pattern")]
static STRINGS: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("(?s){STRING}")).unwrap());

/// Raw blocks, comments, and tags with their kind and their code.
#[expect(clippy::unwrap_used, reason = "a literal pattern")]
static TAGS: LazyLock<Regex> = LazyLock::new(|| {
    let inert = r"\{%[-+]?\s*raw\b.*?endraw\s*[-+]?%\}|\{#.*?#\}";
    Regex::new(&format!(r"(?s){inert}|\{{([{{%])((?:{STRING}|.)*?)[}}%]\}}")).unwrap()
});

pub(crate) fn without_strings(code: &str) -> Cow<'_, str> {
    STRINGS.replace_all(code, "")
}

pub(crate) fn strict(mut environment: Environment<'static>) -> Environment<'static> {
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment
}

/// A minijinja template. The values put into it are never read as templates themselves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Template(pub String);

#[derive(Debug, thiserror::Error)]
#[error("template error: {0}")]
pub struct TemplateError(String);

impl From<minijinja::Error> for TemplateError {
    fn from(error: minijinja::Error) -> Self {
        Self(match (error.kind(), error.detail()) {
            (minijinja::ErrorKind::WriteFailure, _) => {
                format!("the output is over the limit of {} MiB", MAX_OUTPUT_BYTES >> 20)
            }
            (kind, Some(detail)) => format!("{kind}: {detail}"),
            (kind, None) => kind.to_string(),
        })
    }
}

impl Template {
    pub(crate) fn render(&self, values: Value) -> Result<String, TemplateError> {
        self.render_in(&PROMPTS, values)
    }

    pub(crate) fn render_in(
        &self,
        environment: &Environment<'_>,
        values: Value,
    ) -> Result<String, TemplateError> {
        let mut output = Capped::new(MAX_OUTPUT_BYTES);
        environment.template_from_str(&self.0)?.render_captured_to(values, &mut output)?;
        Ok(String::from_utf8_lossy(&output.bytes).into_owned())
    }

    /// Fails unless the template parses and uses only these variables.
    pub(crate) fn check_variables(&self, known: &[&str]) -> Result<(), TemplateError> {
        for tag in TAGS.captures_iter(&self.0).filter(|tag| tag.get(1).is_some()) {
            let code = without_strings(&tag[2]);
            let statement = crate::text::words(&code).next().filter(|_| &tag[1] == "%");
            let forbidden = statement.filter(|word| !STATEMENTS.contains(&word.as_str()));
            if let Some(word) = forbidden.or(code.contains('*').then(|| "*".into())) {
                return Err(TemplateError(format!("a template cannot use `{word}`")));
            }
        }
        let used = PROMPTS.template_from_str(&self.0)?.undeclared_variables(false);
        match used.iter().filter(|name| !known.contains(&name.as_str())).min() {
            Some(name) => Err(TemplateError(format!("unknown variable `{name}`"))),
            None => Ok(()),
        }
    }

    /// Fails unless the template renders when these variables hold text.
    pub(crate) fn check(&self, known: &[&str]) -> Result<(), TemplateError> {
        self.check_variables(known)?;
        let sample: std::collections::BTreeMap<_, _> =
            known.iter().map(|name| (*name, "text")).collect();
        self.render(Value::from(sample)).map(drop)
    }
}
