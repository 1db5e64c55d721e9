//! Building the request that a model is sent.

use std::borrow::Cow;

use minijinja::context;
use serde_json::json;

use crate::api::{Message, Reply, Request};
use crate::context::TurnView;
use crate::format::Offer;
use crate::graph::Move;
use crate::text::{join, overlap};
use crate::{ActionFormat, Config, Example, TemplateError, Transcript};

const SUMMARISE: &str = "Summarise an agent's work so far, for the agent itself: what it did, what \
    it learned and what is left. Keep names, paths and values exact. Be brief.";

pub(crate) struct Prompter<'a> {
    pub(crate) config: &'a Config,
    pub(crate) offer: &'a Offer,
    pub(crate) transcript: &'a Transcript,
}

impl Prompter<'_> {
    pub(crate) fn request(&self) -> Result<Request, TemplateError> {
        let Self { config, offer, transcript } = self;
        let view = config.context.view(transcript);
        let (mut messages, examples_as_text) = self.examples()?;
        let state = transcript.observation_after(view.skipped).map_or("", |seen| &seen.text);
        let task = self.task(&transcript.opening.task, state, true)?;
        messages.push(Message::User(join(
            [examples_as_text, task, self.carried_over(view.skipped)],
            "\n\n",
        )));
        for turn in view.turns {
            self.push_turn(turn, &mut messages)?;
        }
        let now = transcript.observation_after(transcript.turns.len());
        Ok(Request {
            system: self.system("")?,
            messages,
            tools: offer.declared_tools(),
            sampling: config.sampling.clone(),
            grammar: config.tools.constrain.unwrap_or(true).then(|| offer.grammar(now)).flatten(),
            seed: 0,
        })
    }

    /// The system prompt that replaces an agent's `original` one.
    pub(crate) fn system(&self, original: &str) -> Result<String, TemplateError> {
        let text = self.own_system(original)?;
        let explain =
            self.offer.format == ActionFormat::Native || self.config.tools.explain.unwrap_or(true);
        Ok(join([text, if explain { self.offer.instructions() } else { String::new() }], "\n"))
    }

    /// The system prompt without our explanation of the format.
    pub(crate) fn own_system(&self, original: &str) -> Result<String, TemplateError> {
        match &self.config.prompt.system {
            Some(template) => template.render(context! { original }),
            None => Ok(original.into()),
        }
    }

    pub(crate) fn task(
        &self,
        task: &str,
        observation: &str,
        with_check: bool,
    ) -> Result<String, TemplateError> {
        let check = self.transcript.opening.public_check.as_ref().filter(|_| with_check);
        let public_check =
            check.map(|check| check.command().map_or_else(|| check.to_string(), String::from));
        match &self.config.prompt.task {
            Some(template) => {
                let public_check = public_check.unwrap_or_default();
                template.render(context! { task, observation, public_check })
            }
            None => {
                let hint = public_check.map(|command| format!("Check your work with: {command}"));
                Ok(join([task, &hint.unwrap_or_default(), observation], "\n"))
            }
        }
    }

    /// What must outlive the turns that are left out: their summary, and what the user said.
    pub(crate) fn carried_over(&self, skipped: usize) -> String {
        let summary = self
            .transcript
            .summary
            .iter()
            .map(|summary| format!("Your work so far: {}", summary.text));
        let said =
            self.transcript.turns[..skipped].iter().filter_map(|turn| turn.follow_up.clone());
        join(summary.chain(said), "\n\n")
    }

    /// The examples most like the task, the closest last.
    fn chosen_examples(&self) -> Vec<&Example> {
        let (prompt, opening) = (&self.config.prompt, &self.transcript.opening);
        let Some(count) = prompt.examples_shown else { return prompt.examples.iter().collect() };
        let seen = opening.observation.as_ref().map_or("", |observation| &observation.text);
        let likeness = |example: &Example| {
            2.0 * overlap(&example.task, &opening.task) + overlap(&example.observation, seen)
        };
        let mut ranked: Vec<_> =
            prompt.examples.iter().map(|example| (likeness(example), example)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.drain(ranked.len().saturating_sub(count)..).map(|(_, example)| example).collect()
    }

    /// Examples are earlier exchanges in the text formats. With native calls they are plain text,
    /// since providers reject tool turns that they did not write.
    pub(crate) fn examples(&self) -> Result<(Vec<Message>, String), TemplateError> {
        let (mut messages, mut texts) = (Vec::new(), Vec::new());
        for example in self.chosen_examples() {
            let task = self.task(&example.task, &example.observation, false)?;
            if self.offer.format == ActionFormat::Native {
                let calls = example.actions.iter().map(|action| format!("Call: {action}"));
                let reply = example.reply.iter().map(|reply| format!("Reply: {reply}"));
                texts.push(format!(
                    "<example>\n{task}\n{}\n</example>",
                    join(calls.chain(reply), "\n")
                ));
            } else {
                let actions = example.actions.iter().cloned().map(Move::Act);
                let moves: Vec<_> =
                    actions.chain(example.reply.clone().map(Move::Finish)).collect();
                messages.extend([
                    Message::User(task),
                    Message::Assistant(Reply::saying(self.offer.write(&moves))),
                ]);
            }
        }
        Ok((messages, join(texts, "\n")))
    }

    fn push_turn(
        &self,
        view: TurnView<'_>,
        messages: &mut Vec<Message>,
    ) -> Result<(), TemplateError> {
        let reply = self.reply(&view);
        let mut call_ids =
            reply.calls.iter().map(|call| call.id.clone()).collect::<Vec<_>>().into_iter();
        messages.push(Message::Assistant(reply));
        for result in &view.results {
            let text = self.result(result)?;
            let text = if text.is_empty() { "ok".into() } else { text.into_owned() };
            messages.push(match call_ids.next() {
                Some(call_id) => Message::Result { call_id, text },
                None => Message::User(text),
            });
        }
        messages.extend(view.turn.follow_up.clone().map(Message::User));
        Ok(())
    }

    pub(crate) fn result<'t>(&self, result: &'t str) -> Result<Cow<'t, str>, TemplateError> {
        match &self.config.prompt.result {
            Some(template) => template
                .render(context! { result, task => &self.transcript.opening.task })
                .map(Cow::from),
            None => Ok(result.into()),
        }
    }

    /// A turn's reply, less what the context policy drops from it.
    pub(crate) fn reply(&self, view: &TurnView<'_>) -> Reply {
        let TurnView { turn, drop_reasoning, shortened, .. } = view;
        let mut reply = turn.reply.clone();
        let is_shortened = shortened.iter().any(Option::is_some);
        if !(*drop_reasoning || is_shortened)
            || turn.intents.iter().any(|intent| intent.fault.is_some())
        {
            return reply;
        }
        reply.native = None;
        if reply.calls.is_empty() {
            if let Some(intent) = turn.intents.first() {
                let action =
                    shortened.first().cloned().flatten().unwrap_or_else(|| intent.action.clone());
                let later = turn.reused_steps().iter().map(|step| step.action.clone());
                reply.text = self
                    .offer
                    .write(&[action].into_iter().chain(later).map(Move::Act).collect::<Vec<_>>());
            }
            return reply;
        }
        if *drop_reasoning {
            reply.text.clear();
        }
        for (call, action) in reply.calls.iter_mut().zip(shortened) {
            if let Some(action) = action {
                call.arguments = json!(action.args).to_string();
            }
        }
        reply
    }

    /// Asks for a summary of the first `turns` turns.
    pub(crate) fn summary_request(&self, turns: usize) -> Request {
        let Self { config, transcript, .. } = self;
        let summarised = transcript.summary.as_ref().map_or(0, |summary| summary.turns);
        let mut parts =
            vec![format!("Task: {}", transcript.opening.task), self.carried_over(summarised)];
        for turn in &transcript.turns[summarised..turns] {
            let exchanges = turn.intents.iter().zip(config.context.results(turn, false));
            parts
                .extend(exchanges.map(|(intent, result)| {
                    format!("Action: {}\nResult: {result}", intent.action)
                }));
        }
        Request::question(SUMMARISE, join(parts, "\n\n"))
    }
}
