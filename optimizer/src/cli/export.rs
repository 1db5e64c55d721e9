//! `export`: a run's frozen configuration, for production.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use harness_tuner_core::{Config, ConfigFile, Rule, TunedWith, input::Source};
use harness_tuner_search::stats::Verdict;
use serde::Deserialize;
use serde_json::json;

use super::{Common, Named, export_rollouts, freeze};
use crate::agents::client::Settings;
use crate::clients::Program;
use crate::name_of;
use crate::report::TestReport;
use crate::store::{Store, TEST};
use crate::study::AgentKind;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The frozen configuration
    Frozen,
    /// Each rollout as a Harbor trajectory, in the folder PATH
    Atif,
    /// One row for each rollout
    Csv,
    /// Codex's own settings, for use without the gateway
    Codex,
    /// The same for DeepSeek Harness
    Dsh,
    /// The same for mini-swe-agent
    MiniSweAgent,
}

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    named: Named,
    /// The file to write
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// What to write
    #[arg(long, value_enum, default_value_t = Format::Frozen)]
    format: Format,
    /// Export a run that is untested, `worse` or `inconclusive`
    #[arg(long)]
    force: bool,
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let run = Store::open_existing(&common.runs_dir).await?.find(&args.named.run).await?;
    let program = match args.format {
        Format::Atif => return export_rollouts::atif(&run, &args.output, common).await,
        Format::Csv => return export_rollouts::csv(&run, &args.output, common).await,
        Format::Frozen => None,
        Format::Codex => Some(Program::Codex),
        Format::Dsh => Some(Program::Dsh),
        Format::MiniSweAgent => Some(Program::MiniSweAgent),
    };
    let (frozen, _) = freeze::read(&run).await?;
    let verdict = run.note::<TestReport>(TEST).await?.map(|test| test.comparison.verdict);
    match verdict {
        _ if args.force => {}
        Some(Verdict::Better | Verdict::Cheaper | Verdict::SeedKept) => {}
        Some(verdict @ (Verdict::Worse | Verdict::Inconclusive)) => {
            bail!(
                "the verdict on run {} is `{}`\n  fix: keep what you have, or export it anyway with --force",
                run.id,
                name_of(&verdict)
            )
        }
        None => bail!(
            "run {0} is untested\n  fix: run `{1}`, or export it anyway with --force",
            run.id,
            common.command_line(&format!("test {}", run.id))
        ),
    }
    let text = frozen.to_yaml()?;
    // What goes to production must be what was tested.
    let file = ConfigFile::parse(Source::new(run.frozen_file(), &text))?;
    if let Some(program) = program {
        return write_settings(program, &file.config()?, &frozen.tuned_with, &args.output, common);
    }
    write_whole(&args.output, &text)?;
    let rules = Vec::<Rule>::deserialize(&frozen.config["reuse"]["rules"]).unwrap_or_default();
    let rules: Vec<_> = rules.iter().map(ToString::to_string).collect();
    common.print(&json!({"run": run.id, "path": args.output, "hash": frozen.hash, "verdict": verdict, "rules": rules}), || {
        let heading = if rules.is_empty() { "" } else { "These rules act without the model:\n  " };
        format!("Wrote {} ({}).\n{heading}{}", args.output.display(), frozen.hash.short(), rules.join("\n  "))
    })
}

fn write_settings(
    program: Program,
    config: &Config,
    tuned: &TunedWith,
    file: &Path,
    common: &Common,
) -> Result<()> {
    let is_for_it = AgentKind::deserialize(json!(tuned.agent))
        .is_ok_and(|kind| kind.program() == Some(program));
    let Some(model) = tuned.model.as_ref().filter(|_| is_for_it) else {
        bail!(
            "the run tuned the agent `{}`, and holds for no other\n  fix: leave out --format",
            tuned.agent
        )
    };
    let Settings { text, unexpressed } = program.settings(config, model.name(), &tuned.tools);
    write_whole(file, &text)?;
    common.print(&json!({"path": file, "unexpressed": unexpressed}), || {
        let heading =
            "These settings cannot express all of what was tested. Only `serve` applies:\n  ";
        let heading = if unexpressed.is_empty() { "" } else { heading };
        format!("Wrote {}.\n{heading}{}", file.display(), unexpressed.join("\n  "))
    })
}

/// Replaces a file in one step, so that a reader or a crash never meets half of one.
pub(super) fn write_whole(file: &Path, text: &str) -> Result<()> {
    let write = || {
        let file = std::fs::canonicalize(file).or_else(|_| std::path::absolute(file))?;
        let existing = file.metadata().ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return std::fs::write(&file, text);
        }
        let folder = file.parent().unwrap_or(&file);
        std::fs::create_dir_all(folder)?;
        let permissions =
            existing.map_or(PermissionsExt::from_mode(0o666), |existing| existing.permissions());
        let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(&file).map(drop).map_err(|failed| failed.error)
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}
