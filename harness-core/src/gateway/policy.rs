//! A configuration as the gateway applies it, and the requests that it holds for.

use std::collections::BTreeSet;

use crate::input::{InputError, Invalid};
use crate::{ActionFormat, Config, ConfigFile, Digest, Price, ReuseMode, Tool, TunedWith};

const VERSION_CHARS: usize = 8;
/// The agents that say who they are, with the start of their `User-Agent`.
const USER_AGENTS: [(&str, &str); 2] = [("codex", "codex"), ("dsh", "deepseek-harness")];

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub(super) config: Config,
    /// The start of the configuration's hash.
    pub(super) version: String,
    tuned_with: Option<TunedWith>,
}

impl Policy {
    /// Fails for a configuration that only the native loop can carry out.
    pub fn new(config: Config, tuned_with: Option<TunedWith>) -> Result<Self, Invalid> {
        if config.tools.format != ActionFormat::Native {
            let problem = "an agent behind the gateway keeps its own tool calls";
            return Err(Invalid::new(
                "tools.format",
                problem,
                "remove it, or use `harness-tuner run`",
            ));
        }
        if config.reuse.mode() == ReuseMode::CallAnyway {
            let problem = "the gateway makes no call whose reply it would discard";
            return Err(Invalid::new("reuse.mode", problem, "use `full`, `single_use` or `off`"));
        }
        let version = Digest::of(&config).as_str().chars().take(VERSION_CHARS).collect();
        Ok(Self { config, version, tuned_with })
    }

    pub fn read(file: &ConfigFile) -> Result<Self, InputError> {
        let tuned_with = file.frozen.as_ref().map(|frozen| frozen.tuned_with.clone());
        Self::new(file.config()?, tuned_with).map_err(|fault| file.locate(fault))
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Whether parts of the configuration do nothing, because it names no check.
    pub fn lacks_check(&self) -> bool {
        let Config { tools, reuse, stop, .. } = &self.config;
        let mut rules = reuse.rules.iter();
        tools.check.is_none()
            && (stop.on_public_check
                || reuse.may_finish
                || rules.any(|rule| rule.then.tool.is_none() || rule.after.public_check.is_some()))
    }

    /// Whether a stop rule reads what a conversation has cost, which its history does not show.
    pub(super) fn limits_spending(&self) -> bool {
        let stop = &self.config.stop;
        stop.max_tokens.is_some() || stop.max_usd.or(stop.max_seconds).is_some()
    }

    /// Says why the configuration does not hold for a request, if it does not.
    pub(super) fn mismatch(&self, user_agent: &str, model: &str, tools: &[Tool]) -> Option<String> {
        let tuned = self.tuned_with.as_ref()?;
        let caller = USER_AGENTS.iter().find(|(_, start)| user_agent.starts_with(start));
        let expected = USER_AGENTS.iter().find(|(agent, _)| *agent == tuned.agent);
        let offered: BTreeSet<_> = tools.iter().map(|tool| &tool.name).collect();
        if caller != expected {
            Some(format!("it was tuned with the agent {}", tuned.agent))
        } else if let Some(spec) = tuned.model.as_ref().filter(|spec| spec.name() != model) {
            Some(format!("it was tuned with the model {}", spec.name()))
        } else if offered != tuned.tools.iter().collect() {
            Some(format!("it was tuned with the tools {}", tuned.tools.join(", ")))
        } else {
            None
        }
    }

    pub(super) fn price(&self, model: &str) -> Option<Price> {
        let tuned = self.tuned_with.as_ref()?;
        tuned.model.iter().chain(&tuned.selector).find(|spec| spec.name() == model)?.price
    }

    /// The selector's name, unless it is on another server, for which the caller has no key.
    pub(super) fn selector<'a>(&'a self, task_model: &'a str) -> Option<&'a str> {
        let Some(TunedWith { model, selector: Some(selector), .. }) = &self.tuned_with else {
            return Some(task_model);
        };
        (model.as_ref()?.base_url == selector.base_url).then(|| selector.name())
    }
}
