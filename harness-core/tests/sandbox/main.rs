//! The sandbox, the shell and MCP tools, with real processes.
#![cfg(test)]

mod files;
mod limits;
mod mcp;
mod shell;
mod toolchains;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use harness_tuner_core::ToolResult;
use harness_tuner_core::env::{Isolation, Sandbox, SandboxSpec, Shell, Variables, Workspace};
use tempfile::TempDir;

/// A made-up user, with a home and a project.
struct User {
    root: TempDir,
    variables: Variables,
}

impl User {
    fn new() -> Self {
        let mut user = Self { root: tempfile::tempdir().unwrap(), variables: Variables::new() };
        fs::create_dir_all(user.path("home")).unwrap();
        fs::create_dir_all(user.path("project")).unwrap();
        user.set("HOME", user.path("home"));
        user.set("PATH", "/usr/local/bin:/usr/bin:/bin");
        user
    }

    fn set(&mut self, name: &str, value: impl Into<std::ffi::OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Writes a file, which is a program if it starts like one, and returns its path.
    fn write(&self, name: &str, text: &str) -> String {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        let mode = if text.starts_with("#!") { 0o755 } else { 0o644 };
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        path.display().to_string()
    }

    async fn sandbox(&self, spec: &SandboxSpec, hidden: &[&str]) -> Result<Sandbox, String> {
        let hidden: Vec<_> = hidden.iter().map(PathBuf::from).collect();
        let (base, variables) = (self.path("project"), self.variables.clone());
        Sandbox::for_user(spec, &base, &hidden, variables).await.map_err(|error| error.0)
    }

    /// One sandbox for each mechanism that this machine has, and at least one.
    async fn sandboxes(&self, spec: &str, hidden: &[&str]) -> Vec<Sandbox> {
        let mut sandboxes = Vec::new();
        for isolation in [Isolation::Bubblewrap, Isolation::Landlock].map(Some) {
            if self.sandbox(&SandboxSpec { isolation, ..SandboxSpec::default() }, &[]).await.is_ok()
            {
                let spec = SandboxSpec { isolation, ..serde_yaml::from_str(spec).unwrap() };
                sandboxes.push(self.sandbox(&spec, hidden).await.unwrap());
            }
        }
        assert!(!sandboxes.is_empty(), "this machine has no sandbox");
        sandboxes
    }

    async fn shells(&self, spec: &str, hidden: &[&str]) -> Vec<Shell> {
        self.sandboxes(spec, hidden).await.into_iter().map(in_empty_folder).collect()
    }
}

fn in_empty_folder(sandbox: Sandbox) -> Shell {
    Shell::new(sandbox, Workspace::on_demand(), "task")
}

fn in_folder(sandbox: Sandbox, folder: &Path) -> Shell {
    Shell::new(sandbox, Workspace::existing(folder).unwrap(), "task")
}

async fn assert_prints(shell: &Shell, command: &str, output: &str) {
    let result = shell.run(command).await.unwrap();
    assert_eq!(result, ToolResult::exited(0, output), "{}: {command}", shell.sandbox().isolation());
}

async fn assert_fails(shell: &Shell, command: &str) {
    let result = shell.run(command).await.unwrap();
    assert!(!result.succeeded(), "{}: {command}: {result:?}", shell.sandbox().isolation());
}
