//! An agent that knows nothing of the gateway. It has mini-swe-agent's one tool.

use harness_tuner_core::model::{Api, Client, Message, ModelError, ModelSpec, Reply, Request};
use harness_tuner_core::{Ledger, Role, Tool};
use serde_json::{Value, json};

#[derive(Clone)]
pub(crate) struct Agent {
    pub(crate) spec: ModelSpec,
    pub(crate) request: Request,
    pub(crate) ran: Vec<String>,
}

/// A command prints its own name, and fails if that holds `fail`.
pub(crate) fn result_of(command: &str) -> String {
    json!({"returncode": u8::from(command.contains("fail")), "output": command}).to_string()
}

impl Agent {
    pub(crate) fn new(api: Api, stream: bool) -> Self {
        let tools = vec![Tool::new("bash", "Runs a command", &[("command", "string")])];
        let name = Some("model".into());
        Self {
            spec: ModelSpec {
                api: Some(api),
                stream,
                name,
                max_retries: Some(0),
                ..ModelSpec::default()
            },
            request: Request { tools, ..Request::question("Be good.", "Do the task.".into()) },
            ran: Vec::new(),
        }
    }

    pub(crate) fn chat() -> Self {
        Self::new(Api::Chat, false)
    }

    /// One for every API, plain and streamed.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let apis = [Api::Chat, Api::Responses, Api::Messages].into_iter();
        apis.flat_map(|api| [false, true].map(|stream| Self::new(api, stream)))
    }

    pub(crate) async fn ask(&self, url: &str) -> Result<Reply, ModelError> {
        let client =
            Client::connect(&ModelSpec { base_url: Some(url.into()), ..self.spec.clone() }).await?;
        client.complete(Role::Task, self.request.clone(), &mut Ledger::default()).await
    }

    /// Makes one request, and runs what it is told to.
    pub(crate) async fn step(&mut self, url: &str) -> Reply {
        let reply = self.ask(url).await.unwrap();
        self.follow(&reply);
        reply
    }

    pub(crate) fn follow(&mut self, reply: &Reply) {
        self.request.messages.push(Message::Assistant(reply.clone()));
        for call in &reply.calls {
            let arguments: Value = serde_json::from_str(&call.arguments).unwrap();
            let command = arguments["command"].as_str().unwrap_or_default();
            self.ran.push(command.into());
            self.request
                .messages
                .push(Message::Result { call_id: call.id.clone(), text: result_of(command) });
        }
    }

    /// Returns the final reply.
    pub(crate) async fn run(&mut self, url: &str) -> String {
        loop {
            assert!(self.ran.len() < 20);
            let reply = self.step(url).await;
            if reply.calls.is_empty() {
                return reply.text;
            }
        }
    }

    pub(crate) fn say(&mut self, text: &str) {
        self.request.messages.push(Message::User(text.into()));
    }
}
