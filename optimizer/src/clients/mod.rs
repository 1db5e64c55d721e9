//! How to start each of the agents that we know, unmodified, with its model behind a gateway.

use harness_tuner_core::model::Api;
use serde_json::json;

/// The sandbox's name for the agent's home.
const HOME: &str = "/agent";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Codex,
    Dsh,
    MiniSweAgent,
}

/// What one start of a program needs.
pub(crate) struct Launch {
    /// A file's name in the home, and its text.
    pub(crate) settings: (&'static str, String),
    pub(crate) arguments: Vec<String>,
    pub(crate) variables: Vec<(&'static str, String)>,
}

impl Program {
    pub fn api(self) -> Api {
        match self {
            Self::Codex => Api::Responses,
            Self::Dsh => Api::Messages,
            Self::MiniSweAgent => Api::Chat,
        }
    }

    /// The command's name, and the way to get the version that we test with.
    pub(crate) fn command(self) -> (&'static str, &'static str) {
        match self {
            Self::Codex => ("codex", "npm install --global @openai/codex@0.177.4"),
            Self::Dsh => ("dsh", "pip install deepseek-harness-sdk==0.2.1rc2"),
            Self::MiniSweAgent => ("mini", "pip install mini-swe-agent==2.4.6"),
        }
    }

    /// The tools that run commands, and then also those that read and change files.
    pub fn core_tools(self) -> [&'static [&'static str]; 2] {
        match self {
            Self::Codex => [
                &["exec_command", "write_stdin", "exec", "wait"],
                &["exec_command", "write_stdin", "exec", "wait", "apply_patch"],
            ],
            Self::Dsh => {
                [&["bash", "job_output"], &["bash", "job_output", "read", "write", "edit"]]
            }
            Self::MiniSweAgent => [&["bash"], &["bash"]],
        }
    }

    pub(crate) fn launch(self, origin: &str, token: &str, model: &str, task: &str) -> Launch {
        let (file, settings, arguments, variables): (_, _, &[&str], &[_]) = match self {
            Self::Codex => (
                "config.toml",
                include_str!("codex.toml").into(),
                &["exec", "--skip-git-repo-check", "--model", model, "--", task],
                &[("CODEX_HOME", HOME), ("OPENAI_API_KEY", token)],
            ),
            Self::Dsh => (
                "patch.yaml",
                format!("{}- {}\n", include_str!("dsh.yaml"), dsh_model(model)),
                &["--profile", "headless", "--patch", "/agent/patch.yaml", "--", task],
                &[
                    ("DSH_HOME", HOME),
                    ("DEEPSEEK_BASE_URL", origin),
                    ("DEEPSEEK_API_KEY", token),
                    ("DSH_PERMISSION_MODE", "danger-full-access"),
                    ("DSH_TELEMETRY_DISABLED", "1"),
                ],
            ),
            Self::MiniSweAgent => (
                "gateway.yaml",
                include_str!("mini-swe-agent.yaml").into(),
                &[
                    "--yolo",
                    "--exit-immediately",
                    &format!("--model=openai/{model}"),
                    "--config=mini.yaml",
                    "--config=/agent/gateway.yaml",
                    &format!("--task={task}"),
                ],
                &[
                    ("OPENAI_API_KEY", token),
                    ("MSWEA_CONFIGURED", "1"),
                    ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
                ],
            ),
        };
        Launch {
            settings: (file, settings.replace("@ORIGIN@", origin)),
            arguments: arguments.iter().map(ToString::to_string).collect(),
            variables: variables.iter().map(|(name, value)| (*name, value.to_string())).collect(),
        }
    }
}

/// The row of a dsh patch that chooses the model.
pub(crate) fn dsh_model(name: &str) -> serde_json::Value {
    json!({"id": "agent-default-model", "config": {"provider": "deepseek-official", "model": name}})
}
