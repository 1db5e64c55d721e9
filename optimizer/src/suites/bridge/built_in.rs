//! The bridges that come with the product, each in a Python environment of its own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_tuner_core::env::EnvError;
use harness_tuner_core::{Digest, text};
use tokio::process::Command;

use super::Launch;
use crate::suites::wheel;

const SETTING: &str = "HARNESS_TUNER_PYTHON";
const INTERPRETERS: [&str; 4] = ["python3", "python3.12", "python3.13", "python3.11"];
const SERVE: &str = include_str!("python/serve.py");

pub struct BuiltIn {
    name: &'static str,
    script: &'static str,
    requirements: &'static [&'static str],
    /// The least version of Python 3 that they need.
    python: u8,
}

impl BuiltIn {
    pub const ALFWORLD: Self = Self {
        name: "alfworld",
        script: include_str!("python/alfworld_bridge.py"),
        requirements: &["alfworld==0.4.2", "textworld==1.8.0", "fast-downward-textworld==20.6.4"],
        python: 11,
    };
    pub const GAIA2: Self = Self {
        name: "gaia2",
        script: include_str!("python/gaia2_bridge.py"),
        requirements: &["meta-agents-research-environments==1.2.0"],
        python: 11,
    };
    pub const HARBOR: Self = Self {
        name: "harbor",
        script: include_str!("python/harbor_bridge.py"),
        requirements: &["harbor==0.26.0"],
        python: 12,
    };

    /// Installs the bridge on first use, with any further `packages`.
    pub async fn launch(
        &self,
        packages: &[String],
        folder: PathBuf,
        timeout: Duration,
    ) -> Result<Launch, EnvError> {
        let requirements: Vec<_> =
            self.requirements.iter().copied().chain(packages.iter().map(String::as_str)).collect();
        let version = Digest::of(&(&requirements, self.script, SERVE));
        let named = |digest: &Digest| format!("{}-{:.12}", self.name, digest.as_str());

        let install = async |scratch: &Path| self.install(&requirements, scratch).await;
        let python = wheel::kept("python", &named(&Digest::of(&requirements)), install).await?;
        let write = async |scratch: &Path| {
            [("serve.py", SERVE), ("bridge.py", self.script)]
                .iter()
                .try_for_each(|(name, text)| std::fs::write(scratch.join(name), text))
                .map_err(EnvError::during("cannot write the bridge"))
        };
        let scripts = wheel::kept("bridges", &named(&version), write).await?;
        Ok(Launch {
            program: python.join("bin/python").into(),
            arguments: vec![scripts.join("bridge.py").into()],
            folder,
            timeout,
            version,
        })
    }

    async fn install(&self, requirements: &[&str], folder: &Path) -> Result<(), EnvError> {
        let interpreter = self.interpreter().await?;
        eprintln!("Installing {}. This takes a few minutes, once.", requirements.join(", "));
        run(Command::new(interpreter).args(["-m", "venv"]).arg(folder))
            .await
            .map_err(EnvError::during("cannot make a Python environment (Debian: python3-venv)"))?;
        let pip =
            ["-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"];
        run(Command::new(folder.join("bin/python")).args(pip).arg("--").args(requirements))
            .await
            .map_err(EnvError::during(&format!("pip cannot install {}", self.name)))
    }

    async fn interpreter(&self) -> Result<OsString, EnvError> {
        let candidates = std::env::var_os(SETTING)
            .map_or_else(|| INTERPRETERS.map(OsString::from).into(), |named| vec![named]);
        let is_too_old = format!("import sys; sys.exit(sys.version_info < (3, {}))", self.python);
        for candidate in candidates {
            if run(Command::new(&candidate).args(["-c", &is_too_old])).await.is_ok() {
                return Ok(candidate);
            }
        }
        Err(EnvError(format!(
            "{} needs Python 3.{} or later, and none was found.\n  fix: put one on PATH, or set \
             {SETTING} to its path",
            self.name, self.python
        )))
    }
}

async fn run(command: &mut Command) -> Result<(), String> {
    let output = command.kill_on_drop(true).output().await.map_err(|error| error.to_string())?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Err(text::clip(said.trim(), 2000).into_owned())
}
