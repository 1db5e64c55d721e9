//! Whether the model's server parses tool calls, reports usage, and is as deterministic as declared.

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use harness_tuner_core::model::{Api, Client, ModelSpec, Reply, Request};
use harness_tuner_core::text::clip;
use harness_tuner_core::{
    ActionFormat, Config, Controller, Ledger, Role, Sampling, Tool, Transcript,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Checkup;
use crate::agents::client;
use crate::console::wording::count;
use crate::study::Study;
use crate::suites::{Suite, Task};

const PROBE_TOOL: &str = "get_weather";
const OPEN_QUESTION: &str = "Invent a name for a ship, and tell its story in three sentences.";
/// They are sent at once, since a server that batches requests varies with the batch.
const REPEATS: usize = 3;

/// `None` is what the study does not depend on, and so was not tried.
#[derive(Default, Serialize)]
pub(super) struct Endpoint {
    reports_usage: Option<bool>,
    parses_tool_calls: Option<bool>,
    deterministic: Option<bool>,
}

async fn connect(model: &ModelSpec) -> Result<Client> {
    Ok(Client::connect(model).await?.with_max_retries(1))
}

async fn ask(client: &Client, request: Request) -> Result<Reply> {
    Ok(client.complete(Role::Task, request, &mut Ledger::default()).await?)
}

fn has_sound_call(reply: &Reply) -> bool {
    reply
        .calls
        .iter()
        .any(|call| serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok())
}

impl Checkup {
    /// Sends the seed's first request for one task, and runs nothing that the reply asks for.
    pub(super) async fn check_endpoint(&mut self, study: &Study, suite: &dyn Suite) -> Result<()> {
        let others = [&study.spec.proposer, &study.spec.selector].into_iter().flatten();
        self.problems.extend(others.filter_map(|model| Some(model.api_key().err()?.to_string())));
        self.problems.dedup();
        let (client, seed) = (connect(&study.model()).await?, Config::deserialize(&study.seed)?);
        let (_, task) = study.splits.all().next().context("there are no tasks")?;
        let (sender, request) = first_request(study, suite, task, &seed, &client).await?;
        let mut ledger = Ledger::default();
        let reply = sender.complete(Role::Task, request, &mut ledger).await?;
        let totals = ledger.totals();
        self.endpoint.reports_usage = Some(totals.unknown == 0);
        if totals.unknown > 0 {
            bail!(
                "the model's server reports no usage, so costs cannot be compared\n  fix: a program \
                 that streams Chat Completions must ask for it, with `stream_options`"
            );
        }
        (self.first_call_tokens, self.first_call_usd) = (Some(totals.usage.tokens()), totals.usd);
        let mut note = format!(
            "Model: {} answers, and reports usage. The seed's first call on one task took {} tokens.",
            study.model().name(),
            count(totals.usage.tokens() as f64)
        );
        if client.has_tool_calls()
            && seed.tools.format == ActionFormat::Native
            && !study.tools.is_empty()
        {
            let needs_tools = study.spec.agent.kind.is_behind_gateway()
                || suite.tasks().iter().any(|task| !suite.fails_if_cut_short(task));
            note += self.check_tool_calls(&client, reply, needs_tools).await?;
        }
        note += self.check_determinism(&client, seed.sampling).await?;
        self.notes.push(note);
        Ok(())
    }

    async fn check_tool_calls(
        &mut self,
        client: &Client,
        mut reply: Reply,
        needs_tools: bool,
    ) -> Result<&'static str> {
        if !has_sound_call(&reply) {
            let tool = Tool::new(PROBE_TOOL, "Gives the weather in a city.", &[("city", "string")]);
            let question =
                Request::question("", "Call the tool to get the weather in Lima.".into());
            reply = ask(client, Request { tools: vec![tool], ..question }).await?;
        }
        self.endpoint.parses_tool_calls = Some(has_sound_call(&reply));
        if has_sound_call(&reply) {
            return Ok("\n  It parses tool calls.");
        }
        if needs_tools {
            self.problems.push(format!(
                "asked for a tool call, the server gave none that parses: {:?}\n  fix: turn on its \
                 tool-call parser, or give the native agent `tools.format: json`",
                clip(reply.calls.first().map_or(&reply.text, |call| &call.arguments), 200)
            ));
        }
        Ok("\n  It made no tool call when asked for one.")
    }

    async fn check_determinism(
        &mut self,
        client: &Client,
        sampling: Sampling,
    ) -> Result<&'static str> {
        let is_sampled = sampling.temperature.is_some_and(|temperature| temperature > 0.0);
        if !client.spec().is_deterministic() || is_sampled || client.spec().api() == Api::Embedded {
            return Ok("");
        }
        let request = Request { sampling, ..Request::question("", OPEN_QUESTION.into()) };
        let replies = try_join_all((0..REPEATS).map(|_| ask(client, request.clone()))).await?;
        let is_steady = replies.iter().all(|reply| reply.text == replies[0].text);
        self.endpoint.deterministic = Some(is_steady);
        if is_steady {
            return Ok("\n  It gave the same reply three times, as declared.");
        }
        self.problems.push(
            "the model is declared deterministic, and gave different replies to one request\n  fix: \
             remove `deterministic`, or set the seed's `sampling.temperature` to 0"
                .into(),
        );
        Ok("")
    }
}

/// The request that the agent itself would send, and a client to send it with.
async fn first_request(
    study: &Study,
    suite: &dyn Suite,
    task: &Task,
    seed: &Config,
    client: &Client,
) -> Result<(Client, Request)> {
    if !study.spec.agent.kind.is_behind_gateway() {
        let mut opening = suite.trial(task, &seed.env).await?.open().await?;
        opening.text_only = !client.has_tool_calls();
        let request = Controller::new(seed, &opening).request(&Transcript::new(opening))?;
        return Ok((client.clone(), request));
    }
    // The agent has been ended, so it cannot act on the reply. Its fields replace an empty request's.
    let survey = client::first_request(&study.spec, &study.folder, suite, task, seed).await?;
    let mut extra_body = Map::deserialize(survey.body)?;
    extra_body.extend(study.model().extra_body);
    let model = ModelSpec { extra_body, stream: false, ..study.model() };
    Ok((connect(&model).await?, Request::default()))
}
