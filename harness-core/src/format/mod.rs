//! Action formats: how a model is told to write actions and graphs, and how its reply is read.
//! This is the only place where a graph is read from text, and it is given nothing but the reply.

mod grammar;
mod json;
mod lines;
mod native;

pub use grammar::Grammar;

use crate::api::Reply;
use crate::graph::{Graph, Move};
use crate::{Action, ActionFormat, Finish, Intent, Observation, Tool, Turn};

/// What a model may write.
pub(crate) struct Offer {
    pub(crate) format: ActionFormat,
    pub(crate) tools: Vec<Tool>,
    /// How many later steps it is invited to write: 0 for none.
    pub(crate) later_steps: usize,
    pub(crate) may_finish: bool,
}

/// A reply, read but not yet validated.
enum Reading {
    Act { intents: Vec<Intent>, graph: Option<Result<Graph, String>> },
    Finish(String),
}

impl Reading {
    fn unreadable(fault: String) -> Self {
        Self::Act {
            intents: vec![Intent { action: Action::default(), fault: Some(fault) }],
            graph: None,
        }
    }

    fn one(action: Action, graph: Option<Result<Graph, String>>) -> Self {
        Self::Act { intents: vec![Intent { action, fault: None }], graph }
    }
}

impl Offer {
    /// The text that explains the format, for the system prompt.
    pub(crate) fn instructions(&self) -> String {
        match self.format {
            ActionFormat::Native => native::instructions(self),
            ActionFormat::Json => json::instructions(self),
            ActionFormat::Lines => lines::instructions(self),
        }
    }

    /// The tools to declare to the provider.
    pub(crate) fn declared_tools(&self) -> Vec<Tool> {
        match self.format {
            ActionFormat::Native => native::declare(self),
            ActionFormat::Json | ActionFormat::Lines => Vec::new(),
        }
    }

    pub(crate) fn grammar(&self, observation: Option<&Observation>) -> Option<Grammar> {
        let is_scalar = |tool: &Tool| {
            tool.required()
                .all(|name| Grammar::argument(tool, name, None, ToString::to_string).is_some())
        };
        let later = observation.filter(|seen| !seen.choices_expire);
        match self.format {
            ActionFormat::Native => None,
            _ if !self.tools.iter().all(is_scalar) => None,
            ActionFormat::Json => json::grammar(self, observation, later),
            ActionFormat::Lines => lines::grammar(self, observation, later),
        }
    }

    /// The reply that makes these moves, or as many of them as one reply may hold.
    pub(crate) fn write(&self, moves: &[Move]) -> String {
        let moves = &moves[..moves.len().min(self.later_steps + 1)];
        match self.format {
            ActionFormat::Native | ActionFormat::Json => json::write(moves),
            ActionFormat::Lines => lines::write(self, moves),
        }
    }

    pub(crate) fn read(&self, reply: Reply) -> Turn {
        let reading = match self.format {
            ActionFormat::Native => native::read(self, &reply),
            ActionFormat::Json => json::read(self, &reply.text),
            ActionFormat::Lines => lines::read(self, &reply.text),
        };
        let mut turn = Turn { reply, ..Turn::default() };
        match reading {
            Reading::Finish(reply) => turn.finish = Some(Finish { reply, certificate: None }),
            Reading::Act { mut intents, graph } => {
                for intent in intents.iter_mut().filter(|intent| intent.fault.is_none()) {
                    intent.fault = intent.action.validate(&self.tools).err();
                }
                turn.intents = intents;
                match graph.map(|graph| self.accept(graph?, &turn.reply)) {
                    Some(Ok(graph)) => turn.graph = Some(graph).filter(|graph| !graph.0.is_empty()),
                    Some(Err(fault)) => turn.graph_fault = Some(fault),
                    None => {}
                }
            }
        }
        turn
    }

    pub(crate) fn skim(&self, reply: Reply) -> Turn {
        let intents = reply.calls.iter().map(|call| native::read_call(self, call).0).collect();
        Turn { reply, intents, ..Turn::default() }
    }

    fn accept(&self, graph: Graph, reply: &Reply) -> Result<Graph, String> {
        if reply.truncated {
            return Err("the reply was cut off".into());
        }
        graph.validate(&self.tools).map(|()| graph)
    }
}
