//! How to read the result of an outside agent's tool. The way follows from the tool's schema or
//! from the configuration, and never from the output, which a command can make look like anything.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Tool, ToolResult};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "mini-swe-agent, codex, dsh, error-flag, unknown, {prefix: TEXT} or {exit_code: KEY, output: KEY}"
)]
pub enum ResultFormat {
    Known(KnownResults),
    /// The result starts with this text and then the exit code.
    Prefixed {
        prefix: String,
    },
    /// The result is a JSON object with these keys.
    Json {
        exit_code: String,
        output: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum KnownResults {
    MiniSweAgent,
    Codex,
    Dsh,
    /// A result without Anthropic's `is_error` is a success.
    ErrorFlag,
    Unknown,
}

/// What dsh adds to the output of a command that did not simply succeed, or when it cuts one.
const DSH_NOTES: [&str; 9] = [
    "[exit code: ",
    "[killed by signal",
    "[timed out",
    "[stopped: ",
    "[sandbox: ",
    "[shell ",
    "[output truncated",
    "(Omitted ",
    " were omitted.",
];

impl ResultFormat {
    pub(crate) const UNKNOWN: Self = Self::Known(KnownResults::Unknown);

    /// The format of a tool that the configuration does not name.
    pub(crate) fn of(tool: &Tool, from_dsh: bool) -> Self {
        let has = |name| !tool.argument(name).is_null();
        let arguments = tool.parameters["properties"].as_object().map_or(0, |all| all.len());
        Self::Known(match tool.name.as_str() {
            "bash" if has("command") && (from_dsh || has("timeoutMs")) => KnownResults::Dsh,
            "bash" if has("command") && arguments == 1 => KnownResults::MiniSweAgent,
            "write" | "edit" | "read" if from_dsh => KnownResults::ErrorFlag,
            "exec_command" if has("cmd") => KnownResults::Codex,
            "write_stdin" if has("session_id") => KnownResults::Codex,
            "apply_patch" => return Self::Prefixed { prefix: "Exit code:".into() },
            _ => KnownResults::Unknown,
        })
    }

    /// Success is unknown for text that does not fit the format.
    pub fn read(&self, text: String, is_error: bool) -> ToolResult {
        let read = match self {
            _ if is_error => Some(ToolResult::failure(&text)),
            Self::Known(KnownResults::MiniSweAgent) => {
                json(&text, "returncode", &["output", "output_head", "output_tail"])
            }
            Self::Known(KnownResults::Codex) => codex(&text),
            Self::Known(KnownResults::Dsh) => dsh(&text),
            Self::Known(KnownResults::ErrorFlag) => Some(ToolResult::success(&text)),
            Self::Known(KnownResults::Unknown) => None,
            Self::Prefixed { prefix } => prefixed(&text, prefix),
            Self::Json { exit_code, output } => json(&text, exit_code, &[output]),
        };
        let read =
            read.unwrap_or_else(|| ToolResult { output: text.clone(), ..ToolResult::default() });
        ToolResult { verbatim: Some(text), ..read }
    }
}

fn running() -> Option<ToolResult> {
    Some(ToolResult { running: true, ..ToolResult::default() })
}

fn json(text: &str, exit_code: &str, outputs: &[&str]) -> Option<ToolResult> {
    let fields: Value = serde_json::from_str(text).ok()?;
    let output: Vec<_> = outputs.iter().filter_map(|key| fields[key].as_str()).collect();
    Some(ToolResult::exited(fields[exit_code].as_i64()?, output.join("\n")))
}

fn prefixed(text: &str, prefix: &str) -> Option<ToolResult> {
    let rest = text.strip_prefix(prefix)?.trim_start_matches(' ');
    let end = rest.find(|c: char| !c.is_ascii_digit() && c != '-').unwrap_or(rest.len());
    let (code, output) = rest.split_at(end);
    Some(ToolResult::exited(code.parse().ok()?, output.strip_prefix('\n').unwrap_or(output)))
}

/// Only the header counts, and the first `Output:` ends it.
fn codex(text: &str) -> Option<ToolResult> {
    let (header, output) = text.split_once("\nOutput:")?;
    if !["Chunk ID:", "Wall time:", "Process "].iter().any(|start| header.starts_with(start)) {
        return None;
    }
    let status = header.lines().find_map(|line| line.strip_prefix("Process "))?;
    let Some(code) = status.strip_prefix("exited with code ") else { return running() };
    Some(ToolResult::exited(code.parse().ok()?, output.strip_prefix('\n').unwrap_or(output)))
}

/// A success has no mark. A mark proves nothing, since the command may have printed it.
fn dsh(text: &str) -> Option<ToolResult> {
    if text.contains("[still running") {
        return running();
    }
    let is_plain = !DSH_NOTES.iter().any(|note| text.contains(note));
    is_plain.then(|| ToolResult::exited(0, if text == "(no output)" { "" } else { text }))
}
