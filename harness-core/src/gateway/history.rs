//! A request's history, sorted into the model's turns and ours, and rebuilt as a transcript.

use std::collections::{BTreeMap, HashMap};

use super::mark::Mark;
use crate::graph::{Basis, Certificate};
use crate::model::{Reply, ToolCall};
use crate::text::join;
use crate::wire::dialect::{Item, Kind};
use crate::{
    Action, Controller, Digest, Finish, Next, Opening, Progress, ResultFormat, Selection, Step,
    ToolResult, Transcript,
};

/// How clients begin the context that they put beside the user's task.
const CLIENT_CONTEXT: [&str; 4] =
    ["<environment_context>", "<user_instructions>", "<system-reminder>", "# AGENTS.md"];

/// Whether a message in the user's name is context that the client wrote.
pub fn is_client_context(text: &str) -> bool {
    CLIENT_CONTEXT.iter().any(|start| text.starts_with(start))
}

#[derive(Default)]
pub(super) struct History<'a> {
    pub(super) system: Option<&'a Item>,
    pub(super) task: Option<&'a Item>,
    pub(super) turns: Vec<Span<'a>>,
    /// Turns of ours whose model turn the client has cut from its history.
    pub(super) orphans: Vec<Round<'a>>,
}

/// One turn of the model, and the turns that we wrote after it.
pub(super) struct Span<'a> {
    pub(super) own: Round<'a>,
    pub(super) reused: Vec<(Mark, Round<'a>)>,
}

/// An assistant turn as the client sees it, and all that the client added before the next.
#[derive(Default)]
pub(super) struct Round<'a> {
    pub(super) reply: Vec<&'a Item>,
    pub(super) results: BTreeMap<&'a str, &'a Item>,
    pub(super) added: Vec<&'a Item>,
}

impl<'a> History<'a> {
    pub(super) fn sort(items: &'a [Item]) -> Self {
        let (mut head, mut rounds) = (Vec::new(), Vec::<Round<'a>>::new());
        let mut in_reply = false;
        for item in items {
            let from_model = matches!(item.kind, Kind::Said | Kind::Call(_) | Kind::Model { .. });
            if from_model && !in_reply {
                rounds.push(Round::default());
            }
            in_reply = from_model;
            match (rounds.last_mut(), &item.kind) {
                (None, _) => head.push(item),
                (Some(round), _) if from_model => round.reply.push(item),
                (Some(round), Kind::Result { call_id, .. }) => {
                    round.results.insert(call_id, item);
                }
                (Some(round), _) => round.added.push(item),
            }
        }
        let mut said = head
            .iter()
            .copied()
            .filter(|item| matches!(item.kind, Kind::User) && !item.text.is_empty());
        let is_task = |item: &&Item| !is_client_context(&item.text);
        let mut history = Self {
            task: said.clone().find(is_task).or(said.next_back()),
            system: head.into_iter().find(|item| matches!(item.kind, Kind::System)),
            ..Self::default()
        };
        for round in rounds {
            let span = history.turns.last_mut().filter(|span| span.own.last_result().is_some());
            match (round.mark(), span) {
                (Some(mark), Some(span)) => span.reused.push((mark, round)),
                (Some(_), None) => history.orphans.push(round),
                (None, _) => history.turns.push(Span { own: round, reused: Vec::new() }),
            }
        }
        history
    }

    pub(super) fn marks(&self) -> impl DoubleEndedIterator<Item = &Mark> {
        self.turns.iter().flat_map(|span| &span.reused).map(|(mark, _)| mark)
    }

    pub(super) fn task_text(&self) -> &str {
        self.task.map_or("", |item| &item.text)
    }

    pub(super) fn system_text(&self) -> &str {
        self.system.map_or("", |item| &item.text)
    }

    /// Only the latest turn is read in full, and certificates only name their node: that is all
    /// that the next step depends on. [`certified`] fills in the rest.
    pub(super) fn transcript(
        &self,
        controller: &Controller<'_>,
        opening: Opening,
        formats: &HashMap<String, ResultFormat>,
        reads_old_results: bool,
    ) -> Transcript {
        let mut transcript = Transcript::new(opening);
        for (position, span) in self.turns.iter().enumerate() {
            let is_latest = position + 1 == self.turns.len();
            let is_read = reads_old_results || is_latest || !span.reused.is_empty();
            let formats = is_read.then_some(formats);
            let reply = span.own.reply();
            let mut turn = if is_latest { controller.read(reply) } else { controller.skim(reply) };
            let steps = span.own.calls().zip(&turn.intents);
            turn.steps = steps
                .map(|((_, call), intent)| span.own.step(call, intent.action.clone(), formats))
                .collect();
            for (mark, round) in &span.reused {
                if let Some(step) = turn.steps.last_mut() {
                    step.selection = mark.pick.map(Selection::Picked);
                }
                if let Some((_, reply)) = Mark::read_signed(&round.text()) {
                    turn.finish = Some(Finish { reply: reply.into(), certificate: outline(mark) });
                } else if let Some((_, call)) = round.calls().next() {
                    let args = serde_json::from_str(&call.arguments).unwrap_or_default();
                    let step = round.step(call, Action { tool: call.name.clone(), args }, formats);
                    turn.steps.push(Step { certificate: outline(mark), ..step });
                }
            }
            let mut added = span.rounds().flat_map(|round| &round.added).peekable();
            let was_spoken_to = added.peek().is_some() || !is_latest && turn.intents.is_empty();
            turn.follow_up = was_spoken_to.then(|| {
                join(
                    added.filter(|item| matches!(item.kind, Kind::User)).map(|item| &item.text),
                    "\n",
                )
            });
            transcript.turns.push(turn);
        }
        transcript
    }
}

impl<'a> Span<'a> {
    pub(super) fn rounds(&self) -> impl Iterator<Item = &Round<'a>> {
        [&self.own].into_iter().chain(self.reused.iter().map(|(_, round)| round))
    }
}

impl<'a> Round<'a> {
    pub(super) fn calls(&self) -> impl DoubleEndedIterator<Item = (&'a Item, &'a ToolCall)> {
        self.reply.iter().filter_map(|item| match &item.kind {
            Kind::Call(call) => Some((*item, call)),
            _ => None,
        })
    }

    /// The result that later steps are folded into.
    pub(super) fn last_result(&self) -> Option<&'a Item> {
        self.results.get(self.calls().next_back()?.1.id.as_str()).copied()
    }

    pub(super) fn reply(&self) -> Reply {
        Reply {
            calls: self.calls().map(|(_, call)| call.clone()).collect(),
            signed: self.reply.iter().any(|item| matches!(item.kind, Kind::Model { signed: true })),
            ..Reply::saying(self.text())
        }
    }

    fn text(&self) -> String {
        let said = self.reply.iter().filter(|item| matches!(item.kind, Kind::Said));
        said.map(|item| item.text.as_str()).collect()
    }

    fn mark(&self) -> Option<Mark> {
        match self.calls().next() {
            Some((_, call)) => Mark::read(&call.id),
            None => Mark::read_signed(&self.text()).map(|(mark, _)| mark),
        }
    }

    /// Without `formats` the result is only kept, and not read.
    fn step(
        &self,
        call: &ToolCall,
        action: Action,
        formats: Option<&HashMap<String, ResultFormat>>,
    ) -> Step {
        let mut result = match (self.results.get(call.id.as_str()), formats) {
            (Some(Item { kind, text, .. }), Some(formats)) => {
                let is_error = matches!(kind, Kind::Result { is_error: true, .. });
                formats
                    .get(&call.name)
                    .unwrap_or(&ResultFormat::UNKNOWN)
                    .read(text.clone(), is_error)
            }
            (Some(item), None) => {
                ToolResult { verbatim: Some(item.text.clone()), ..ToolResult::default() }
            }
            (None, _) => ToolResult { running: true, ..ToolResult::default() },
        };
        result.running |= action.args.get("run_in_background").is_some_and(|flag| *flag == true);
        Step { action, result, ..Step::default() }
    }
}

fn outline(mark: &Mark) -> Option<Certificate> {
    let blank = || Digest::from(String::new());
    Some(Certificate {
        graph: blank(),
        node: mark.node?,
        guard: String::new(),
        basis: Basis::Guard,
        result: blank(),
        action: blank(),
        task_calls: 0,
        selector_calls: 0,
        previous: None,
    })
}

/// The transcript with every turn read in full, and its certificates computed again.
pub fn certified(controller: &Controller<'_>, outline: &Transcript) -> Transcript {
    let mut full = Transcript::new(outline.opening.clone());
    for turn in &outline.turns {
        full.turns.push(controller.read(turn.reply.clone()));
        for step in &turn.steps {
            let certificate = match controller.next(&full, Progress::default()) {
                Next::Act { certificate: Some(certificate), .. } => Some(certificate),
                _ => step.certificate.clone(),
            };
            full.push_step(step.action.clone(), certificate, step.result.clone());
            full.amend_step(|pushed| pushed.selection = step.selection);
        }
        if turn.finish.as_ref().is_some_and(|finish| finish.certificate.is_some())
            && let Next::Finish(finish) = controller.next(&full, Progress::default())
        {
            full.finish(finish);
        }
        if let Some(last) = full.turns.last_mut() {
            last.follow_up.clone_from(&turn.follow_up);
        }
    }
    Transcript { summary: outline.summary.clone(), ..full }
}
