//! The request cache. A fault here only costs a request, so it is logged and passed over.

use async_trait::async_trait;
use harness_tuner_core::Digest;
use harness_tuner_core::model::{Answer, Cache};
use sqlx::types::Json;

use super::Store;

#[async_trait]
impl Cache for Store {
    async fn get(&self, key: &Digest) -> Option<Answer> {
        let query =
            sqlx::query_scalar::<_, Json<Answer>>("SELECT answer FROM responses WHERE key = ?");
        let found = query.bind(key.as_str()).fetch_optional(&self.pool).await;
        Some(
            found
                .inspect_err(|error| tracing::warn!("reading the request cache: {error}"))
                .ok()??
                .0,
        )
    }

    async fn put(&self, key: &Digest, answer: &Answer) {
        let insert = sqlx::query("INSERT OR IGNORE INTO responses VALUES (?, ?)")
            .bind(key.as_str())
            .bind(Json(answer));
        if let Err(error) = self.writer.commit([insert]).await {
            tracing::warn!("writing the request cache: {error}");
        }
    }
}
