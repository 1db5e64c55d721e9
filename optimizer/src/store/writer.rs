//! Group commit. Each write must be on disk before its rollout goes on, so the writes that wait at
//! one time share a transaction, and its sync.

use std::sync::Arc;

use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Sqlite, SqlitePool};
use tokio::sync::{mpsc, oneshot};

/// In a larger group the first write would wait long for the last.
const MAX_GROUP: usize = 64;

pub(super) type Statement = Query<'static, Sqlite, SqliteArguments>;
/// The whole group fails with one error.
pub type WriteError = Arc<sqlx::Error>;
type Write = (Vec<Statement>, oneshot::Sender<Result<i64, WriteError>>);

#[derive(Clone)]
pub(super) struct Writer(mpsc::UnboundedSender<Write>);

impl Writer {
    pub(super) fn start(pool: SqlitePool) -> Self {
        let (sender, mut waiting) = mpsc::unbounded_channel::<Write>();
        tokio::spawn(async move {
            let mut group = Vec::new();
            while waiting.recv_many(&mut group, MAX_GROUP).await > 0 {
                let (writes, callers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
                let ids = commit(&pool, writes).await.map_err(Arc::new);
                for (position, caller) in callers.into_iter().enumerate() {
                    // A rollout that was cut off waits for no answer.
                    let _ = caller.send(ids.as_ref().map(|ids| ids[position]).map_err(Arc::clone));
                }
            }
        });
        Self(sender)
    }

    /// Commits all of `statements` or none, after the writes that came before them. Returns the id of
    /// the last row that they inserted.
    pub(super) async fn commit(
        &self,
        statements: impl Into<Vec<Statement>>,
    ) -> Result<i64, WriteError> {
        let (caller, answer) = oneshot::channel();
        // Without a writer the answer is dropped, which the next line reports.
        let _ = self.0.send((statements.into(), caller));
        answer.await.map_err(|_| sqlx::Error::WorkerCrashed)?
    }
}

async fn commit(pool: &SqlitePool, writes: Vec<Vec<Statement>>) -> sqlx::Result<Vec<i64>> {
    let mut transaction = super::begin(pool).await?;
    let mut ids = vec![0; writes.len()];
    for (statements, id) in writes.into_iter().zip(&mut ids) {
        for statement in statements {
            *id = statement.execute(&mut *transaction).await?.last_insert_rowid();
        }
    }
    transaction.commit().await.map(|()| ids)
}
