//! `report`: a run as one HTML file.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::export::write_whole;
use super::{Common, Named, eval};
use crate::console::tell;
use crate::report::{Summary, html};
use crate::store::{Run, Store};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    named: Named,
    /// The file to write [default: report.html in the run's folder]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Also write the chart of success and cost by iteration, as an SVG file
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let run = Store::open_existing(&common.runs_dir).await?.find(&args.named.run).await?;
    let summary = Summary::read(&run).await?;
    let page = args.output.unwrap_or_else(|| own_file(&run));
    write(&run, &summary, &page).await?;
    if let Some(chart) = &args.chart {
        write_whole(chart, &html::course_svg(&summary)?)?;
    }
    let files = [&page].into_iter().chain(&args.chart);
    common.print(&json!({"run": run.id, "path": page, "chart": args.chart}), || {
        files.map(|file| format!("Wrote {}.\n", file.display())).collect()
    })
}

/// Writes the report of a run that has just ended, and returns the line that says so. The run has
/// been paid for, so a failure here does not fail it.
pub(super) async fn write_at_end(run: &Run, summary: &Summary) -> String {
    let page = own_file(run);
    match write(run, summary, &page).await {
        Ok(()) => format!("Report: {}\n", page.display()),
        Err(error) => {
            tell(&format!("warning: the report was not written: {error:#}"));
            String::new()
        }
    }
}

fn own_file(run: &Run) -> PathBuf {
    run.frozen_file().with_file_name("report.html")
}

async fn write(run: &Run, summary: &Summary, page: &Path) -> Result<()> {
    let evaluation = run.note::<(Value, String)>(eval::RESULT).await?.map(|(_, text)| text);
    write_whole(page, &html::run_page(run, summary, evaluation.as_deref()).await?)
}
