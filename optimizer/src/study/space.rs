//! A study's `space`: the knobs that a search may turn, and how far.

use std::collections::BTreeMap;

use harness_tuner_core::input::Invalid;
use harness_tuner_core::{Action, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Number, Value, json};

use crate::suites::Setting;

pub const RULES: &str = "reuse.rules";
pub const EXAMPLES_SHOWN: &str = "prompt.examples_shown";
const MAX_KNOBS: usize = 200;
const MAX_CHOICES: usize = 200;

/// One knob, as it is written: a range, `choices`, `text` or `learn`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KnobSpec {
    min: Option<Number>,
    max: Option<Number>,
    /// Space the range's values by ratio.
    log: bool,
    choices: Option<Vec<Value>>,
    text: Option<TextLimits>,
    learn: Option<RuleLimits>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TextLimits {
    pub max_chars: usize,
}

impl Default for TextLimits {
    fn default() -> Self {
        Self { max_chars: 2000 }
    }
}

/// What learned rules may do besides running the public check and finishing.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuleLimits {
    /// Actions that they may run. One with no `args` allows its tool with any.
    pub allow: Vec<Action>,
}

impl RuleLimits {
    pub fn allows(&self, action: &Action) -> bool {
        self.allow.iter().any(|allowed| {
            allowed == action || allowed.tool == action.tool && allowed.args.is_empty()
        })
    }
}

#[derive(Clone, Debug)]
pub enum Domain {
    Range {
        min: f64,
        max: f64,
        log: bool,
        integer: bool,
    },
    Choices(Vec<Value>),
    /// Text that the proposer edits.
    Text(TextLimits),
    /// Rules that are learned from transcripts.
    Rules(RuleLimits),
}

pub type Space = BTreeMap<String, Domain>;

impl Domain {
    /// Values that stand for all the others when the domain is checked against a configuration.
    pub(super) fn samples(&self) -> Vec<Value> {
        match self {
            Self::Range { min, max, integer: true, .. } => {
                vec![json!(*min as i64), json!(*max as i64)]
            }
            Self::Range { min, max, .. } => vec![json!(min), json!(max)],
            Self::Choices(values) => values.clone(),
            Self::Text(_) => vec![json!("text")],
            Self::Rules(_) => vec![json!([])],
        }
    }
}

pub(crate) fn read(knobs: &BTreeMap<String, KnobSpec>) -> Result<Space, Invalid> {
    if knobs.len() > MAX_KNOBS {
        return Err(Invalid::new(
            "",
            format!("has more than {MAX_KNOBS} knobs"),
            "search fewer at a time",
        ));
    }
    knobs
        .iter()
        .map(|(name, knob)| {
            Ok((name.clone(), knob.domain(name).map_err(|fault| fault.under(name))?))
        })
        .collect()
}

impl KnobSpec {
    fn domain(&self, name: &str) -> Result<Domain, Invalid> {
        match self.clone() {
            Self {
                min: Some(min),
                max: Some(max),
                log,
                choices: None,
                text: None,
                learn: None,
            } => {
                let integer = !min.is_f64() && !max.is_f64();
                let [min, max] = [min, max].map(|bound| bound.as_f64().unwrap_or(f64::NAN));
                if min > max || log && min <= 0.0 {
                    return Err(Invalid::new(
                        "min",
                        "is not a lower bound",
                        "keep it at most `max`, and above 0 with `log`",
                    ));
                }
                Ok(Domain::Range { min, max, log, integer })
            }
            Self {
                min: None, max: None, choices: Some(values), text: None, learn: None, ..
            } => match values.len() {
                1..=MAX_CHOICES => Ok(Domain::Choices(values)),
                count => Err(Invalid::new(
                    "choices",
                    format!("has {count} values"),
                    format!("give 1 to {MAX_CHOICES}"),
                )),
            },
            Self {
                min: None, max: None, choices: None, text: Some(limits), learn: None, ..
            } => Ok(Domain::Text(limits)),
            Self {
                min: None, max: None, choices: None, text: None, learn: Some(limits), ..
            } if name == RULES => Ok(Domain::Rules(limits)),
            _ => Err(Invalid::new(
                "",
                "is not one kind of knob",
                format!("give `min` and `max`, or `choices`, or `text`; `{RULES}` takes `learn`"),
            )),
        }
    }
}

/// Every knob of the harness that can matter with these tools and settings. Temperature and
/// reasoning effort are left to studies that list them, since many models refuse one or the other.
pub(crate) fn everything(tools: &[Tool], settings: Vec<Setting>, has_tool_calls: bool) -> Space {
    let choices = |values: Value| Domain::Choices(values.as_array().cloned().unwrap_or_default());
    let text = |max_chars| Domain::Text(TextLimits { max_chars });
    let mut knobs = vec![
        ("prompt.system".to_owned(), text(2000)),
        (EXAMPLES_SHOWN.into(), choices(json!([0, 1, 2, 3]))),
        ("sampling.max_output_tokens".into(), choices(json!([512, 2048]))),
    ];
    knobs.extend(
        settings.into_iter().map(|(name, values)| (format!("env.{name}"), Domain::Choices(values))),
    );
    if tools.is_empty() {
        return knobs.into_iter().collect();
    }
    let formats =
        if has_tool_calls { json!(["native", "json", "lines"]) } else { json!(["json", "lines"]) };
    let acting = [
        ("prompt.first_look", choices(json!([false, true]))),
        ("tools.format", choices(formats)),
        ("context.keep_last", choices(json!([1, 2, 4, 8, 16]))),
        ("context.clip_chars", choices(json!([500, 2000, 8000]))),
        ("context.mask_after", choices(json!([2, 4, 8]))),
        ("context.drop_reasoning", choices(json!([false, true]))),
        ("context.keep_last_write", choices(json!([false, true]))),
        ("context.summarize_after", choices(json!([8, 16]))),
        ("reuse.mode", choices(json!(["full"]))),
        (RULES, Domain::Rules(RuleLimits::default())),
        ("stop.max_calls", choices(json!([3, 5, 8, 12, 20]))),
        ("stop.max_repeats", choices(json!([1, 2]))),
        ("stop.max_stalls", choices(json!([2, 4]))),
        ("stop.on_public_check", choices(json!([false, true]))),
    ];
    knobs.extend(acting.map(|(name, domain)| (name.to_owned(), domain)));
    let described = tools.iter().filter(|tool| !tool.name.contains('.'));
    knobs.extend(described.map(|tool| {
        (format!("tools.descriptions.{}", tool.name), text(tool.description.len().max(400)))
    }));
    if (2..=12).contains(&tools.len()) {
        let without = |left_out: &Tool| {
            tools
                .iter()
                .filter(|tool| tool.name != left_out.name)
                .map(|tool| tool.name.as_str())
                .collect()
        };
        knobs.push(("tools.offered".into(), Domain::Choices(tools.iter().map(without).collect())));
    }
    knobs.into_iter().collect()
}

/// Every knob that the gateway can turn. `core` are sets of tools that may be enough for the agent.
pub(crate) fn behind_gateway(tools: &[Tool], core: [&[&str]; 2]) -> Space {
    let among = |names: &[&str]| -> Vec<_> {
        tools.iter().filter(|tool| names.contains(&tool.name.as_str())).cloned().collect()
    };
    let mut knobs = everything(&among(core[1]), Vec::new(), true);
    knobs.retain(|name, _| {
        !["tools.format", "tools.offered", "prompt.first_look"].contains(&name.as_str())
    });
    knobs.insert("reuse.may_finish".into(), Domain::Choices(vec![false.into(), true.into()]));
    let fewer = core.map(among).into_iter().filter(|kept| (1..tools.len()).contains(&kept.len()));
    let mut sets: Vec<Value> =
        fewer.map(|kept| kept.into_iter().map(|tool| tool.name).collect()).collect();
    sets.dedup();
    knobs.extend((!sets.is_empty()).then(|| ("tools.offered".into(), Domain::Choices(sets))));
    knobs
}

/// The knobs that are safe with a program that we know nothing of. Tasks cannot show that a tool
/// is never needed or that no conversation runs longer, an example would show one user's words to
/// the next, and a graph is an argument that the program's tools may refuse.
pub(crate) fn proxied(tools: &[Tool], has_check: bool) -> Space {
    let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
    let mut knobs = behind_gateway(tools, [&names, &names]);
    let safe = ["prompt.system", "tools.descriptions.", "context.", "sampling."];
    knobs.retain(|name, _| {
        safe.iter().any(|start| name.starts_with(start))
            || has_check && [RULES, "stop.on_public_check"].contains(&name.as_str())
    });
    knobs
}

/// The value of a knob. A name with dots is a path, unless the mapping has it as one key.
pub fn get<'a>(config: &'a Value, name: &str) -> &'a Value {
    match (config.get(name), name.split_once('.')) {
        (Some(value), _) => value,
        (None, Some((section, rest))) => get(&config[section], rest),
        (None, None) => &Value::Null,
    }
}

/// Sets a knob, or with null removes it.
pub fn set(config: &mut Value, name: &str, value: Value) {
    if !config.is_object() {
        *config = json!({});
    }
    match name.split_once('.').filter(|_| config.get(name).is_none()) {
        Some((section, rest)) => set(&mut config[section], rest, value),
        None if value.is_null() => {
            drop(config.as_object_mut().map(|fields| fields.shift_remove(name)))
        }
        None => config[name] = value,
    }
}
