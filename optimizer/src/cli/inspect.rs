//! `runs` and `show`.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Common, Named, eval, report};
use crate::console::wording::duration;
use crate::name_of;
use crate::report::{Summary, TestReport, table};
use crate::store::{Run, Store, TEST};

pub(super) async fn runs(common: &Common) -> Result<()> {
    let (mut listed, mut rows) = (Vec::new(), Vec::new());
    if Store::exists(&common.runs_dir) {
        let store = Store::open(&common.runs_dir).await?;
        for row in store.runs().await? {
            let verdict = store
                .run(&row.id)
                .note::<TestReport>(TEST)
                .await?
                .map(|test| name_of(&test.comparison.verdict));
            listed.push(json!({
                "run": row.id, "command": row.command, "status": row.status, "verdict": verdict,
                "study": row.study_file, "started_at": row.started_at, "seconds": row.seconds,
            }));
            let study = std::path::Path::new(&row.study_file)
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            rows.push(vec![
                row.id,
                row.command,
                study,
                name_of(&row.status),
                verdict.unwrap_or_default(),
                duration(row.seconds),
            ]);
        }
    }
    common.print(&listed, || match rows.is_empty() {
        true => format!(
            "There are no runs in {} yet. Start one with: {}",
            common.runs_dir.display(),
            common.command_line("optimize")
        ),
        false => table(&["Run", "Command", "Study", "Status", "Verdict", "Time"], rows, 5),
    })
}

#[derive(clap::Args)]
pub(super) struct ShowArgs {
    #[command(flatten)]
    named: Named,
    /// Print a summary fit for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub(super) async fn show(args: ShowArgs, common: &Common) -> Result<()> {
    let run = Store::open_existing(&common.runs_dir).await?.find(&args.named.run).await?;
    if let Some((json, text)) = run.note::<(Value, String)>(eval::RESULT).await? {
        return common.print(&json, || text);
    }
    let summary = Summary::read(&run).await?;
    if args.markdown {
        return common.print(&summary, || summary.markdown());
    }
    common.print(&summary, || {
        let history = summary.history.sections(&summary.spent);
        format!("{history}{}{summary}{}", summary.details(), frozen_line(&run, &summary))
    })
}

/// The last words of a command that changed a run.
pub(super) async fn conclude(run: &Run, common: &Common) -> Result<()> {
    let summary = Summary::read(run).await?;
    let report = report::write_at_end(run, &summary).await;
    common.print(&summary, || {
        format!(
            "\n{summary}{}{report}Next: {}",
            frozen_line(run, &summary),
            common.command_line(&summary.next_command())
        )
    })
}

fn frozen_line(run: &Run, summary: &Summary) -> String {
    summary
        .frozen
        .as_ref()
        .map(|_| format!("Frozen: {}\n", run.frozen_file().display()))
        .unwrap_or_default()
}
