//! Reading a study's seed, and checking configurations against its agent and environment.

use std::path::Path;

use harness_tuner_core::gateway::Policy;
use harness_tuner_core::input::{InputError, Invalid, Source, fix_for};
use harness_tuner_core::{Config, ConfigFile, Tool};
use serde::Deserialize;
use serde_json::{Value, json};

use super::space::{self, Domain, Space};
use super::{AgentKind, StudySpec, SuiteKind};
use crate::suites::Setting;

pub(crate) enum Seed<'a> {
    File(Box<ConfigFile>),
    /// A mapping inside the study.
    Inline(&'a Source, &'a Value),
}

impl<'a> Seed<'a> {
    /// Reads the seed and makes every check that needs no running environment.
    pub(crate) fn read(
        study: &'a Source,
        spec: &'a StudySpec,
        folder: &Path,
    ) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Typed {
            seed: Config,
        }
        let is_harness = spec.agent.kind != AgentKind::Command;
        let built_in = |text| ConfigFile::parse(Source::new("(built-in seed)", text));
        let file = match &spec.seed {
            Some(mapping @ Value::Object(_)) => {
                if is_harness {
                    study
                        .yaml::<Typed>()?
                        .seed
                        .validate()
                        .map_err(|fault| study.locate(fault.under("seed")))?;
                }
                return Ok(Self::Inline(study, mapping));
            }
            Some(Value::String(path)) if folder.join(path).is_file() => {
                ConfigFile::read(&folder.join(path))?
            }
            Some(other) => {
                let fix = "give a file's path, relative to the study, or a mapping";
                return Err(study.locate(Invalid::new(
                    "seed",
                    format!("there is no file {other}"),
                    fix,
                )));
            }
            None if spec.agent.kind != AgentKind::Native => built_in("{}")?,
            None => built_in(default_for(spec.suite.kind))?,
        };
        if is_harness {
            file.config()?;
        }
        Ok(Self::File(Box::new(file)))
    }

    pub(crate) fn checked(self, checker: &Checker) -> Result<Value, InputError> {
        match self {
            Self::File(file) => checker.check_file(&file),
            Self::Inline(study, value) => {
                checker.check(value).map_err(|fault| study.locate(fault.under("seed")))
            }
        }
    }
}

fn default_for(suite: SuiteKind) -> &'static str {
    use SuiteKind::*;
    match suite {
        Miniwob => include_str!("../../configs/seeds/miniwob.yaml"),
        Alfworld => include_str!("../../configs/seeds/alfworld.yaml"),
        Gaia2 => include_str!("../../configs/seeds/gaia2.yaml"),
        Aime | Searchqa | Livemath => include_str!("../../configs/seeds/questions.yaml"),
        Tasks | Humaneval | Mbpp | Environment | Harbor => {
            include_str!("../../configs/seeds/shell.yaml")
        }
    }
}

/// Knows what a configuration may hold in one study.
#[derive(Clone)]
pub struct Checker {
    agent: AgentKind,
    tools: Vec<Tool>,
    settings: Vec<Setting>,
}

impl Checker {
    pub fn new(agent: AgentKind, tools: Vec<Tool>, settings: Vec<Setting>) -> Self {
        Self { agent, tools, settings }
    }

    /// Whether the knobs are ours, and not those of a program that is its own agent.
    pub fn is_harness(&self) -> bool {
        self.agent != AgentKind::Command
    }

    /// Whether a knob that is left out has this value, though it is written back when given.
    pub fn is_default(&self, knob: &str, value: &Value) -> bool {
        let setting = knob
            .strip_prefix("env.")
            .and_then(|name| self.settings.iter().find(|(known, _)| known == name));
        let is_on = ["tools.explain", "tools.constrain"].contains(&knob) && *value == true;
        self.is_harness()
            && (is_on || setting.is_some_and(|(_, values)| values.first() == Some(value)))
    }

    /// The template that a text knob stands for while it is left out.
    pub fn default_text(&self, knob: &str) -> Option<&'static str> {
        match knob {
            _ if !self.is_harness() => None,
            "prompt.system" if self.agent != AgentKind::Native => Some("{{ original }}"),
            "prompt.task" => Some(
                "{{ task }}\n{% if public_check %}Check your work with: {{ public_check }}\n{% endif %}{{ observation }}",
            ),
            "prompt.result" => Some("{{ result }}"),
            _ => None,
        }
    }

    /// Returns the configuration in its one written form, so that equal ones hash alike.
    pub fn check(&self, value: &Value) -> Result<Value, Invalid> {
        if !self.is_harness() {
            return Ok(value.clone());
        }
        let config = Config::deserialize(value)
            .map_err(|error| Invalid::new("", &error, fix_for(&error.to_string())))?;
        config.validate()?;
        config.validate_tools(&self.tools)?;
        if self.agent.is_behind_gateway() {
            Policy::new(config.clone(), None)?;
        }
        for (name, value) in &config.env {
            let path = format!("env.{name}");
            let Some((_, values)) = self.settings.iter().find(|(known, _)| known == name) else {
                let known: Vec<_> = self.settings.iter().map(|(known, _)| known).collect();
                return Err(Invalid::new(
                    &path,
                    "this environment has no such setting",
                    format!("remove it; the settings are {}", json!(known)),
                ));
            };
            if !values.contains(value) {
                return Err(Invalid::new(
                    &path,
                    format!("{value} is not one of its values"),
                    format!("use one of {}", json!(values)),
                ));
            }
        }
        Ok(json!(config))
    }

    pub fn check_file(&self, file: &ConfigFile) -> Result<Value, InputError> {
        if self.is_harness() {
            file.config()?;
        }
        self.check(&file.value).map_err(|fault| file.locate(fault))
    }

    /// Fails unless each knob's values fit the seed.
    pub(super) fn check_space(&self, seed: &Value, knobs: &Space) -> Result<(), Invalid> {
        for (name, domain) in knobs {
            let at = |problem, fix| Invalid { path: vec![name.clone()], problem, fix };
            if matches!(domain, Domain::Text(_))
                && !matches!(space::get(seed, name), Value::String(_) | Value::Null)
            {
                return Err(at(
                    "the seed's value is not text".into(),
                    "use `choices` or a range".into(),
                ));
            }
            for value in domain.samples() {
                let mut config = seed.clone();
                space::set(&mut config, name, value.clone());
                self.check(&config).map_err(|fault| {
                    at(format!("cannot be {value}: {}", fault.problem), fault.fix)
                })?;
            }
        }
        Ok(())
    }
}
