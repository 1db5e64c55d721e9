//! What a task says and expects of a conversation.

use harness_tuner_core::graph::guard::Truth;
use harness_tuner_core::input::Invalid;
use harness_tuner_core::text::clip;
use harness_tuner_core::{Action, Transcript};
use serde::Serialize;
use serde_json::Value;

use super::calls::CallPattern;
use super::identity::{required_text, text, texts};
use crate::suites::Grade;
use crate::suites::records::Record;

/// The judge answers for all of them in one reply.
const MAX_CRITERIA: usize = 20;

#[derive(Debug, Serialize)]
pub struct Dialogue {
    pub prompt: String,
    /// What the user says after each final reply.
    pub follow_ups: Vec<String>,
    /// Whatever else a proxied program needs, such as who the customer is.
    pub input: Value,
    pub rubric: Option<Rubric>,
    expected: Vec<CallPattern>,
    forbidden: Vec<CallPattern>,
}

/// What a judge model looks for.
#[derive(Debug, Serialize)]
pub struct Rubric {
    pub criteria: Vec<String>,
    /// A final reply that is known to be good.
    pub reference: Option<String>,
}

impl Dialogue {
    pub(super) fn read(record: &Record) -> Result<Self, Invalid> {
        let criteria = texts(record, "rubric")?;
        if criteria.len() > MAX_CRITERIA {
            let problem = format!("has more than {MAX_CRITERIA} criteria");
            return Err(Invalid::new("rubric", problem, "keep those that matter most"));
        }
        // With a check, the reference is a command.
        let reference = text(record, "reference").ok().flatten();
        let reference = reference.filter(|_| text(record, "check") == Ok(None));
        Ok(Self {
            prompt: required_text(record, "prompt")?,
            follow_ups: texts(record, "follow_ups")?,
            input: record.typed("input").clone(),
            rubric: (!criteria.is_empty()).then_some(Rubric { criteria, reference }),
            expected: CallPattern::read_all(record, "expect_calls")?,
            forbidden: CallPattern::read_all(record, "forbid_calls")?,
        })
    }

    /// Whether it takes more than doing nothing.
    pub(super) fn asks_for_anything(&self) -> bool {
        self.rubric.is_some() || !self.expected.is_empty()
    }

    pub fn named_tools(&self) -> impl Iterator<Item = &str> {
        self.expected.iter().chain(&self.forbidden).map(|pattern| pattern.tool.as_str())
    }

    /// Grades all but the rubric. An attempt is enough to break a ban, and not to meet an
    /// expectation.
    pub(super) fn grade(&self, transcript: &Transcript) -> Grade {
        let calls = || {
            transcript.turns.iter().flat_map(|turn| {
                let asked = turn.intents.iter().map(|asked| (&asked.action, asked.fault.is_none()));
                asked.chain(turn.reused_steps().iter().map(|step| (&step.action, true)))
            })
        };
        let is_banned =
            |action: &Action| self.forbidden.iter().any(|ban| ban.matches(action) != Truth::False);
        if let Some((action, _)) = calls().find(|(action, _)| is_banned(action)) {
            let feedback = format!("a forbidden call was made: {}", clip(&action.to_string(), 300));
            return Grade::passed(false, feedback);
        }
        let answered = answered_follow_ups(transcript);
        if answered < self.follow_ups.len() {
            let all = self.follow_ups.len();
            return Grade::passed(false, format!("{answered} of {all} follow-ups were answered"));
        }
        let is_missing = |pattern: &&CallPattern| {
            !calls().any(|(action, is_valid)| is_valid && pattern.matches(action) == Truth::True)
        };
        let missing =
            Vec::from_iter(self.expected.iter().filter(is_missing).map(ToString::to_string));
        match (self.expected.len(), missing.len()) {
            (0, _) => Grade::passed(true, ""),
            (_, 0) => Grade::passed(true, "the expected calls were made"),
            (all, missed) => Grade {
                score: 1.0 - missed as f64 / all as f64,
                feedback: format!("an expected call was not made: {}", missing.join(", ")),
            },
        }
    }
}

/// The times that the model was called again after its turn was over.
fn answered_follow_ups(transcript: &Transcript) -> usize {
    let earlier = transcript.turns.iter().rev().skip(1);
    earlier.filter(|turn| turn.finish.is_some() || turn.follow_up.is_some()).count()
}
