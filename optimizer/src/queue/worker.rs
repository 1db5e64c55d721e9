//! A worker: takes orders from the queue, and runs them with its own keys.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
use apalis::prelude::*;
use apalis_postgres::Pubsub;
use async_trait::async_trait;
use futures::{FutureExt, Stream, StreamExt, stream};
use harness_tuner_core::model::{self, Cache};
use harness_tuner_core::{Call, Digest, Ledger, Meter, MeterError, Role};
use tempfile::TempDir;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::mailbox::{Address, Inbox};
use super::{Answer, Connection, HEARTBEAT, Order, Report, SILENCE, bundle};
use crate::agents::{self, Agent, Fault, Graded, Job};
use crate::console::tell;
use crate::load;

/// Studies kept ready, each with its files, browser and model.
const MAX_STUDIES: usize = 3;
/// A look at the queue that was under way when an order came may have missed it.
const SECOND_LOOK: Duration = Duration::from_millis(20);

struct Ready {
    bundle: Digest,
    agent: Arc<dyn Agent>,
    tasks: HashMap<String, Arc<crate::suites::Task>>,
    _files: TempDir,
}

struct Worker {
    connection: Connection,
    studies: Mutex<VecDeque<Arc<Ready>>>,
}

/// Runs up to `jobs` rollouts at once, until it is stopped or the queue is lost.
pub async fn work(url: &str, jobs: usize) -> Result<()> {
    let worker =
        Arc::new(Worker { connection: Connection::open(url).await?, studies: Mutex::default() });
    let orders = worker.connection.orders();
    let notices = Pubsub::new(orders.pool().clone(), orders.config().queue.to_string());
    let orders = orders.poll_with_stream(wake_on(notices));
    tell(&format!(
        "Worker {} is ready for {jobs} rollouts at once.",
        worker.connection.mailbox.name
    ));
    let builder = WorkerBuilder::new(worker.connection.mailbox.name.as_str())
        .backend(orders)
        .concurrency(jobs);
    let take = move |order: Order| {
        let worker = Arc::clone(&worker);
        async move {
            // The run retries what goes wrong here, with a new order and a new row in its record.
            if let Err(error) = tokio::spawn(async move { worker.take(order).await }).await? {
                tracing::warn!("an order was dropped: {error}");
            }
            Ok::<_, BoxDynError>(())
        }
    };
    Ok(builder.build(take).run().await?)
}

/// Wakes the worker at each new order. apalis's own way reads one notice at each look at the queue,
/// so after a busy spell it is left with old ones, and sleeps until the next heartbeat.
fn wake_on(mut notices: Pubsub) -> impl Stream<Item = ()> + Unpin {
    let mut second_look = Box::pin(sleep(SECOND_LOOK));
    stream::poll_fn(move |context| {
        while let Poll::Ready(Some(_)) = notices.poll_next_unpin(context) {
            second_look.set(sleep(SECOND_LOOK));
        }
        second_look.poll_unpin(context).map(Some)
    })
}

impl Worker {
    async fn take(&self, order: Order) -> sqlx::Result<()> {
        let mailbox = &self.connection.mailbox;
        let mut inbox = mailbox.inbox();
        if !mailbox.is_alive(&order.run).await? {
            return Ok(());
        }
        inbox.send(&order.run, Report::Claim).await?;
        let Ok(Some((Answer::Granted, _))) = timeout(SILENCE, inbox.receive()).await else {
            return Ok(());
        };
        let meter =
            Arc::new(RemoteMeter { run: order.run.clone(), inbox: Mutex::new(mailbox.inbox()) });
        let result = tokio::select! {
            result = self.roll_out(&order, Ledger::metered(meter)) => result,
            lost = self.keep_in_touch(&order.run, &mut inbox) => return lost,
        };
        inbox.send(&order.run, Report::Done(Box::new(result))).await
    }

    /// Returns when the run has died, or no longer wants this rollout.
    async fn keep_in_touch(&self, run: &Address, inbox: &mut Inbox) -> sqlx::Result<()> {
        while timeout(HEARTBEAT, inbox.receive::<Answer>()).await.is_err()
            && self.connection.mailbox.is_alive(run).await?
        {
            inbox.send(run, Report::Alive).await?;
        }
        Ok(())
    }

    async fn roll_out(&self, order: &Order, mut ledger: Ledger) -> Result<Graded, Fault> {
        let unfit = |problem: String| {
            Fault::Fatal(format!("worker {}: {problem}", self.connection.mailbox.name))
        };
        let ready = self.ready(&order.bundle).await.map_err(|error| unfit(format!("{error:#}")))?;
        let task = ready.tasks.get(&order.task_id).filter(|task| task.content == order.content);
        let task = task.ok_or_else(|| {
            unfit(format!(
                "task `{}` differs here\n  fix: give its files by relative paths",
                order.task_id
            ))
        })?;
        let job = Job {
            config: Arc::clone(&order.config),
            task: Arc::clone(task),
            replicate: order.replicate,
            may_use_cache: false,
        };
        ready.agent.roll_out(&job, &mut ledger).await
    }

    async fn ready(&self, bundle: &Digest) -> Result<Arc<Ready>> {
        let mut studies = self.studies.lock().await;
        if let Some(ready) = studies.iter().find(|ready| ready.bundle == *bundle) {
            return Ok(Arc::clone(ready));
        }
        let files = tempfile::Builder::new().prefix("harness-tuner-study").tempdir()?;
        let source = bundle::download(&self.connection.pool, bundle, files.path()).await?;
        let study = load::study(source, &files.path().join("runs")).await?;
        let tasks =
            study.splits.all().map(|(_, task)| (task.id.clone(), Arc::clone(task))).collect();
        let ready = Arc::new(Ready {
            bundle: bundle.clone(),
            agent: agents::connect(&study, Arc::new(NoCache)).await?,
            tasks,
            _files: files,
        });
        studies.push_front(Arc::clone(&ready));
        studies.truncate(MAX_STUDIES);
        Ok(ready)
    }
}

/// The request cache is in the run's database, which a worker does not have.
struct NoCache;

#[async_trait]
impl Cache for NoCache {
    async fn get(&self, _: &Digest) -> Option<model::Answer> {
        None
    }

    async fn put(&self, _: &Digest, _: &model::Answer) {}
}

/// Asks the run before each request, and tells it afterwards.
struct RemoteMeter {
    run: Address,
    inbox: Mutex<Inbox>,
}

fn lost(error: impl ToString) -> MeterError {
    MeterError::Storage(error.to_string())
}

#[async_trait]
impl Meter for RemoteMeter {
    async fn reserve(&self, role: Role, tokens: u64, usd: f64) -> Result<i64, MeterError> {
        let mut inbox = self.inbox.lock().await;
        inbox.send(&self.run, Report::Reserve { role, tokens, usd }).await.map_err(lost)?;
        match inbox.receive().await {
            Some((Answer::Reserved(ticket), _)) => Ok(ticket?.unwrap_or_default()),
            Some((Answer::Granted, _)) | None => Err(lost("the run has left")),
        }
    }

    async fn settle(&self, ticket: Option<i64>, call: &Call) -> Result<(), MeterError> {
        self.inbox
            .lock()
            .await
            .send(&self.run, Report::Settle { ticket, call: call.clone() })
            .await
            .map_err(lost)
    }
}
