//! A study file, as it is written.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use harness_tuner_core::env::{McpSpec, SandboxSpec};
use harness_tuner_core::input::Invalid;
use harness_tuner_core::model::{Api, ModelSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::space::KnobSpec;
use crate::clients::Program;
use crate::suites::miniwob::SplitBy;
use crate::suites::{Shares, Split};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StudySpec {
    pub suite: SuiteSpec,
    /// The task model. The embedded one if left out.
    pub model: Option<ModelSpec>,
    /// The model that proposes edits. The task model if left out.
    pub proposer: Option<ModelSpec>,
    /// The model that chooses among eligible steps. The task model if left out.
    pub selector: Option<ModelSpec>,
    /// The model that grades free-form answers. The task model if left out.
    pub judge: Option<ModelSpec>,
    #[serde(default)]
    pub agent: AgentSpec,
    /// The configuration to start from and to beat: a file or a mapping.
    pub seed: Option<Value>,
    /// The knobs to search. Every knob that the agent has, if left out.
    pub space: Option<BTreeMap<String, KnobSpec>>,
    #[serde(default)]
    pub objective: ObjectiveSpec,
    #[serde(default)]
    pub budget: Budget,
    #[serde(default)]
    pub sandbox: SandboxSpec,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuiteSpec {
    #[serde(default)]
    pub kind: SuiteKind,
    /// The task file.
    pub path: Option<PathBuf>,
    #[serde(default)]
    pub split: Shares,
    /// MiniWoB++: the families of pages. All if left out.
    #[serde(default)]
    pub families: Vec<String>,
    /// MiniWoB++: pages of each family. 10 if left out.
    pub pages: Option<u16>,
    /// MiniWoB++: the seed of each family's first page.
    #[serde(default)]
    pub first_page: u32,
    /// MiniWoB++: whether pages or whole families are split. Pages if left out.
    pub split_by: Option<SplitBy>,
    /// `environment`: the program and its arguments.
    #[serde(default)]
    pub run: Vec<String>,
    /// The suite's own options.
    #[serde(default)]
    pub options: Map<String, Value>,
    /// The most tasks to use of each split.
    #[serde(default)]
    pub max_tasks: BTreeMap<Split, usize>,
    /// A built-in bridge: further Python packages to install with it.
    #[serde(default)]
    pub packages: Vec<String>,
    /// An outside environment: the longest wait for one answer.
    pub timeout_seconds: Option<NonZeroU32>,
    /// MCP servers whose tools the agent gets.
    #[serde(default)]
    pub mcp: Vec<McpSpec>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SuiteKind {
    #[default]
    Tasks,
    Miniwob,
    Humaneval,
    Mbpp,
    Aime,
    Searchqa,
    Livemath,
    /// The user's own program.
    Environment,
    Alfworld,
    Gaia2,
    Harbor,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSpec {
    pub kind: AgentKind,
    /// `command`, `proxied`: the program and its arguments. For a known agent, in place of its command.
    pub run: Vec<String>,
    /// `command`: files and folders that the program needs besides those in `run`, for workers.
    pub files: Vec<PathBuf>,
    /// `command`: the most that one rollout can use, which a budget in tokens or money needs.
    pub max_tokens_per_rollout: Option<u64>,
    /// Any but `native`: a rollout that takes longer is ended, and fails. 3,600 if left out.
    pub timeout_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AgentKind {
    /// Our own loop.
    #[default]
    Native,
    /// A program that grades itself, with knobs of its own.
    Command,
    /// A program of the user's, behind the gateway.
    Proxied,
    Codex,
    /// DeepSeek Harness.
    Dsh,
    MiniSweAgent,
}

impl AgentKind {
    pub fn is_behind_gateway(self) -> bool {
        !matches!(self, Self::Native | Self::Command)
    }

    /// The program, for an agent that we know.
    pub fn program(self) -> Option<Program> {
        match self {
            Self::Native | Self::Command | Self::Proxied => None,
            Self::Codex => Some(Program::Codex),
            Self::Dsh => Some(Program::Dsh),
            Self::MiniSweAgent => Some(Program::MiniSweAgent),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ObjectiveSpec {
    /// `usd` where there are prices, else `tokens`.
    pub cost: Option<CostUnit>,
    /// The gain in success that is worth as much as halving the cost.
    pub halving_worth: f64,
    /// The most success that may be lost for a lower cost.
    pub max_success_drop: f64,
}

impl Default for ObjectiveSpec {
    fn default() -> Self {
        Self { cost: None, halving_worth: 0.05, max_success_drop: 0.02 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CostUnit {
    Tokens,
    Usd,
}

/// Caps on a whole run. As options they replace the study's.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// The most rollouts to run, retries included
    #[arg(long = "max-rollouts", value_name = "N")]
    pub rollouts: Option<usize>,
    /// The most tokens to spend
    #[arg(long = "max-tokens", value_name = "N")]
    pub tokens: Option<u64>,
    /// The most US dollars to spend
    #[arg(long = "max-usd", value_name = "USD")]
    pub usd: Option<f64>,
    /// The most minutes to take
    #[arg(long = "max-minutes", value_name = "N")]
    pub minutes: Option<f64>,
}

impl Budget {
    pub fn or(self, other: Self) -> Self {
        Self {
            rollouts: self.rollouts.or(other.rollouts),
            tokens: self.tokens.or(other.tokens),
            usd: self.usd.or(other.usd),
            minutes: self.minutes.or(other.minutes),
        }
    }
}

impl StudySpec {
    pub fn is_priced(&self) -> bool {
        self.model.as_ref().is_some_and(|model| model.price.is_some())
    }

    fn models(&self) -> impl Iterator<Item = (&'static str, &ModelSpec)> {
        let all = [
            ("model", &self.model),
            ("proposer", &self.proposer),
            ("selector", &self.selector),
            ("judge", &self.judge),
        ];
        all.into_iter().filter_map(|(key, model)| Some((key, model.as_ref()?)))
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        self.suite.split.validate().map_err(|fault| fault.under("split").under("suite"))?;
        for (key, model) in self.models() {
            model.validate().map_err(|fault| fault.under(key))?;
        }
        let ObjectiveSpec { cost, halving_worth, max_success_drop } = self.objective;
        for (key, value) in [
            ("objective.halving_worth", halving_worth),
            ("objective.max_success_drop", max_success_drop),
        ] {
            if !(0.0..=1.0).contains(&value) {
                return Err(Invalid::new(
                    key,
                    "is out of range",
                    "give a share from 0 to 1, such as 0.02 for 2 points",
                ));
            }
        }
        if cost == Some(CostUnit::Usd) && !self.is_priced() {
            return Err(Invalid::new(
                "objective.cost",
                "money cannot be counted without prices",
                "give `model.price`",
            ));
        }
        if self.agent.kind.is_behind_gateway() {
            let api = self.model.as_ref().map_or(Api::Embedded, ModelSpec::api);
            if let Some(program) = self.agent.kind.program().filter(|program| program.api() != api)
            {
                let fix = format!("give a `model` with `api: {}`", crate::name_of(&program.api()));
                return Err(Invalid::new("agent.kind", "this agent speaks one API only", fix));
            }
            if api == Api::Embedded {
                let fix = "give the `model` that the program calls, with its `base_url` and `name`";
                return Err(Invalid::new("agent.kind", "this agent needs a model's server", fix));
            }
            if self.selector.is_some() || !self.suite.mcp.is_empty() {
                let problem = "this agent brings its own tools, and its model is also the selector";
                return Err(Invalid::new(
                    "agent.kind",
                    problem,
                    "remove `selector` and `suite.mcp`",
                ));
            }
        }
        match (self.agent.kind, self.agent.run.is_empty()) {
            (AgentKind::Command | AgentKind::Proxied, true) => Err(Invalid::new(
                "agent",
                "`run` is missing",
                "add the program, such as `run: [python3, agent.py]`",
            )),
            (AgentKind::Native, false) => Err(Invalid::new(
                "agent.run",
                "the native agent runs no program",
                "add `kind: proxied`, or `kind: command` if it grades itself",
            )),
            _ => Ok(()),
        }
    }

    /// Fails unless this study can be held to `budget`.
    pub fn validate_budget(&self, budget: Budget) -> Result<(), Invalid> {
        let caps = [
            ("tokens", budget.tokens.map(|cap| cap as f64)),
            ("usd", budget.usd),
            ("minutes", budget.minutes),
        ];
        if let Some((key, _)) =
            caps.iter().find(|(_, cap)| cap.is_some_and(|cap| !(cap > 0.0 && cap.is_finite())))
        {
            return Err(Invalid::new(
                &format!("budget.{key}"),
                "must be above 0",
                "raise it, or leave it out",
            ));
        }
        let unpriced = self.models().find(|(_, model)| model.price.is_none()).map(|(key, _)| key);
        if let Some(key) =
            unpriced.or(self.model.is_none().then_some("model")).filter(|_| budget.usd.is_some())
        {
            let fix = format!("give `{key}.price`, in US dollars for a million tokens");
            return Err(Invalid::new("budget.usd", "a budget in money needs prices", fix));
        }
        let counts_usage = budget.tokens.is_some() || budget.usd.is_some();
        if counts_usage
            && self.agent.kind == AgentKind::Command
            && self.agent.max_tokens_per_rollout.is_none()
        {
            let problem = "a program's usage is known only afterwards, so a budget in tokens or money needs a bound on it";
            return Err(Invalid::new("agent", problem, "give `agent.max_tokens_per_rollout`"));
        }
        Ok(())
    }
}
