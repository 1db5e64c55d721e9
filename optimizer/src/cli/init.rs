//! `init`: a commented study to start from.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::json;

use super::{Common, export};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Template {
    /// Your own tasks, done by the native agent in a sandboxed shell
    Tasks,
    /// Codex, on tasks from your repository's history
    Repository,
    /// A support agent on the OpenAI SDK, graded by its tool calls and by a judge
    Support,
    /// Any program as the agent, with knobs of its own
    Command,
    /// The quick start's web tasks
    Miniwob,
    /// Python functions, graded by hidden tests
    Humaneval,
}

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(value_enum, default_value_t = Template::Tasks)]
    template: Template,
    /// The folder to write in
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
}

macro_rules! files {
    ($($name:literal: $source:literal),*) => { &[$(($name, include_str!(concat!("../../configs/", $source)))),*] };
}

impl Template {
    fn files(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Tasks => {
                files!("study.yaml": "tasks/study.yaml", "seed.yaml": "tasks/seed.yaml", "tasks.jsonl": "tasks/tasks.jsonl")
            }
            Self::Command => {
                files!("study.yaml": "command/study.yaml", "agent.py": "command/agent.py", "tasks.jsonl": "command/tasks.jsonl")
            }
            Self::Repository => files!("study.yaml": "repository/study.yaml"),
            Self::Support => files!(
                "study.yaml": "support/study.yaml", "agent.py": "support/agent.py",
                "tasks.yaml": "support/tasks.yaml", "labels.yaml": "support/labels.yaml"
            ),
            Self::Miniwob => files!("study.yaml": "quickstart.yaml"),
            Self::Humaneval => files!("study.yaml": "humaneval.yaml"),
        }
    }
}

pub(super) fn run(args: &Args, common: &Common) -> Result<()> {
    let place =
        |name: &str| if args.dir == Path::new(".") { name.into() } else { args.dir.join(name) };
    let files: Vec<(PathBuf, _)> =
        args.template.files().iter().map(|(name, text)| (place(name), text)).collect();
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        bail!(
            "{} exists already, so nothing was written\n  fix: use another folder, with --dir",
            taken.display()
        );
    }
    for (path, text) in &files {
        export::write_whole(path, text)?;
    }
    let paths: Vec<_> = files.iter().map(|(path, _)| path.display().to_string()).collect();
    common.print(&json!({"files": paths}), || {
        let next = match args.template {
            Template::Repository => "`harness-tuner tasks from-git` in its folder".into(),
            _ => format!("`harness-tuner doctor {}`", paths[0]),
        };
        format!(
            "Wrote {}.\nNext: read {} and make it yours, then run {next}",
            paths.join(", "),
            paths[0]
        )
    })
}
