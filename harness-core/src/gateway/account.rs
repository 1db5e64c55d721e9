//! The calls that a request causes, and the account of each.

use std::time::Instant;

use axum::response::Response;
use serde_json::Value;
use tokio::sync::oneshot;

use super::exchange::Exchange;
use super::upstream::{Ending, Witness};
use super::{Entry, Event, Prediction, Tenant, Treatment};
use crate::graph::Move;
use crate::model::{ModelSpec, Reply, Request};
use crate::{Action, Call, CallStatus, Role, Usage};

/// The output cap of a selector's or a summary's request.
const SIDE_OUTPUT_TOKENS: u64 = 4096;
/// A budget needs a bound on each call, so a tenant's request that has no cap is given this one.
const UNCAPPED_OUTPUT_TOKENS: u64 = 16_384;
/// Room for the text that a provider wraps around a request.
const WRAPPER_TOKENS: u64 = 1024;

impl Exchange {
    /// Asks a question of our own with the caller's key. `None` if that fails.
    pub(super) async fn ask(
        &mut self,
        role: Role,
        model: &str,
        mut request: Request,
    ) -> Option<Reply> {
        request.sampling.max_output_tokens = Some(SIDE_OUTPUT_TOKENS);
        let body = self
            .codec
            .encode(&request, &ModelSpec { name: Some(model.into()), ..ModelSpec::default() });
        let mut side = self.clone();
        side.entry.model = model.into();
        side.outgoing.body = body.to_string().into();
        side.outgoing.headers.remove("accept");
        side.outgoing.headers.remove("idempotency-key");
        let (asker, answer) = oneshot::channel();
        let response = side.call(body, role, Some(asker)).await;
        axum::body::to_bytes(response.into_body(), usize::MAX).await.ok()?;
        let (call, reply) = answer.await.ok()?;
        self.standing.spend(&call);
        reply
    }

    /// Sends `outgoing`, of which `body` is the JSON.
    pub(super) async fn call(
        mut self,
        mut body: Value,
        role: Role,
        asker: Option<Asker>,
    ) -> Response {
        let gateway = self.gateway.clone();
        let ticket = match self.reserve(&mut body, role).await {
            Ok(ticket) => ticket,
            Err(problem) => return self.limit(&problem),
        };
        // Neither is kept while the response streams.
        drop(body);
        let outgoing = self.outgoing.clone();
        (self.outgoing.body, self.outgoing.headers) = Default::default();
        if !outgoing.is_billed() {
            return gateway.upstream.pass(outgoing).await;
        }
        let codec = self.codec;
        let account = Account { exchange: self, role, ticket, asker, started: Instant::now() };
        gateway.upstream.call(outgoing, codec, account).await
    }

    /// Holds a tenant to its model and its budget.
    async fn reserve(&mut self, body: &mut Value, role: Role) -> Result<Option<i64>, String> {
        let Some(Tenant { model, .. }) = &self.gateway.options.tenant else { return Ok(None) };
        if role == Role::Task && self.entry.treatment == Treatment::Applied {
            self.gateway.books.tell(|| Event::Sending(self.outgoing.body.clone()));
        }
        if self.entry.model != model.name() {
            return Err(format!("a rollout can only call its model, {}", model.name()));
        }
        let Some(fields) = body.as_object_mut().filter(|_| self.outgoing.is_billed()) else {
            return Ok(None);
        };
        fields.extend(model.extra_body.clone());
        let (key, _) = self.codec.sampling_fields(body);
        let caps = body[key].as_u64().into_iter().chain(model.max_output_tokens);
        let output = caps.min().unwrap_or(UNCAPPED_OUTPUT_TOKENS);
        // Compaction takes no cap.
        if !self.outgoing.path.ends_with("/compact") {
            body[key] = output.into();
        }
        self.outgoing.body = body.to_string().into();
        let input = self.outgoing.body.len() as u64 + WRAPPER_TOKENS;
        let usd = model.price.map_or(0.0, |price| price.at_most(input, output));
        let ticket = self.gateway.books.reserve(role, input.saturating_add(output), usd).await;
        ticket.map_err(|error| error.to_string())
    }
}

pub(super) type Asker = oneshot::Sender<(Call, Option<Reply>)>;

/// A call under way.
struct Account {
    exchange: Exchange,
    role: Role,
    ticket: Option<i64>,
    asker: Option<Asker>,
    started: Instant,
}

impl Witness for Account {
    fn ended(self, ending: Ending) {
        let Self { exchange, role, ticket, asker, started } = self;
        let price = exchange.price();
        let Exchange {
            gateway,
            codec,
            mut entry,
            conversation,
            mut standing,
            turns,
            predicted,
            ..
        } = exchange;
        let (status, fault, response) = match ending {
            Ending::Whole(response) => (CallStatus::Answered, None, response),
            Ending::Refused(fault) => (CallStatus::Refused, Some(fault), Value::Null),
            Ending::Broken(fault, response) => (CallStatus::Broken, Some(fault), response),
        };
        let billed = codec.billed(&response);
        let usage = billed
            .map(|billed| billed.usage)
            .or((status == CallStatus::Refused).then(Usage::default));
        let call = Call {
            role,
            turn: turns,
            attempt: 1,
            status,
            usage,
            reasoning: billed.map_or(0, |billed| billed.reasoning),
            usd: price.zip(usage).map(|(price, usage)| price.usd(usage)),
            millis: started.elapsed().as_millis() as u64,
            // A provider's message may quote the key or the prompt.
            error: None,
        };
        let reply = codec.decode(&response).filter(|_| fault.is_none());
        let turn =
            reply.as_ref().filter(|_| role == Role::Task && entry.treatment != Treatment::Side);
        if let Some(reply) = turn {
            standing.spend(&call);
            standing.turns = turns + 1;
            gateway.memory.keep_standing(&conversation, reply, standing);
            entry.shadow = predicted
                .map(|(rule, then)| Prediction { rule, matched: is_made_by(&then, reply) });
        }
        gateway.books.tell(|| {
            let error = fault.map(|fault| fault.hiding(gateway.upstream.lent_key()).classify());
            Event::Settled { ticket, call: call.clone(), reply: turn.cloned().map(Box::new), error }
        });
        gateway.books.record(&Entry { call: Some(call.clone()), ..entry });
        if let Some(asker) = asker {
            // The client may have hung up.
            let _ = asker.send((call, reply));
        }
    }
}

/// Commands are compared alone, since a model words their descriptions as it likes.
fn is_made_by(predicted: &Move, reply: &Reply) -> bool {
    match (predicted, reply.calls.as_slice()) {
        (Move::Finish(_), []) => true,
        (Move::Act(wanted), [call]) if call.name == wanted.tool => {
            let args = serde_json::from_str(&call.arguments).unwrap_or_default();
            let made = Action { tool: call.name.clone(), args };
            made == *wanted
                || made
                    .command()
                    .is_some_and(|command| Some(command.trim()) == wanted.command().map(str::trim))
        }
        _ => false,
    }
}
