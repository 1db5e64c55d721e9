//! The command line.

mod ablate;
mod audit;
mod diff;
mod doctor;
mod eval;
mod export;
mod export_rollouts;
mod freeze;
mod init;
mod inspect;
mod optimize;
mod prune;
mod relay;
mod report;
mod run;
mod schema;
mod serve;
mod session;
mod tasks;
mod test;
mod verify;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use harness_tuner_core::input::InputError;
use serde::Serialize;
use tracing_subscriber::EnvFilter;

use crate::console::tell;
use crate::console::wording::inert;
use crate::dispatch::OutOfBudget;
use session::Interrupted;

const DEFAULT_RUNS_DIR: &str = "runs";

/// Finds the agent harness that solves the most tasks for the fewest tokens.
#[derive(Parser)]
#[command(
    name = "harness-tuner",
    version,
    after_help = "Exit status: 0 finished, 1 failed, 2 bad input, 3 stopped by a budget or a signal."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
struct Common {
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    json: bool,
    /// The folder for the database and each run's files
    #[arg(long, global = true, value_name = "DIR", default_value = DEFAULT_RUNS_DIR)]
    runs_dir: PathBuf,
}

#[derive(Subcommand)]
enum Command {
    /// Search, validate, freeze the best configuration, and test it on held-out tasks
    Optimize(optimize::Args),
    /// Write a commented study, a seed and sample tasks
    Init(init::Args),
    /// Show where the tokens go in the logs of an existing agent
    Audit(audit::Args),
    /// Make tasks from a repository's history, or drafts from an agent's logs
    #[command(subcommand)]
    Tasks(tasks::Command),
    /// Check the study, the model, the sandbox and the graders, and estimate the cost
    Doctor(doctor::Args),
    /// Score one configuration, by default the seed
    Eval(eval::Args),
    /// Compare the four reuse modes
    Ablate(ablate::Args),
    /// Freeze another point of a run's frontier, before its test
    Freeze(freeze::Args),
    /// Run the held-out test of a frozen run
    Test(test::Args),
    /// List the runs
    Runs,
    /// Show a run's results
    Show(inspect::ShowArgs),
    /// Write a run's report, as one HTML file
    Report(report::Args),
    /// Compare two runs or configurations
    Diff(diff::Args),
    /// Check a run's certificates, ledger and frozen hash again, offline
    Verify(Named),
    /// Write a run's frozen configuration, or its rollouts
    Export(export::Args),
    /// Do one task with a configuration, in the current folder and a sandbox
    Run(run::Args),
    /// Run rollouts for `optimize --queue`, with this machine's keys
    #[cfg(feature = "queue")]
    Worker {
        /// The PostgreSQL database that the run was given
        #[arg(long, value_name = "POSTGRES_URL")]
        queue: String,
        /// How many rollouts to run at once
        #[arg(long, short, value_name = "N", default_value = "4")]
        jobs: std::num::NonZeroUsize,
    },
    /// Delete old runs' transcripts, and keep their metrics
    Prune(prune::Args),
    /// Print the JSON Schema of a configuration or of a study
    Schema { kind: schema::Kind },
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Apply a configuration to an unmodified agent, as a gateway to its provider
    Serve(serve::Args),
    #[command(hide = true)]
    Relay(relay::Args),
}

#[derive(clap::Args)]
struct Named {
    /// A run's id, or `latest`
    #[arg(default_value = "latest")]
    run: String,
}

impl Common {
    /// Prints a result as JSON or as text.
    fn print(&self, json: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let output =
            if self.json { serde_json::to_string_pretty(json)? } else { inert(text().trim_end()) };
        match writeln!(std::io::stdout(), "{output}") {
            // A reader such as `head` has had enough.
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }

    /// A command line that finds the same runs.
    fn command_line(&self, arguments: &str) -> String {
        let folder = self.runs_dir.to_string_lossy();
        match shlex::try_quote(&folder) {
            Ok(quoted) if folder != DEFAULT_RUNS_DIR => {
                format!("harness-tuner {arguments} --runs-dir {quoted}")
            }
            _ => format!("harness-tuner {arguments}"),
        }
    }
}

#[tokio::main]
pub async fn main() -> ExitCode {
    let Cli { command, common } = Cli::parse();
    let filter = EnvFilter::try_from_env("HARNESS_TUNER_LOG")
        .unwrap_or_else(|_| "harness_tuner=warn".into());
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).init();
    let Err(error) = dispatch(command, &common).await else { return ExitCode::SUCCESS };
    tell(&inert(&format!("error: {error:#}")));
    ExitCode::from(if error.is::<OutOfBudget>() || error.is::<Interrupted>() {
        3
    } else if error.is::<InputError>() {
        2
    } else {
        1
    })
}

async fn dispatch(command: Command, common: &Common) -> Result<()> {
    match command {
        Command::Optimize(args) => optimize::run(args, common).await,
        Command::Init(args) => init::run(&args, common),
        Command::Audit(args) => audit::run(args, common).await,
        Command::Tasks(command) => tasks::run(command, common).await,
        Command::Doctor(args) => session::interruptible(doctor::run(args, common)).await,
        Command::Eval(args) => eval::run(args, common).await,
        Command::Ablate(args) => ablate::run(args, common).await,
        Command::Freeze(args) => freeze::run(args, common).await,
        Command::Test(args) => test::run(args, common).await,
        #[cfg(feature = "queue")]
        Command::Worker { queue, jobs } => {
            session::interruptible(crate::queue::work(&queue, jobs.get())).await
        }
        Command::Prune(args) => prune::run(args, common).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "harness-tuner", &mut script);
            let script = String::from_utf8(script)?;
            common.print(&script, || script.clone())
        }
        Command::Schema { kind } => schema::run(kind, common),
        Command::Runs => inspect::runs(common).await,
        Command::Show(args) => inspect::show(args, common).await,
        Command::Report(args) => report::run(args, common).await,
        Command::Diff(args) => diff::run(args, common).await,
        Command::Verify(named) => verify::run(&named.run, common).await,
        Command::Export(args) => export::run(args, common).await,
        Command::Serve(args) => serve::run(args, common).await,
        Command::Relay(args) => relay::run(args).await,
        Command::Run(args) => session::interruptible(run::run(args, common)).await,
    }
}
