//! A configuration as an agent's own settings, for use without the gateway.

use harness_tuner_core::{Config, Template};
use serde_json::{Value, json};

use crate::clients::{Program, dsh_model};

/// dsh's plugins, each with the tools that go when it is disabled.
const DSH_PLUGINS: [(&str, &[&str]); 11] = [
    ("tool-fs", &["read", "read_image", "write", "edit"]),
    ("tool-fs-search", &["glob", "grep"]),
    ("tool-goal", &["create_goal", "get_goal", "update_goal"]),
    ("tool-jobs", &["job_kill", "job_list", "job_output"]),
    ("tool-skill", &["skill"]),
    ("tool-subagent", &["subagent"]),
    ("tool-subagent-fork", &["subagent_fork"]),
    ("tool-todo", &["todo_write"]),
    ("tool-web", &["web_fetch", "web_search"]),
    ("tool-workflow", &["workflow"]),
    ("tool-working-directory", &["working_directory"]),
];
/// Codex's settings, each with the tool that it takes away.
const CODEX_SWITCHES: [(&str, &str); 2] =
    [("web_search = \"disabled\"", "web_search"), ("features.view_image = false", "view_image")];

pub struct Settings {
    pub text: String,
    /// The knobs that the settings leave out, or express only in part.
    pub unexpressed: Vec<String>,
}

/// Gathers settings, and the knobs and tools that they account for.
#[derive(Default)]
struct Draft {
    lines: Vec<String>,
    expressed: Vec<&'static str>,
    removed_tools: Vec<&'static str>,
}

impl Program {
    /// `tools` are those that the agent offers as it is shipped.
    pub fn settings(self, config: &Config, model: &str, tools: &[String]) -> Settings {
        let is_dropped = |name: &str| {
            config.tools.offered.as_ref().is_some_and(|kept| !kept.iter().any(|tool| tool == name))
        };
        let system = config.prompt.system.as_ref().and_then(plain_text);
        let mut draft = Draft::default();
        match self {
            Self::Codex => draft.codex(config, model, system, is_dropped),
            Self::Dsh => draft.dsh(model, system, is_dropped),
            Self::MiniSweAgent => draft.mini_swe_agent(config, model, system),
        }
        if tools
            .iter()
            .all(|tool| !is_dropped(tool) || draft.removed_tools.contains(&tool.as_str()))
        {
            draft.expressed.push("tools.offered");
        }
        let mut unexpressed = knobs(&json!(config));
        unexpressed.retain(|knob| !draft.expressed.contains(&knob.as_str()));
        Settings { text: draft.lines.join("\n") + "\n", unexpressed }
    }
}

/// Values are written as JSON, which TOML and YAML both read.
impl Draft {
    fn set(&mut self, knob: &'static str, start: &str, value: Value) {
        if !value.is_null() {
            self.lines.push(format!("{start} {value}"));
            self.expressed.push(knob);
        }
    }

    fn codex(
        &mut self,
        config: &Config,
        model: &str,
        system: Option<&str>,
        is_dropped: impl Fn(&str) -> bool,
    ) {
        self.lines.push("# For Codex's config.toml, above its first table.".into());
        self.set("", "model =", json!(model));
        self.set("prompt.system", "instructions =", json!(system));
        self.set(
            "sampling.reasoning_effort",
            "model_reasoning_effort =",
            json!(config.sampling.reasoning_effort),
        );
        for (line, tool) in CODEX_SWITCHES.into_iter().filter(|(_, tool)| is_dropped(tool)) {
            self.lines.push(line.into());
            self.removed_tools.push(tool);
        }
    }

    /// dsh adds its tools' advice to any prompt, so the prompt is expressed only in part.
    fn dsh(&mut self, model: &str, system: Option<&str>, is_dropped: impl Fn(&str) -> bool) {
        self.lines.push("# Use with: dsh --patch THIS_FILE".into());
        self.set("", "-", dsh_model(model));
        let persona =
            system.map(|text| json!({"includeHarnessIdentity": false, "personaPrefix": text}));
        self.set(
            "",
            "-",
            json!(persona.map(|config| json!({"id": "system-prompt", "config": config}))),
        );
        for (plugin, tools) in
            DSH_PLUGINS.into_iter().filter(|(_, tools)| tools.iter().all(|tool| is_dropped(tool)))
        {
            self.set("", "-", json!({"id": plugin, "disabled": true}));
            self.removed_tools.extend(tools);
        }
    }

    fn mini_swe_agent(&mut self, config: &Config, model: &str, system: Option<&str>) {
        let Config { sampling, stop, .. } = config;
        self.lines.extend(["# Use with: mini -c mini.yaml -c THIS_FILE".into(), "agent:".into()]);
        self.set("prompt.system", "  system_template:", json!(system));
        self.set("stop.max_usd", "  cost_limit:", json!(stop.max_usd));
        self.set("stop.max_calls", "  step_limit:", json!(stop.max_calls.unwrap_or(0)));
        self.lines.push("model:".into());
        self.set("", "  model_name:", json!(format!("openai/{model}")));
        self.lines.extend(["  model_kwargs:".into(), "    drop_params: true".into()]);
        self.set("sampling.temperature", "    temperature:", json!(sampling.temperature));
        self.set("sampling.top_p", "    top_p:", json!(sampling.top_p));
        self.set(
            "sampling.max_output_tokens",
            "    max_tokens:",
            json!(sampling.max_output_tokens),
        );
        self.set(
            "sampling.reasoning_effort",
            "    reasoning_effort:",
            json!(sampling.reasoning_effort),
        );
    }
}

/// A template's text, unless it has anything to fill in.
fn plain_text(Template(text): &Template) -> Option<&str> {
    (!["{{", "{%", "{#"].iter().any(|mark| text.contains(mark))).then_some(text)
}

fn knobs(config: &Value) -> Vec<String> {
    let sections = config.as_object().into_iter().flatten();
    let names = sections.flat_map(|(section, knobs)| {
        knobs.as_object().into_iter().flatten().map(move |(knob, _)| format!("{section}.{knob}"))
    });
    names.collect()
}
