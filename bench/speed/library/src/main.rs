//! The library's own time for each model call, with a model and a tool that do no work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use harness_tuner_core::env::{EnvError, Environment};
use harness_tuner_core::model::{
    Answer, Backend, Client, Failure, ModelSpec, Reply, Request, ToolCall,
};
use harness_tuner_core::{Action, Config, Episode, Ledger, Opening, Tool, ToolResult, Usage};
use serde_json::json;

const ENOUGH: Duration = Duration::from_millis(500);

struct Reader;

#[async_trait]
impl Backend for Reader {
    async fn send(&self, request: &Request) -> Result<Answer, Failure> {
        let page = request.messages.len();
        let arguments = json!({"page": page}).to_string();
        let call = ToolCall { id: format!("call_{page}"), name: "read".into(), arguments };
        let reply = Reply { calls: vec![call], ..Reply::default() };
        Ok(Answer { reply, usage: Some(Usage::default()), reasoning: 0 })
    }
}

struct Book;

#[async_trait]
impl Environment for Book {
    async fn open(&mut self) -> Result<Opening, EnvError> {
        let tools = vec![Tool::new("read", "Reads a page", &[("page", "integer")])];
        Ok(Opening { task: "Read the book.".into(), tools, ..Opening::default() })
    }

    async fn act(&mut self, _: &Action) -> Result<ToolResult, EnvError> {
        Ok(ToolResult::success("word ".repeat(400)))
    }
}

async fn micros_a_call(calls: usize, keep_last: Option<usize>) -> Result<f64> {
    let config = json!({"stop": {"max_calls": calls}, "context": {"keep_last": keep_last}});
    let config: Config = serde_json::from_value(config)?;
    let models = Client::new(ModelSpec::default(), Arc::new(Reader)).into();
    let (started, mut made) = (Instant::now(), 0);
    while started.elapsed() < ENOUGH {
        let mut ledger = Ledger::default();
        Episode { config: &config, models: &models, seed: 0 }.run(&mut Book, &mut ledger).await?;
        ensure!(ledger.calls.len() == calls, "the episode ended early");
        made += calls;
    }
    Ok(started.elapsed().as_secs_f64() * 1e6 / made as f64)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    println!("| Calls an episode | The full history | The last 8 turns |");
    for calls in [10, 100, 1000] {
        let (full, window) =
            (micros_a_call(calls, None).await?, micros_a_call(calls, Some(8)).await?);
        println!("| {calls} | {full:.0} µs | {window:.0} µs |");
    }
    Ok(())
}
