//! A run's summary in Markdown, fit for a pull request.

use std::fmt::Write;

use super::Summary;
use super::terminal::{arm_rows, describe_change, describe_spent};
use crate::console::wording::{counted, inert};
use crate::name_of;

/// Outside text as a code span, in which no link, mention or tag is live.
fn code(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", inert(text).replace('\n', "\\n"))
}

impl Summary {
    pub fn markdown(&self) -> String {
        let verdict = self
            .test
            .as_ref()
            .map_or_else(|| "untested".into(), |test| name_of(&test.comparison.verdict));
        let mut page = format!("## harness-tuner: {verdict}\n\n");
        if let Some(test) = &self.test {
            let _ = writeln!(
                page,
                "On {} that the search never saw, with 95% intervals:\n",
                counted(test.comparison.tasks, "task")
            );
            page += "| | Seed | Frozen |\n| --- | ---: | ---: |\n";
            for row in arm_rows(&[&test.seed, &test.frozen]) {
                let _ = writeln!(page, "| {} |", row.join(" | "));
            }
            page += "\n";
            for line in test.findings(code) {
                let _ =
                    writeln!(page, "- {}", line.split_whitespace().collect::<Vec<_>>().join(" "));
            }
            page += "\n";
        }
        if let Some(winner) = self.search.as_ref().and_then(|findings| findings.winner.as_ref()) {
            page += "### What changed\n\n";
            for change in &winner.changes {
                let _ = writeln!(page, "- {}", code(&describe_change(change)));
            }
            page += "\n";
        }
        page + &format!(
            "Run {} ({}) spent {}.\n",
            code(&self.run),
            name_of(&self.status),
            describe_spent(&self.spent)
        )
    }
}
