//! `audit`: accounts for existing agent logs.

use std::path::PathBuf;

use anyhow::Result;
use harness_tuner_core::Price;
use harness_tuner_core::input::{Invalid, Source};

use super::export::write_whole;
use super::{Common, serve};
use crate::audit::{Options, Unread, audit};
use crate::console::tell;
use crate::console::wording::inert;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Log files, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// US dollars for a million tokens [default: the costs in the logs]
    #[arg(long, value_name = "INPUT,CACHED,WRITE,OUTPUT", value_parser = serve::price)]
    price: Option<Price>,
    /// Write a starting configuration to this file
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Write the audit as one HTML file
    #[arg(long, value_name = "PATH", num_args = 0..=1, default_missing_value = "audit.html")]
    html: Option<PathBuf>,
    /// Mine rules from a sample of about this many megabytes of the logs
    #[arg(long, value_name = "MB", default_value_t = 8)]
    sample: u32,
}

pub(super) fn warn_of(unread: &[Unread]) {
    for file in unread {
        tell(&inert(&format!("warning: {}: {}", file.path, file.cause)));
    }
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let options = Options { price: args.price, sample_bytes: u64::from(args.sample) * 1_000_000 };
    let findings = audit(&args.paths, options).await;
    warn_of(&findings.unread);
    if findings.calls == 0 {
        let fix = "name the logs of an agent, or a folder that has them as .json or .jsonl files";
        let nothing = Invalid::new("", "no model call was found", fix);
        return Err(Source::new(&args.paths[0], "").locate(nothing).into());
    }
    let configuration = findings.starting_configuration()?;
    let mut closing = match &args.output {
        Some(file) => {
            write_whole(file, &configuration)?;
            format!("Wrote a starting configuration to {}.\n", file.display())
        }
        None => format!("A starting configuration, which `-o FILE` writes\n{configuration}"),
    };
    if let Some(page) = &args.html {
        write_whole(page, &findings.page()?)?;
        closing += &format!("Wrote {}.", page.display());
    }
    common.print(&findings, || findings.text() + &closing)
}
