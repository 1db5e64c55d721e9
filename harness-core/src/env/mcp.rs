//! Tools from a Model Context Protocol server, run as a child process.

use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceError, ServiceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::sandbox::ProcessTree;
use super::{EnvError, Job, Sandbox, Workspace};
use crate::process::Supervised;
use crate::{Action, Tool, ToolResult, text};

const START_TIME: Duration = Duration::from_secs(60);

/// An entry of a study's `suite.mcp`. Each trial starts the server anew.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpSpec {
    /// The program and its arguments. In the sandbox it can read the files that they name.
    pub run: Vec<String>,
    /// The names of variables that the server gets, and the shell does not.
    #[serde(default)]
    pub env: Vec<String>,
    /// The tools to offer: by default, all.
    #[serde(default)]
    pub tools: Option<Vec<String>>,
    /// Whether the agent has no shell beside these tools.
    #[serde(default)]
    pub no_shell: bool,
    /// Whether the server runs outside the sandbox, as the user and in the study's folder.
    #[serde(default)]
    pub trusted: bool,
}

pub(super) struct McpServer {
    pub tools: Vec<Tool>,
    spec: McpSpec,
    sandbox: Sandbox,
    client: RunningService<RoleClient, ()>,
    process: Process,
}

enum Process {
    Sandboxed(ProcessTree),
    Trusted(Supervised),
}

impl McpServer {
    pub(super) async fn start(
        spec: &McpSpec,
        sandbox: &Sandbox,
        workspace: &Workspace,
    ) -> Result<Self, EnvError> {
        let doing = format!("the MCP server `{}` did not start", spec.run.join(" "));
        let mut log = tempfile::tempfile().map_err(EnvError::during(&doing))?;
        let connect = async {
            let mut process = Process::spawn(spec, sandbox, workspace, log.try_clone()?.into())?;
            let child = process.child();
            let pipes = child.stdout.take().zip(child.stdin.take()).ok_or("it has no pipes")?;
            let client = ().serve(pipes).await?;
            let tools = offered(spec, client.list_all_tools().await?)?;
            Ok(Self { tools, spec: spec.clone(), sandbox: sandbox.clone(), client, process })
        };
        let error: AnyError = match timeout(START_TIME, connect).await {
            Ok(Ok(server)) => return Ok(server),
            Ok(Err(error)) => error,
            Err(elapsed) => elapsed.into(),
        };
        let mut said = String::new();
        log.rewind().and_then(|()| log.take(1 << 20).read_to_string(&mut said)).ok();
        let said = sandbox.redact(said, &spec.env);
        let fix = match spec.trusted {
            true => "fix: check `run` and `tools`",
            false => "fix: check `run` and `tools`, and grant what it needs under `sandbox`",
        };
        let parts = [error.to_string().into(), text::clip(said.trim(), 2000), fix.into()];
        Err(EnvError::during(&doing)(text::join(parts, "\n  ")))
    }

    pub(super) async fn call(&mut self, action: &Action) -> Result<ToolResult, EnvError> {
        let limits = self.sandbox.limits();
        let mut request = CallToolRequestParams::new(action.tool.clone());
        request.arguments = Some(action.args.clone());
        let answer = tokio::select! {
            answer = timeout(limits.time, self.client.call_tool(request)) => answer,
            () = self.process.end_at_limit() => Ok(Err(ServiceError::TransportClosed)),
        };
        let mut result = match answer {
            Ok(Ok(result)) => read(result),
            Ok(Err(ServiceError::McpError(refusal))) => ToolResult::failure(refusal.message),
            Ok(Err(error)) => {
                let doing = format!("the MCP server `{}` failed", self.spec.run.join(" "));
                return Err(EnvError::during(&doing)(error));
            }
            Err(_) => ToolResult::failure("the tool took too long"),
        };
        let output = self.sandbox.redact(result.output, &self.spec.env);
        result.output = text::clip(&output, limits.output as usize).into_owned();
        Ok(result)
    }
}

type AnyError = Box<dyn std::error::Error + Send + Sync>;

impl Process {
    fn spawn(
        spec: &McpSpec,
        sandbox: &Sandbox,
        workspace: &Workspace,
        log: Stdio,
    ) -> Result<Self, AnyError> {
        let mut job = Job { env: sandbox.variables_named(&spec.env)?, ..Job::new(&spec.run) };
        for argument in &mut job.argv {
            let file: PathBuf = sandbox.base().join(&argument).components().collect();
            if file.is_file() {
                *argument = file.to_string_lossy().into_owned();
                job.read.push(file);
            }
        }
        let (program, arguments) = job.argv.split_first().ok_or("`run` is empty")?;
        if !spec.trusted {
            let stdio = [Stdio::piped(), Stdio::piped(), log];
            return Ok(Self::Sandboxed(sandbox.spawn(workspace, &job, stdio)?));
        }
        let mut command = Command::new(program);
        command.args(arguments).current_dir(sandbox.base()).envs(&job.env);
        command.env("HARNESS_TUNER_WORKSPACE", workspace.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log);
        Ok(Self::Trusted(Supervised::spawn(&mut command)?))
    }

    fn child(&mut self) -> &mut Child {
        match self {
            Self::Sandboxed(tree) => &mut tree.child,
            Self::Trusted(supervised) => &mut supervised.child,
        }
    }

    /// Returns only if the server passed one of the sandbox's limits, and was ended.
    async fn end_at_limit(&mut self) {
        if let Self::Sandboxed(tree) = self
            && tree.watch().await.is_some()
        {
            tree.end().await.ok();
            return;
        }
        std::future::pending().await
    }
}

fn offered(spec: &McpSpec, listed: Vec<rmcp::model::Tool>) -> Result<Vec<Tool>, String> {
    let tools = listed.into_iter().map(|tool| Tool {
        name: tool.name.into_owned(),
        description: tool.description.unwrap_or_default().into_owned(),
        parameters: Value::Object((*tool.input_schema).clone()),
        line: None,
    });
    let tools: Vec<_> = tools.collect();
    let Some(wanted) = &spec.tools else { return Ok(tools) };
    let find = |name: &String| {
        tools.iter().find(|tool| tool.name == *name).cloned().ok_or_else(|| {
            let names = text::join(tools.iter().map(|tool| &tool.name), ", ");
            format!("it has no tool `{name}`; its tools are: {names}")
        })
    };
    wanted.iter().map(find).collect()
}

/// Success is the protocol's own flag, never something that the text says.
fn read(result: CallToolResult) -> ToolResult {
    let parts = result.content.iter().map(|part| match part.as_text() {
        Some(part) => part.text.clone(),
        None => {
            let part = serde_json::json!(part);
            let embedded = part["resource"]["text"].as_str().or(part["uri"].as_str());
            let kind = part["type"].as_str().unwrap_or_default();
            embedded.map_or_else(|| format!("[{kind} left out]"), String::from)
        }
    });
    let output = match (text::join(parts, "\n"), result.structured_content) {
        (text, Some(structured)) if text.is_empty() => structured.to_string(),
        (text, _) => text,
    };
    ToolResult { output, ok: Some(result.is_error != Some(true)), ..ToolResult::default() }
}
