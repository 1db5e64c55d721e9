//! Applying a configuration to the client's own JSON. What it does not change stays as it came.

use serde_json::{Value, json};

use super::history::{History, Round, Span};
use super::tools::{self, Declaration};
use crate::context::TurnView;
use crate::prompt::Prompter;
use crate::text::join;
use crate::wire::dialect::{Item, Kind};
use crate::wire::{Codec, field};
use crate::{Config, Sampling, TemplateError};

pub(super) struct Editor<'a> {
    pub(super) codec: &'static dyn Codec,
    pub(super) prompter: Prompter<'a>,
    pub(super) history: &'a History<'a>,
    pub(super) declarations: &'a [Declaration],
}

/// Whether a configuration can change a request that holds no turn of ours.
pub(super) fn edits(config: &Config) -> bool {
    let Config { prompt, tools, context, reuse, sampling, .. } = config;
    *prompt != Default::default()
        || *context != Default::default()
        || *sampling != Default::default()
        || tools.offered.is_some()
        || !tools.descriptions.is_empty()
        || reuse.invites()
}

impl Editor<'_> {
    pub(super) fn apply(&self, body: &mut Value) -> Result<(), TemplateError> {
        let Prompter { config, offer, transcript } = self.prompter;
        let view = config.context.view(transcript);
        let (skipped, shown) = self.history.turns.split_at(view.skipped);
        for round in skipped.iter().flat_map(Span::rounds) {
            remove_exchange(body, round);
            // A developer's instruction holds however old it is.
            let added = round.added.iter().filter(|item| !matches!(item.kind, Kind::System));
            added.for_each(|item| item.remove(body));
        }
        for (span, turn) in shown.iter().zip(&view.turns) {
            self.turn(body, span, turn)?;
        }
        self.history.orphans.iter().for_each(|round| remove_exchange(body, round));
        self.task(body, view.skipped)?;

        let invited = tools::offer(body, self.declarations, &offer.declared_tools());
        let original = self.history.system_text();
        let system = if invited {
            self.prompter.system(original)?
        } else {
            self.prompter.own_system(original)?
        };
        match self.history.system {
            // Providers refuse blank text.
            Some(item) if system.is_empty() && !original.is_empty() && !item.at.is_empty() => {
                item.remove(body)
            }
            Some(item) => replace(body, item, system),
            None if system.is_empty() => {}
            None => self.codec.add_system(body, system),
        }
        self.codec.tidy(body);
        self.sampling(body, &config.sampling);
        Ok(())
    }

    fn task(&self, body: &mut Value, skipped: usize) -> Result<(), TemplateError> {
        let Some(item) = self.history.task else { return Ok(()) };
        let task =
            self.prompter.task(&item.text, "", self.prompter.config.prompt.task.is_some())?;
        let parts = [self.prompter.examples()?.1, task, self.prompter.carried_over(skipped)];
        replace(body, item, join(parts, "\n\n"));
        Ok(())
    }

    fn turn(
        &self,
        body: &mut Value,
        span: &Span<'_>,
        view: &TurnView<'_>,
    ) -> Result<(), TemplateError> {
        let Span { own, reused } = span;
        for ((item, call), shortened) in own.calls().zip(&view.shortened) {
            if let Some(action) = shortened.as_ref().filter(|action| action.tool == call.name) {
                item.set_arguments(body, &json!(action.args).to_string());
            }
        }
        if view.drop_reasoning && own.calls().next().is_some() {
            self.codec.drop_reasoning(body, &own.reply);
        }
        for ((_, call), result) in own.calls().zip(&view.results) {
            if let Some(item) = own.results.get(call.id.as_str()) {
                replace(body, item, self.prompter.result(result)?);
            }
        }
        for (_, round) in reused {
            if let Some((target, folded)) = own.last_result().zip(round.last_result()) {
                target.inherit(body, folded);
            }
            remove_exchange(body, round);
        }
        Ok(())
    }

    fn sampling(&self, body: &mut Value, sampling: &Sampling) {
        let (cap, effort) = self.codec.sampling_fields(body);
        let settings = [
            (["temperature"].as_slice(), json!(sampling.temperature)),
            (&["top_p"], json!(sampling.top_p)),
            (&[cap], json!(sampling.max_output_tokens)),
            (effort, json!(sampling.reasoning_effort)),
        ];
        for (path, value) in settings.into_iter().filter(|(_, value)| !value.is_null()) {
            *path.iter().fold(&mut *body, |object, key| field(object, key)) = value;
        }
    }
}

fn replace(body: &mut Value, item: &Item, text: impl AsRef<str> + Into<String>) {
    if text.as_ref() != item.text {
        item.set_text(body, text.into());
    }
}

fn remove_exchange(body: &mut Value, round: &Round<'_>) {
    round.reply.iter().chain(round.results.values()).for_each(|item| item.remove(body));
}
