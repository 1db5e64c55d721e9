//! The run's side: an agent whose rollouts are done by workers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use apalis::prelude::TaskSink;
use async_trait::async_trait;
use harness_tuner_core::{Digest, Ledger};
use serde_json::Value;
use tokio::time::timeout;

use super::mailbox::Inbox;
use super::{Answer, Connection, Order, Report, SILENCE, bundle};
use crate::agents::{Agent, Fault, Graded, Job};
use crate::console::tell;
use crate::study::Study;
use crate::suites::{Suite, Task};

/// With no word from any worker for this long, the run fails, and can be resumed.
const DESERTED: Duration = Duration::from_secs(600);

pub struct Remote {
    connection: Connection,
    bundle: Digest,
    suite: Option<Arc<dyn Suite>>,
    /// Letters from all workers so far.
    heard: AtomicU64,
}

fn unreachable_queue(error: impl std::fmt::Display) -> Fault {
    Fault::Infrastructure(format!("the queue: {error}"))
}

impl Remote {
    pub async fn connect(url: &str, study: &Study) -> Result<Self> {
        let connection = Connection::open(url).await?;
        let bundle = bundle::upload(&connection.pool, study).await?;
        tell("Rollouts go to the queue. On each machine, start: harness-tuner worker --queue URL");
        Ok(Self { connection, bundle, suite: study.suite.clone(), heard: AtomicU64::new(0) })
    }

    /// Waits, for as long as workers are busy with other orders, until one takes this one.
    async fn await_claim(&self, inbox: &mut Inbox) -> Result<(), Fault> {
        loop {
            let heard = self.heard.load(Ordering::Relaxed);
            match timeout(DESERTED, inbox.receive()).await {
                Ok(Some((Report::Claim, worker))) => {
                    return inbox.send(&worker, Answer::Granted).await.map_err(unreachable_queue);
                }
                Err(_) if heard == self.heard.load(Ordering::Relaxed) => {
                    let problem = format!(
                        "no worker of this release answered in {} minutes",
                        DESERTED.as_secs() / 60
                    );
                    return Err(Fault::Fatal(format!(
                        "{problem}\n  fix: start `harness-tuner worker --queue URL`"
                    )));
                }
                _ => {}
            }
        }
    }
}

#[async_trait]
impl Agent for Remote {
    async fn roll_out(&self, job: &Job, ledger: &mut Ledger) -> Result<Graded, Fault> {
        let mut inbox = self.connection.mailbox.inbox();
        let order = Order {
            run: inbox.address.clone(),
            bundle: self.bundle.clone(),
            config: Arc::clone(&job.config),
            task_id: job.task.id.clone(),
            content: job.task.content.clone(),
            replicate: job.replicate,
        };
        self.connection.orders().push(order).await.map_err(unreachable_queue)?;
        self.await_claim(&mut inbox).await?;
        loop {
            let letter = timeout(SILENCE, inbox.receive()).await.ok().flatten();
            let (report, worker) =
                letter.ok_or_else(|| Fault::Infrastructure("a worker went silent".into()))?;
            self.heard.fetch_add(1, Ordering::Relaxed);
            let sent = match report {
                Report::Done(result) => return *result,
                Report::Alive => Ok(()),
                Report::Claim => self.connection.mailbox.send(&worker, None, Value::Null).await,
                Report::Reserve { role, tokens, usd } => {
                    inbox
                        .send(&worker, Answer::Reserved(ledger.reserve(role, tokens, usd).await))
                        .await
                }
                Report::Settle { ticket, call } => Ok(ledger.record(ticket, call).await?),
            };
            sent.map_err(unreachable_queue)?;
        }
    }

    fn fails_if_cut_short(&self, task: &Task) -> bool {
        self.suite.as_ref().is_some_and(|suite| suite.fails_if_cut_short(task))
    }
}
