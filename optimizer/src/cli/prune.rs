//! `prune`: freeing the space that old transcripts take.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::Common;
use crate::console::tell;
use crate::console::wording::counted;
use crate::store::{Status, Store};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Prune the runs that began more than this many days ago
    #[arg(long, value_name = "DAYS")]
    older_than: u16,
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let store = Store::open_existing(&common.runs_dir).await?;
    let cutoff = Timestamp::now() - SignedDuration::from_hours(24 * i64::from(args.older_than));
    let (mut runs, mut transcripts) = (0, 0);
    for row in store.runs().await? {
        // A run that can be resumed still needs its transcripts.
        if matches!(row.status, Status::Finished | Status::Abandoned)
            && row.started_at.parse::<Timestamp>()? <= cutoff
        {
            match store.run(&row.id).prune().await {
                Ok(deleted) => {
                    (runs, transcripts) =
                        (runs + usize::from(deleted > 0), transcripts + deleted as usize)
                }
                Err(error) => tell(&format!("Run {} was left as it is: {error:#}", row.id)),
            }
        }
    }
    store.compact().await?;
    common.print(&json!({"runs": runs, "transcripts": transcripts}), || {
        format!(
            "Deleted {} of {}, and the request cache. All metrics are kept.",
            counted(transcripts, "transcript"),
            counted(runs, "run")
        )
    })
}
