//! `audit`: where the tokens of existing logs went, and what a configuration might have saved.
//!
//! Files are read in parallel, a batch at a time. Each conversation is reduced to sums, and only a
//! sample of bounded size is kept whole, for mining rules.

mod files;
mod findings;
mod habits;
mod holdback;
mod log;
mod present;
mod prices;
mod read;
mod replay;
mod requests;
mod shape;
mod starting;
mod tally;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use harness_tuner_core::gateway::Entry;
use harness_tuner_core::{Digest, Price};
use rayon::prelude::*;

pub use files::Unread;
pub use findings::Findings;
pub use requests::{Logged, conversations};

use crate::report::rollouts::Trajectories;
use crate::store::Store;
use files::{Piece, Roots};
use habits::Sampled;
use holdback::Conversations;
use log::{Bill, Log};
use shape::Shape;
use tally::Tally;

const BATCH_PIECES: usize = 256;
const BATCH_BYTES: u64 = 64 << 20;
/// However long the runs are, about this many are sampled.
const MIN_SAMPLED_RUNS: f64 = 24.0;

#[derive(Clone, Copy)]
pub struct Options {
    /// Prices all calls, in place of any costs in the logs.
    pub price: Option<Price>,
    /// About how much of the logs to mine for rules.
    pub sample_bytes: u64,
}

/// Which runs are kept whole.
#[derive(Clone, Copy)]
struct Sampling {
    sample_bytes: u64,
    all_bytes: u64,
}

/// What one piece holds.
struct Haul<'a> {
    path: &'a Path,
    sampling: Sampling,
    shapes: Vec<Shape>,
    /// The gateway's calls, and its conversations.
    calls: Tally,
    conversations: Conversations,
}

impl<'a> Haul<'a> {
    fn new(path: &'a Path, sampling: Sampling) -> Self {
        Self {
            path,
            sampling,
            shapes: Vec::new(),
            calls: Tally::default(),
            conversations: Conversations::default(),
        }
    }
}

impl read::Sink for Haul<'_> {
    fn log(&mut self, log: &Log) {
        let mut shape = Shape::of(log);
        let bytes: usize = shape.turns.iter().map(|turn| turn.bytes.total()).sum();
        let wanted = (self.sampling.sample_bytes as f64).max(MIN_SAMPLED_RUNS * bytes as f64);
        let name = format!("{} {} {bytes}", self.path.display(), self.shapes.len());
        if !log.continues
            && Digest::of_bytes(name.as_bytes()).fraction() * (self.sampling.all_bytes as f64)
                < wanted
        {
            shape.transcript = Some(log.transcript());
        }
        self.shapes.push(shape);
    }

    fn entry(&mut self, entry: &Entry) {
        if let Some(call) = &entry.call {
            self.calls.add_call(Bill { usage: call.usage, usd: call.usd, id: None });
        }
        self.conversations.add(entry);
    }
}

#[derive(Default)]
struct Audit {
    tally: Tally,
    conversations: Conversations,
    sample: Vec<Sampled>,
    /// The ids of the calls that a resumed session may repeat, and how many were repeated.
    seen: HashSet<u64>,
    repeated_calls: u64,
    unread: Vec<Unread>,
}

/// Reads every log under `paths`. What cannot be read is listed in the findings.
pub async fn audit(paths: &[PathBuf], options: Options) -> Findings {
    let roots = Roots::new(paths);
    let all_bytes = roots.files().flatten().map(|(_, bytes)| bytes).sum();
    let sampling = Sampling { sample_bytes: options.sample_bytes, all_bytes };
    let (mut audit, mut batch, mut batch_bytes) = (Audit::default(), Vec::new(), 0);
    for file in roots.files() {
        if let Ok((path, _)) = &file
            && files::is_database(path)
        {
            let read = audit.read_database(path, sampling).await;
            audit.unread.extend(read.err().map(|error| Unread::new(path, format!("{error:#}"))));
            continue;
        }
        match file.and_then(|(path, bytes)| Ok((Piece::split(path, bytes)?, bytes))) {
            Ok((pieces, bytes)) => {
                let each = bytes / pieces.len() as u64;
                for piece in pieces {
                    batch.push(piece);
                    batch_bytes += each;
                    if batch.len() >= BATCH_PIECES || batch_bytes >= BATCH_BYTES {
                        audit.read(&std::mem::take(&mut batch), sampling);
                        batch_bytes = 0;
                    }
                }
            }
            Err(unread) => audit.unread.push(unread),
        }
    }
    audit.read(&batch, sampling);
    Findings::new(audit, options.price)
}

impl Audit {
    fn read(&mut self, pieces: &[Piece], sampling: Sampling) {
        let hauls = pieces.par_iter().map_init(Vec::new, |buffer, piece| {
            let mut haul = Haul::new(&piece.path, sampling);
            let unread = piece.read(buffer, &mut haul).err();
            (haul, unread)
        });
        let (hauls, unread): (Vec<_>, Vec<_>) = hauls.unzip();
        self.unread.extend(unread.into_iter().flatten());
        self.absorb(hauls);
    }

    /// Our own rollouts are read as they are exported.
    async fn read_database(&mut self, path: &Path, sampling: Sampling) -> Result<()> {
        let store = Store::open(path.parent().unwrap_or(path)).await?;
        for row in store.runs().await? {
            let mut trajectories = Trajectories::of(&store.run(&row.id)).await?;
            while let Some((rollout, trajectory)) = trajectories.next().await? {
                let name = path.join(rollout.to_string());
                let mut haul = Haul::new(&name, sampling);
                read::read(&trajectory.to_string(), false, &mut haul)
                    .map_err(|fault| anyhow::anyhow!(fault.cause))?;
                self.absorb(vec![haul]);
            }
        }
        Ok(())
    }

    /// Hauls are taken in the order of the files, so the result does not depend on the threads.
    fn absorb(&mut self, hauls: Vec<Haul>) {
        let mut shapes = Vec::new();
        for haul in hauls {
            shapes.extend(haul.shapes);
            self.tally.merge(haul.calls);
            self.conversations.merge(haul.conversations);
        }
        for shape in &mut shapes {
            self.repeated_calls += shape.keep_calls(|id| self.seen.insert(id));
        }
        let accounts =
            shapes.into_par_iter().map(|mut shape| (Tally::of(&shape), Sampled::take(&mut shape)));
        for (tally, sampled) in accounts.collect::<Vec<_>>() {
            self.tally.merge(tally);
            self.sample.extend(sampled);
        }
    }
}
