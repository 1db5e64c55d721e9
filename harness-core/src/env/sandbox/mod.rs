//! Running commands that a model wrote, without trusting them.

mod job;
mod output;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;
mod spec;
mod toolchains;
mod view;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

pub use self::job::{Finished, Job, Limit};
pub(super) use self::platform::ProcessTree;
use self::spec::Limits;
pub use self::spec::{Isolation, SandboxSpec};
use self::toolchains::Toolchains;
use self::view::{Grants, View};
use super::{EnvError, Workspace};

/// Environment variables, by name.
pub type Variables = BTreeMap<OsString, OsString>;

const PLAIN_VARIABLES: [(&str, &str); 4] = [
    ("LANG", "C.UTF-8"),
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    // Python takes a file that is rewritten within a second, at the same size, for unchanged.
    ("PYTHONDONTWRITEBYTECODE", "1"),
];

/// A way to run commands in workspaces. Building one takes a moment; clones share it.
#[derive(Clone)]
pub struct Sandbox {
    isolation: Isolation,
    policy: Arc<Policy>,
}

struct Policy {
    base: PathBuf,
    grants: Grants,
    toolchains: Toolchains,
    user: Variables,
    passed: Vec<String>,
    network: bool,
    limits: Limits,
}

/// All that a platform needs to start one command.
struct Launch<'a> {
    argv: &'a [String],
    variables: Variables,
    view: View,
    workspace: &'a Workspace,
    network: bool,
    limits: Limits,
    /// Standard input, output and error.
    stdio: [Stdio; 3],
}

impl Sandbox {
    /// Relative paths start at `base`. Commands cannot read `hidden`, wherever those paths lie.
    /// Fails, with the way to get one, if this machine has no sandbox.
    pub async fn new(
        spec: &SandboxSpec,
        base: &Path,
        hidden: &[PathBuf],
    ) -> Result<Self, EnvError> {
        Self::for_user(spec, base, hidden, std::env::vars_os().collect()).await
    }

    /// Like [`Sandbox::new`], with `user` in place of this process's `HOME`, `PATH` and the rest.
    pub async fn for_user(
        spec: &SandboxSpec,
        base: &Path,
        hidden: &[PathBuf],
        user: Variables,
    ) -> Result<Self, EnvError> {
        let base = Path::new(".").join(base);
        let base = base.canonicalize().map_err(EnvError::during(&base.to_string_lossy()))?;
        let home = user.get(&OsString::from("HOME")).map(PathBuf::from).or_else(std::env::home_dir);
        let home = home.unwrap_or_else(|| "/".into());
        let toolchains = Toolchains::find(&user, &home, &base, spec.network).await?;
        let policy = Arc::new(Policy {
            grants: Grants::new(spec, &toolchains.paths, &home, &base, hidden)?,
            base,
            toolchains,
            user,
            passed: spec.env.clone(),
            network: spec.network,
            limits: spec.limits(),
        });
        policy.variables_named(&spec.env)?;

        let mut refusals = String::new();
        let candidates = [Isolation::Bubblewrap, Isolation::Landlock];
        for isolation in candidates.into_iter().filter(|&i| spec.isolation.is_none_or(|s| s == i)) {
            let sandbox = Self { isolation, policy: Arc::clone(&policy) };
            let refusal = match sandbox.run(&Workspace::empty()?, &Job::shell("true")).await {
                Ok(finished) if finished.code == 0 => return Ok(sandbox),
                Ok(finished) => finished.shown(),
                Err(error) => error.0,
            };
            refusals += &format!("\n  {isolation}: {}", refusal.trim());
        }
        Err(EnvError(format!(
            "commands are never run without a sandbox, and none works here{refusals}\n  fix: {}",
            platform::HOW_TO_GET_ONE
        )))
    }

    pub fn isolation(&self) -> Isolation {
        self.isolation
    }

    pub(super) fn base(&self) -> &Path {
        &self.policy.base
    }

    pub(super) fn limits(&self) -> Limits {
        self.policy.limits
    }

    pub(super) fn variables_named(&self, names: &[String]) -> Result<Variables, EnvError> {
        self.policy.variables_named(names)
    }

    /// Starts `job`, and leaves its input, its output and its time to the caller.
    pub(super) fn spawn(
        &self,
        workspace: &Workspace,
        job: &Job,
        stdio: [Stdio; 3],
    ) -> io::Result<ProcessTree> {
        let Policy { grants, toolchains, passed, network, limits, .. } = &*self.policy;
        workspace.make().map_err(io::Error::other)?;
        let mut variables: Variables =
            PLAIN_VARIABLES.iter().map(|(name, value)| (name.into(), value.into())).collect();
        variables.extend(toolchains.variables.clone());
        variables.extend(self.variables_named(passed).map_err(io::Error::other)?);
        variables.extend(job.env.clone());
        let view = grants.view(workspace, &job.read).map_err(io::Error::other)?;
        let (argv, network, limits) = (&job.argv, *network, *limits);
        let launch = Launch { argv, variables, view, workspace, network, limits, stdio };
        platform::spawn(self.isolation, launch)
    }

    /// Replaces the value of each passed variable that looks like a key with its name.
    pub(super) fn redact(&self, mut text: String, also_passed: &[String]) -> String {
        for name in self.policy.passed.iter().chain(also_passed) {
            let is_key = ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL"]
                .iter()
                .any(|word| name.to_uppercase().contains(word));
            let value = self.policy.user.get(&OsString::from(name)).and_then(|v| v.to_str());
            if let Some(value) = value.filter(|value| is_key && value.len() >= 8) {
                text = text.replace(value, &format!("[{name}]"));
            }
        }
        text
    }
}

impl Policy {
    fn variables_named(&self, names: &[String]) -> Result<Variables, EnvError> {
        let lookup = |name: &String| match self.user.get_key_value(&OsString::from(name)) {
            Some((name, value)) => Ok((name.clone(), value.clone())),
            None => Err(EnvError(format!(
                "the variable `{}` is not set; set it, or remove it from `env`, which takes names only",
                name.split('=').next().unwrap_or_default()
            ))),
        };
        names.iter().map(lookup).collect()
    }
}
