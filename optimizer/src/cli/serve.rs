//! `serve`: the gateway, in front of an unmodified agent.

use std::fs::File;
use std::net::ToSocketAddrs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use harness_tuner_core::gateway::{DEFAULT_MAX_BODY_BYTES, Gateway, Options, Policy, Url, listen};
use harness_tuner_core::input::InputError;
use harness_tuner_core::{ConfigFile, Price};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use super::Common;
use super::session::Interrupted;
use crate::console::tell;
use crate::console::wording::inert;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A configuration or a frozen file. SIGHUP reads it again.
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The provider's base address, such as https://api.openai.com/v1
    #[arg(long, value_name = "URL", value_parser = upstream)]
    upstream: Url,
    /// Clients use http://ADDR/v1
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787")]
    listen: String,
    /// Change nothing, and record how often each rule matches the model's next action
    #[arg(long, conflicts_with = "holdback")]
    shadow: bool,
    /// Leave this share of conversations untouched, such as 10%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    holdback: Option<f64>,
    /// The usage log [default: gateway.jsonl in the runs folder]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// US dollars for a million tokens [default: the frozen file's]
    #[arg(long, value_name = "INPUT,CACHED,WRITE,OUTPUT", value_parser = price)]
    price: Option<Price>,
    /// Larger requests get a 413
    #[arg(long, value_name = "N", default_value_t = (DEFAULT_MAX_BODY_BYTES >> 20) as u16, value_parser = clap::value_parser!(u16).range(1..))]
    max_body_mb: u16,
}

pub(super) async fn run(args: Args, common: &Common) -> Result<()> {
    let policy = read(&args.config)?;
    let log = args.log.unwrap_or_else(|| common.runs_dir.join("gateway.jsonl"));
    let options = Options {
        shadow: args.shadow,
        holdback: args.holdback.unwrap_or_default(),
        max_body_bytes: usize::from(args.max_body_mb) << 20,
        price: args.price,
        log: Some(
            append_to(&log)
                .with_context(|| format!("cannot write {}; give another `--log`", log.display()))?,
        ),
        ..Options::new(args.upstream)
    };
    let version = policy.version().to_owned();
    let gateway = Gateway::new(policy, options)?;
    // Each open stream takes two descriptors, and many systems allow 1,024 at first.
    rlimit::increase_nofile_limit(u64::MAX)?;
    let bind = || {
        Ok::<_, anyhow::Error>(listen(
            args.listen.to_socket_addrs()?.next().context("no such address")?,
        )?)
    };
    let (listener, address) =
        bind().with_context(|| format!("cannot listen on {}", args.listen))?;
    let [hangup, interrupt, terminate] =
        [SignalKind::hangup(), SignalKind::interrupt(), SignalKind::terminate()].map(signal);
    let (mut hangup, mut interrupt, mut terminate) = (hangup?, interrupt?, terminate?);
    let url = format!("http://{address}/v1");
    common.print(&json!({"url": url, "config": version, "log": log}), || url.clone())?;
    tell(&format!("Serving configuration {version}. Usage goes to {}.", log.display()));

    let (running, stopped) = oneshot::channel::<()>();
    let mut running = Some(running);
    let mut serving =
        std::pin::pin!(gateway.clone().serve(listener, async { drop(stopped.await) }));
    loop {
        tokio::select! {
            served = &mut serving => return Ok(served?),
            _ = hangup.recv() => match read(&args.config) {
                Ok(policy) => {
                    let version = policy.version().to_owned();
                    gateway.reload(policy);
                    tell(&format!("New conversations get configuration {version}."));
                }
                Err(error) => tell(&inert(&format!("The configuration stays as it was: {error}"))),
            },
            _ = async { tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () } } => {
                running.take().ok_or(Interrupted)?;
                tell("Finishing the requests under way. A second signal stops at once.");
            }
        }
    }
}

fn read(file: &Path) -> Result<Policy, InputError> {
    let policy = Policy::read(&ConfigFile::read(file)?)?;
    if policy.lacks_check() {
        tell(
            "warning: without `tools.check`, the gateway runs no public check and finishes no turn",
        );
    }
    Ok(policy)
}

fn append_to(file: &Path) -> std::io::Result<File> {
    std::fs::create_dir_all(file.parent().unwrap_or(Path::new("")))?;
    File::options().create(true).append(true).open(file)
}

fn upstream(text: &str) -> Result<Url, &'static str> {
    let url = text.parse::<Url>().ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    match url.ok_or("write it like http://127.0.0.1:8080/v1")? {
        url if url.username().is_empty() && url.password().is_none() => Ok(url),
        _ => Err("it holds a login, which every caller would get the use of"),
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    share.ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("give 0% to 100%")
}

pub(super) fn price(text: &str) -> Result<Price, &'static str> {
    let rate =
        |rate: &str| rate.trim().parse().ok().filter(|rate: &f64| rate.is_finite() && *rate >= 0.0);
    match text.split(',').map(rate).collect::<Vec<_>>()[..] {
        [Some(input), cached_input @ Some(_), cache_write @ Some(_), Some(output)] => {
            Ok(Price { input, cached_input, cache_write, output })
        }
        _ => Err("give four prices, such as 1,0.1,1.25,5"),
    }
}
