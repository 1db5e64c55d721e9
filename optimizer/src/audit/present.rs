//! An audit's findings in words and tables, for a terminal and for a page.

use std::fmt::Write;

use anyhow::Result;
use harness_tuner_core::text::clip;
use serde_json::json;

use super::Findings;
use super::findings::Saving;
use super::holdback::{Comparison, MIN_CONVERSATIONS, Side};
use super::prices::Rates;
use super::tally::Part;
use crate::console::wording::{count, counted, interval, or_unknown, percent, ratio, usd};
use crate::name_of;
use crate::report::html::Pages;
use crate::report::{Answer, Section};

const LISTED_TOOLS: usize = 20;
const NEEDS_OPTIMIZE: &str =
    "The effect on success cannot be read from logs: measuring it needs `harness-tuner optimize`.";

/// To a tenth of a percent.
fn share(share: f64) -> String {
    format!("{:.1}%", (1000.0 * share).round() / 10.0 + 0.0)
}

impl Findings {
    pub fn text(&self) -> String {
        let mut text = format!("{}\n\n", self.scope());
        for Answer { question, short, detail } in self.answers() {
            let _ = writeln!(text, "{question} {short}.\n  {detail}");
        }
        text.extend(self.cautions().iter().map(|caution| format!("Note: {caution}\n")));
        text.push('\n');
        text.extend(self.sections().iter().map(Section::to_string));
        text
    }

    pub fn page(&self) -> Result<String> {
        let values = json!({
            "scope": self.scope(),
            "answers": self.answers(),
            "cautions": self.cautions(),
            "sections": self.sections(),
            "configuration": self.starting_configuration()?,
            "unread": self.unread,
        });
        Pages::new()?.render("audit.html", &values)
    }

    /// What a saving comes to for one task, in tokens and in money.
    fn saved(&self, saving: Saving) -> [String; 2] {
        let money = match self.per_task.usd.map(|each| each * saving.money) {
            Some(saved) if saved < 0.0 => format!("-{} ({})", usd(-saved), share(saving.money)),
            Some(saved) => format!("{} ({})", usd(saved), share(saving.money)),
            None => share(saving.money),
        };
        [
            format!("{} ({})", count(self.per_task.tokens * saving.tokens), share(saving.tokens)),
            money,
        ]
    }

    fn scope(&self) -> String {
        let formats: Vec<_> = self
            .formats
            .iter()
            .map(|(format, runs)| format!("{} {}", count(*runs as f64), name_of(format)))
            .collect();
        format!(
            "{} ({}), with {}.",
            counted(self.runs as usize, "run"),
            formats.join(", "),
            counted(self.calls as usize, "model call")
        )
    }

    fn answers(&self) -> Vec<Answer> {
        let about = if self.estimated.calls > 0 { "An estimated " } else { "" };
        let money = |total: Option<f64>| {
            total.map(|total| format!(" and {}", usd(total))).unwrap_or_default()
        };
        let mut answers = vec![Answer {
            question: "What does a task cost?",
            short: format!(
                "{about}{} tokens{}",
                count(self.per_task.tokens),
                money(self.per_task.usd)
            ),
            detail: format!(
                "It takes {:.1} model calls. All runs together took {} tokens{}.",
                self.per_task.calls,
                count(self.usage.tokens() as f64),
                money(self.usd)
            ),
        }];
        answers.extend(self.cache_hit_rate.map(|rate| Answer {
            question: "How much input is cached?",
            short: percent(rate),
            detail: "Cached input is cheap, so a change that breaks the cache can cost more than it saves.".into(),
        }));
        if !self.policies.is_empty() {
            let predicted: u64 = self.mining.rules.iter().map(|rule| rule.right).sum();
            answers.push(Answer {
                question: "Which calls only confirmed a decision?",
                short: match self.calls_after_silent_success {
                    0 => "None followed a silent success".into(),
                    calls => format!("{} followed a silent success", percent(calls as f64 / self.calls as f64)),
                },
                detail: format!(
                    "{} came after a logged exit code of 0 and no output. Mined rules predicted {} of {} calls in runs that they had not seen.",
                    counted(self.calls_after_silent_success as usize, "call"),
                    count(predicted as f64),
                    count(self.mining.scored_calls as f64)
                ),
            });
        }
        answers
    }

    fn cautions(&self) -> Vec<String> {
        let unpriced = if self.usd.is_some() { self.unpriced_calls } else { 0 };
        let cautions = [
            (
                self.estimated.calls,
                "call",
                "had no usage in the logs, so the tokens are estimated from the length of the text.",
            ),
            (
                self.unknown_calls,
                "call",
                "had neither usage nor text in the logs, and the tokens are not counted.",
            ),
            (
                unpriced,
                "call",
                "had no cost in the logs, and the money is not counted. Give --price to count it.",
            ),
            (
                self.repeated_calls,
                "call",
                "stood again in the logs of resumed or forked sessions, and each call counts once.",
            ),
            (
                self.signed_runs,
                "run",
                "had signed reasoning, after which only clipping may change the history.",
            ),
            (self.unread.len() as u64, "file", "could not be read, in whole or in part."),
        ];
        let due = cautions.into_iter().filter(|(number, ..)| *number > 0);
        due.map(|(number, noun, rest)| format!("{} {rest}", counted(number as usize, noun)))
            .collect()
    }

    fn sections(&self) -> Vec<Section> {
        let mut sections = vec![self.billed()];
        if !self.policies.is_empty() {
            sections.extend([self.split(), self.tool_use(), self.savings(), self.rules()]);
        }
        sections.extend(self.gateway.iter().flat_map(gateway));
        sections
    }

    fn billed(&self) -> Section {
        let usage = self.usage;
        let labels = [
            "Input, uncached",
            "Input, read from the cache",
            "Input, written to the cache",
            "Output",
        ];
        let counts = [usage.input, usage.cached_input, usage.cache_write, usage.output]
            .map(|tokens| tokens as f64);
        let price = self.rates.price();
        let money = |kind: usize| {
            price.rates()[kind] * counts[kind] / 1e6 / price.usd(usage).max(f64::MIN_POSITIVE)
        };
        let kinds = || (0..4).filter(|kind| counts[*kind] > 0.0);
        let rows = kinds().map(|kind| {
            [
                labels[kind].into(),
                count(counts[kind]),
                share(counts[kind] / usage.tokens() as f64),
                share(money(kind)),
            ]
        });
        let rates = |write: fn(f64) -> String| {
            kinds().map(|kind| write(price.rates()[kind])).collect::<Vec<_>>().join(", ")
        };
        let note = match self.rates {
            Rates::Given(_) => {
                format!("Money is at the given prices: {} a million tokens.", rates(usd))
            }
            Rates::Fitted(_) => format!(
                "Money is at prices fitted to the logged costs: {} a million tokens.",
                rates(usd)
            ),
            Rates::Assumed(_) => format!(
                "Shares of money assume prices in the proportions {}. Give your own with --price.",
                rates(|rate| rate.to_string())
            ),
        };
        Section::new("What was billed", ["Kind", "Tokens", "Of the tokens", "Of the money"], rows)
            .with_bars(kinds().map(|kind| counts[kind] / usage.tokens() as f64))
            .noting(note)
    }

    fn split(&self) -> Section {
        let label = |part| match part {
            Part::SystemPrompt => "System prompt",
            Part::ToolSchemas => "Tool schemas",
            Part::User => "Task and user messages",
            Part::History => "History: the model's replies",
            Part::ToolOutput => "Tool output",
            Part::Unlogged => "Not in the logs",
        };
        let all = self.input_split.values().sum::<u64>().max(1) as f64;
        let parts = || {
            self.input_split
                .iter()
                .filter(|(_, tokens)| **tokens > 0)
                .map(|(part, tokens)| (*part, *tokens as f64))
        };
        let rows =
            parts().map(|(part, tokens)| [label(part).into(), count(tokens), share(tokens / all)]);
        Section::new("What the input was made of", ["Part", "Tokens", "Share"], rows)
            .with_bars(parts().map(|(_, tokens)| tokens / all))
            .noting("Each call's input is shared out by the length of its parts. Some clients do not log their system prompt or their tools.")
    }

    fn tool_use(&self) -> Section {
        let mut tools: Vec<_> = self.tools.iter().filter(|tool| tool.calls > 0).collect();
        tools.sort_by_key(|tool| std::cmp::Reverse(tool.calls));
        let has_schemas = self.tools.iter().any(|tool| tool.schema_tokens.is_some());
        let rows = tools.iter().take(LISTED_TOOLS).map(|tool| {
            [
                tool.name.clone(),
                count(tool.calls as f64),
                or_unknown(tool.schema_tokens, |tokens| count(tokens as f64)),
            ]
        });
        let note = match (has_schemas, self.unused_tools.is_empty()) {
            (false, _) => "These logs do not say which tools were offered.".into(),
            (true, true) => "Every tool that was offered was used.".into(),
            (true, false) => format!("Offered and never used: {}.", self.unused_tools.join(", ")),
        };
        Section::new("The most used tools", ["Tool", "Calls", "Tokens of its schema"], rows)
            .without("Tokens of its schema", !has_schemas)
            .noting(note)
    }

    fn savings(&self) -> Section {
        let policies = self.policies.iter().map(|policy| (policy.name, policy.saving));
        let others = [
            ("Offer only the tools that were used", self.unused_tools_saving),
            ("Skip every call after a silent success", self.silent_success_saving),
        ];
        let changes = policies.chain(others.into_iter().filter(|(_, saving)| saving.tokens > 0.0));
        let rows = changes.map(|(label, saving)| {
            let [tokens, money] = self.saved(saving);
            [label.into(), tokens, money]
        });
        Section::new("What each change might have saved on a task", ["Change", "Tokens", "Money"], rows)
            .noting(format!("These estimates take the model to act just as it did. Money is after cache effects, and below zero a change costs more. {NEEDS_OPTIMIZE}"))
    }

    fn rules(&self) -> Section {
        let mining = &self.mining;
        let rows = mining.rules.iter().map(|mined| {
            let words = clip(&mined.rule.to_string(), 240).replace('\n', " ");
            let (label, [tokens, money]) =
                (words.replacen(", run ", ",\nrun ", 1), self.saved(mined.saving));
            [label, format!("{} of {}", mined.right, mined.fired), tokens, money]
        });
        let runs = counted(mining.mined_runs, "run");
        Section::new(
            "Rules that would have stood in for the model",
            ["Rule", "Right", "Tokens", "Money"],
            rows,
        )
        .noting(match mining.rules.is_empty() {
            true => format!("No step was regular enough for a rule in the {runs} that were mined."),
            false => format!(
                "Mined from {runs}, and scored on {} of other tasks.",
                counted(mining.scored_runs, "run")
            ),
        })
    }
}

fn gateway(comparison: &Comparison) -> Vec<Section> {
    let Comparison { applied, held_back, token_ratio, usd_ratio, unknown, shadow } = comparison;
    let row = |label: &str, side: &Side| {
        let tenths = |mean: Option<f64>| or_unknown(mean, |mean| format!("{mean:.1}"));
        [
            label.into(),
            count(side.conversations as f64),
            tenths(side.calls),
            tenths(side.avoided_calls),
            or_unknown(side.tokens, count),
            or_unknown(side.usd, usd),
        ]
    };
    let ratios = [("Tokens", token_ratio), ("Money", usd_ratio)].into_iter().filter_map(
        |(noun, estimate)| {
            Some(format!(
                "{noun}: {} of the held-back, with a 95% interval. ",
                interval((*estimate)?, ratio)
            ))
        },
    );
    let mut note: String = ratios.collect();
    if note.is_empty() {
        note = format!("A comparison needs {MIN_CONVERSATIONS} conversations on each side. ");
    }
    if *unknown > 0 {
        note += &format!("Left out for unknown usage: {}. ", counted(*unknown, "conversation"));
    }
    let sides = [("Applied", applied), ("Held back", held_back)];
    let rows = sides
        .iter()
        .filter(|(_, side)| side.conversations > 0)
        .map(|(label, side)| row(label, side));
    let header = ["Configuration", "Conversations", "Calls", "Avoided", "Tokens", "Money"];
    let compared = Section::new("Behind the gateway, for each conversation", header, rows)
        .without("Money", applied.usd.or(held_back.usd).is_none())
        .noting(note + "The log does not say which tasks succeeded.");
    let watched = shadow.iter().map(|rule| {
        let name =
            rule.rule.map_or("stop.on_public_check".into(), |number| format!("rule {number}"));
        [name, format!("{} of {}", rule.right, rule.fired), count(rule.tokens as f64)]
    });
    let watched = Section::new(
        "What the rules would have done, in shadow",
        ["Rule", "Right", "Tokens of those calls"],
        watched,
    );
    [compared].into_iter().chain((!shadow.is_empty()).then_some(watched)).collect()
}
