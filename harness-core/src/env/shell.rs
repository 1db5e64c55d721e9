//! The environment with one tool: a sandboxed shell.

use async_trait::async_trait;

use super::{EnvError, Environment, Job, Sandbox, Workspace};
use crate::{Action, Opening, Tool, ToolResult};

const LISTED_FILES: usize = 100;
const NO_FILES: &str = "There are no files yet.";

/// Lists files, shallow ones first. It runs in the sandbox, so it shows nothing hidden.
const LIST_FILES: &str = r"find . -maxdepth 4 \( -name '.?*' -o -name node_modules \
    -o -name target -o -name __pycache__ \) -prune -o ! -type d -print 2>/dev/null |
    awk -F/ '{print NF, substr($0, 3)}' | LC_ALL=C sort -n | cut -d' ' -f2-";

/// A task to do with commands in one workspace.
pub struct Shell {
    sandbox: Sandbox,
    workspace: Workspace,
    task: String,
    public_check: Option<Action>,
    follow_ups: Vec<String>,
}

impl Shell {
    pub fn new(sandbox: Sandbox, workspace: Workspace, task: impl Into<String>) -> Self {
        Self { sandbox, workspace, task: task.into(), public_check: None, follow_ups: Vec::new() }
    }

    /// Names the command by which the agent can check its own work.
    pub fn with_public_check(self, command: Option<&str>) -> Self {
        Self { public_check: command.map(Self::action), ..self }
    }

    /// Gives what the user says after each final reply.
    pub fn with_follow_ups(self, follow_ups: Vec<String>) -> Self {
        Self { follow_ups, ..self }
    }

    pub fn tool() -> Tool {
        let description = "Run a bash command in the working folder.";
        Tool::new("shell", description, &[("command", "string")])
    }

    pub fn action(command: &str) -> Action {
        Action::new("shell", "command", command)
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub async fn run(&self, command: &str) -> Result<ToolResult, EnvError> {
        let finished = self.sandbox.run(&self.workspace, &Job::shell(command)).await?;
        Ok(ToolResult::exited(finished.code.into(), finished.shown()))
    }
}

#[async_trait]
impl Environment for Shell {
    async fn open(&mut self) -> Result<Opening, EnvError> {
        // A workspace that cannot be sandboxed is refused before a model is paid.
        if self.workspace.existing_folder().is_some() {
            let probe = self.run("true").await?;
            if !probe.succeeded() {
                return Err(EnvError::during("cannot work in this folder")(probe.output));
            }
        }
        Ok(Opening {
            task: self.task.clone(),
            tools: vec![Self::tool()],
            public_check: self.public_check.clone(),
            follow_ups: self.follow_ups.clone(),
            ..Opening::default()
        })
    }

    async fn look(&mut self) -> Result<Option<String>, EnvError> {
        if self.workspace.is_unused() {
            return Ok(Some(NO_FILES.into()));
        }
        let listing = self.run(&format!("{LIST_FILES} | sed -n 1,{}p", LISTED_FILES + 1)).await?;
        let mut files: Vec<_> = listing.output.lines().collect();
        if let Some(one_too_many) = files.get_mut(LISTED_FILES) {
            *one_too_many = "[and more]";
        }
        Ok(Some(match files[..] {
            [] => NO_FILES.into(),
            _ => format!("Files:\n{}", files.join("\n")),
        }))
    }

    async fn act(&mut self, action: &Action) -> Result<ToolResult, EnvError> {
        match action.text("command").filter(|_| action.tool == "shell") {
            Some(command) => self.run(command).await,
            None => Ok(ToolResult::failure("the only tool is `shell`, and it takes a `command`")),
        }
    }
}
