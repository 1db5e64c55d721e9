//! `tasks from-git` and `tasks from-logs`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use harness_tuner_core::input::Source;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Common, audit, session};
use crate::console::wording::counted;
use crate::harvest::{self, Drafts, Output, Recipe, Yield};
use crate::study;
use crate::suites::Workbench;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make a task of each commit whose tests fail before it and pass after it
    FromGit {
        #[command(flatten)]
        recipe: Recipe,
        /// The study in whose sandbox the commands run [default: study.yaml, if there is one]
        #[arg(long, value_name = "FILE")]
        study: Option<PathBuf>,
        /// The task file to add to: .jsonl or .yaml
        #[arg(long, short, value_name = "PATH", default_value = "tasks.jsonl")]
        output: PathBuf,
    },
    /// Draft a task of each conversation in the logs that `audit` reads
    FromLogs {
        /// Log files, or folders to search for them
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// A criterion to grade every task by, so that they are no drafts; may be repeated
        #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        rubric: Vec<String>,
        /// The task file to add to: .jsonl or .yaml
        #[arg(long, short, value_name = "PATH", default_value = "tasks.yaml")]
        output: PathBuf,
    },
}

pub(super) async fn run(command: Command, common: &Common) -> Result<()> {
    match command {
        Command::FromGit { recipe, study, output } => {
            let bench = workbench(study.as_deref(), common)?;
            session::interruptible(from_git(&recipe, &bench, Output::open(&output)?, common)).await
        }
        Command::FromLogs { paths, rubric, output } => {
            from_logs(&paths, &rubric, Output::open(&output)?, common)
        }
    }
}

/// A task is vetted where it will be graded.
fn workbench(file: Option<&Path>, common: &Common) -> Result<Workbench> {
    let source = study::source(file)?;
    Ok(Workbench {
        sandbox: study::read_spec(&source)?.sandbox,
        base: std::path::absolute(
            Path::new(".").join(source.file.parent().unwrap_or(&source.file)),
        )?,
        hidden: vec![std::path::absolute(&source.file)?, std::path::absolute(&common.runs_dir)?],
        ..Workbench::default()
    })
}

fn with_path(result: &impl Serialize, output: &Output) -> Value {
    let mut json = json!(result);
    json["path"] = output.path.to_string_lossy().into();
    json
}

async fn from_git(
    recipe: &Recipe,
    bench: &Workbench,
    mut output: Output,
    common: &Common,
) -> Result<()> {
    let harvest = harvest::from_git(recipe, bench, &mut output).await?;
    let Yield { commits, tasks, groups, left_out, rejected } = &harvest;
    common.print(&with_path(&harvest, &output), || {
        let reasons =
            left_out.iter().map(|(reason, count)| format!("\n{count:>6} left out: {reason}"));
        format!(
            "Added {} in {} to {}, from {}.{}",
            counted(*tasks, "task"),
            counted(*groups, "group"),
            output.path.display(),
            counted(*commits, "commit"),
            reasons.collect::<String>()
        )
    })?;
    match rejected.iter().max_by_key(|rejected| rejected.output.len()) {
        _ if *tasks > 0 || output.had_tasks() => Ok(()),
        Some(one) => bail!(
            "no commit made a task. {} {}: {}\n  fix: see that --check runs the tests, and that the \
             study's `sandbox` grants what they need",
            one.commit,
            one.reason,
            one.output
        ),
        None => bail!(
            "no commit made a task\n  fix: name the tests with --tests, or widen --range, \
             --max-commits or --max-lines"
        ),
    }
}

fn from_logs(
    paths: &[PathBuf],
    rubric: &[String],
    mut output: Output,
    common: &Common,
) -> Result<()> {
    let mut drafts = Drafts::default();
    audit::warn_of(&crate::audit::conversations(paths, |logged| drafts.add(logged)));
    let drafted = drafts.write(rubric, &mut output)?;
    if drafted.conversations == 0 {
        let fix = "name logs that hold the agent's messages; the gateway's log has none";
        return Err(Source::new(&paths[0], "")
            .error(None, "no user's request was found", fix)
            .into());
    }
    common.print(&with_path(&drafted, &output), || {
        let next = "\nA draft is never scored. Give each that you want a grader, and remove its \
            `draft`.\nThe file holds what your users wrote, so read it before you share it.";
        format!(
            "Added {} to {}, from {}: {} repeated another, and {} were in the file already.{}",
            counted(drafted.tasks, if rubric.is_empty() { "draft" } else { "task" }),
            output.path.display(),
            counted(drafted.conversations, "conversation"),
            drafted.duplicates,
            drafted.already_in_the_file,
            if drafted.drafts > 0 { next } else { "" }
        )
    })
}
