//! What a reader wants to know first about a run, in plain words.

use harness_tuner_search::Interval;
use harness_tuner_search::stats::Verdict;
use serde::Serialize;

use super::{Summary, TestReport, describe_spent};
use crate::console::wording::{count, counted, duration, percent, usd};
use crate::store::Status;

#[derive(Debug, Serialize)]
pub struct Answer {
    pub question: &'static str,
    pub short: String,
    pub detail: String,
}

/// A few words, and the sentence behind them.
type Reply = (String, String);

impl Summary {
    pub fn answers(&self) -> Vec<Answer> {
        let test = self.test.as_ref().filter(|test| test.comparison.verdict != Verdict::SeedKept);
        let cost = (
            self.spent
                .usd
                .map_or_else(|| format!("{} tokens", count(self.spent.usage.tokens() as f64)), usd),
            format!("It took {}: {}.", duration(self.seconds), describe_spent(&self.spent)),
        );
        let replies = [
            ("Should I ship this?", Some(self.advice())),
            ("What does it save?", test.map(saving)),
            ("What might it lose?", test.map(loss)),
            ("What did tuning cost?", Some(cost)),
            ("When is that earned back?", test.map(payback)),
        ];
        let answer = |(question, reply): (_, Option<Reply>)| {
            reply.map(|(short, detail)| Answer { question, short, detail })
        };
        replies.into_iter().filter_map(answer).collect()
    }

    fn advice(&self) -> Reply {
        let Some(test) = &self.test else {
            let reason = match (&self.frozen, self.status) {
                (Some(_), _) => {
                    "The frozen configuration has not had its held-out test, so every figure here is the search's own estimate."
                }
                (None, Status::Abandoned) => "The run could not go on, and froze nothing.",
                (None, _) => {
                    "The run has frozen nothing so far. The command that started it goes on with it."
                }
            };
            return ("Not yet".into(), reason.into());
        };
        let (short, reason) = match test.comparison.verdict {
            Verdict::Better => {
                ("Yes", "It succeeds more often than the seed, by more than chance explains.")
            }
            Verdict::Cheaper if test.comparison.success_change.low >= 0.0 => {
                ("Yes", "It costs less than the seed, and succeeds no less often.")
            }
            Verdict::Cheaper => (
                "Yes, if you can bear the risk",
                "It costs less than the seed, by more than chance explains. The test is too small to prove that it succeeds as often.",
            ),
            Verdict::Worse => ("No", "It did worse than the seed, by more than chance explains."),
            Verdict::Inconclusive => (
                "Not on this evidence",
                "The test does not show that it is better, nor that it is cheaper within the allowed loss of success.",
            ),
            Verdict::SeedKept => {
                return (
                    "There is nothing new to ship".into(),
                    "No finalist passed validation, so the seed is kept.".into(),
                );
            }
        };
        let solved = format!(
            "Of {} that the search never saw, it solved {} and the seed {}.",
            counted(test.comparison.tasks, "task"),
            test.frozen.solved,
            test.seed.solved
        );
        (short.into(), format!("{reason} {solved}"))
    }
}

fn saving(test: &TestReport) -> Reply {
    let TestReport { comparison, seed, frozen, .. } = test;
    let sentence = |noun,
                    ratio: Option<Interval>,
                    means: Option<(f64, f64)>,
                    write: fn(f64) -> String| {
        let (Interval { value, low, high }, (old, new)) = ratio.zip(means)?;
        let short = match 1.0 - value {
            saved if saved >= 0.005 => format!("{} of the {noun}", percent(saved)),
            saved if saved > -0.005 => "Nothing".into(),
            saved => format!("Nothing: {} more {noun}", percent(-saved)),
        };
        let (new, old, low, high) = (write(new), write(old), percent(low), percent(high));
        Some((
            short,
            format!(
                "A task takes {new}, against the seed's {old} (95% interval: {low} to {high} of the seed's)."
            ),
        ))
    };
    let in_money =
        sentence("money", comparison.usd_ratio, seed.usd_per_task.zip(frozen.usd_per_task), usd);
    let in_tokens = sentence(
        "tokens",
        comparison.token_ratio,
        seed.tokens_per_task.zip(frozen.tokens_per_task),
        |tokens| format!("{} tokens", count(tokens)),
    );
    let both = in_money.into_iter().chain(in_tokens);
    both.reduce(|(short, money), (_, tokens)| (short, format!("{money} {tokens}")))
        .unwrap_or_else(|| ("Unknown".into(), "Too few tasks reported their usage.".into()))
}

fn loss(test: &TestReport) -> Reply {
    let comparison = &test.comparison;
    let (short, reach) = match -100.0 * comparison.success_change.low {
        loss if loss > 0.0 => {
            (format!("Up to {loss:.1} points of success"), "cannot rule out a loss of that size")
        }
        _ => ("Nothing overall".into(), "rules out an overall loss on tasks like these"),
    };
    let (lost, won) = (counted(comparison.lost, "task"), count(comparison.won as f64));
    (
        short,
        format!(
            "At 95% confidence, the test {reach}. It did worse than the seed on {lost}, and better on {won}."
        ),
    )
}

fn payback(test: &TestReport) -> Reply {
    let is_proven = test.comparison.cost_ratio.is_some_and(|ratio| ratio.high < 1.0);
    match test.payback_tasks {
        Some(tasks) => {
            let doubt = if is_proven { "" } else { " The saving itself may be chance." };
            let detail =
                format!("That is the cost of the whole run, over the saving on one task.{doubt}");
            (format!("After {}", counted(tasks as usize, "task")), detail)
        }
        None => ("Not through lower cost".into(), "The test measured no saving on a task.".into()),
    }
}
