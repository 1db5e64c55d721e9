//! Finding the answer in a reply, and scoring it.

use std::collections::HashMap;
use std::sync::LazyLock;

use harness_tuner_core::text;
use regex::Regex;
use serde::Serialize;

use crate::suites::Grade;

#[expect(clippy::unwrap_used, reason = "literal patterns")]
static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    let marked = r"(?is)<answer>(.*?)</answer>|\\boxed\s*\{((?:[^{}]|\{[^{}]*\})*)\}";
    let lead_in = r"(?i)^.*\banswer(?: is:?|[*]*:)";
    let typesetting =
        r"\\(?:boxed|text(?:bf|rm)?|math(?:bf|rm))\b|\^\{?\\circ|\\[ ,;!()\[\]]|[{}()$*]";
    let article = r"\b(?:a|an|the)\b";
    [marked, lead_in, typesetting, article].map(|pattern| Regex::new(pattern).unwrap())
});

#[derive(Serialize)]
pub(super) enum Answer {
    Integer(u16),
    Letter(char),
    Words { any_of: Vec<String>, by_f1: bool },
}

impl Answer {
    pub(super) fn reference(&self) -> String {
        format!("<answer>{}</answer>", self.expected())
    }

    fn expected(&self) -> String {
        match self {
            Self::Integer(number) => number.to_string(),
            Self::Letter(letter) => letter.to_string(),
            Self::Words { any_of, .. } => any_of.first().cloned().unwrap_or_default(),
        }
    }

    pub(super) fn grade(&self, reply: &str) -> Grade {
        let given = given(reply);
        let score = match self {
            Self::Integer(number) => f64::from(bare(given).parse() == Ok(*number)),
            Self::Letter(letter) => f64::from(bare(given).to_uppercase() == letter.to_string()),
            Self::Words { any_of, by_f1 } => {
                let given = squad_words(given);
                let scores = any_of.iter().map(|answer| match squad_words(answer) {
                    answer if answer == given => 1.0,
                    answer if *by_f1 => f1(&given, &answer),
                    _ => 0.0,
                });
                scores.fold(0.0, f64::max)
            }
        };
        let wrong = || format!("answered `{}`, not `{}`", text::clip(given, 200), self.expected());
        Grade { score, feedback: if score < 1.0 { wrong() } else { String::new() } }
    }
}

/// The last marked answer, else the last line. Only one counts, so listing guesses gains nothing.
fn given(reply: &str) -> &str {
    let [marked, ..] = &*PATTERNS;
    let last = marked.captures_iter(reply).last().and_then(|found| found.get(1).or(found.get(2)));
    let last_line = || reply.trim().lines().last().unwrap_or_default();
    last.map_or_else(last_line, |answer| answer.as_str()).trim()
}

/// A number or a letter, without the words before it and the typesetting around it.
fn bare(given: &str) -> String {
    let [_, lead_in, typesetting, _] = &*PATTERNS;
    let given = lead_in.replace(given, "");
    typesetting.replace_all(&given, "").trim_end().trim_end_matches('.').trim().to_owned()
}

/// SQuAD's normal form: lower case, without punctuation and articles.
fn squad_words(text: &str) -> Vec<String> {
    let [.., article] = &*PATTERNS;
    let plain = text.to_lowercase().replace(|c: char| c.is_ascii_punctuation(), "");
    article.replace_all(&plain, " ").split_whitespace().map(String::from).collect()
}

fn f1(given: &[String], answer: &[String]) -> f64 {
    let mut counts = HashMap::<_, [usize; 2]>::new();
    for (side, words) in [given, answer].into_iter().enumerate() {
        words.iter().for_each(|word| counts.entry(word).or_default()[side] += 1);
    }
    let shared: usize = counts.values().map(|[given, wanted]| given.min(wanted)).sum();
    2.0 * shared as f64 / (given.len() + answer.len()) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scores<const N: usize>(answer: &Answer, replies: [&str; N]) -> [f64; N] {
        replies.map(|reply| answer.grade(reply).score)
    }

    #[test]
    fn a_number_counts_however_it_is_typeset_and_only_if_it_is_the_last_one_given() {
        let right = [
            r"So $\boxed{073}$.",
            r"\boxed{12}, no: \boxed{\textbf{(73)}}",
            r"\boxed{73^\circ}",
            "Counting.\nThe answer is **73**.",
            r"<answer>\boxed{73}</answer>",
        ];
        assert_eq!(scores(&Answer::Integer(73), right), [1.0; 5]);
        let wrong = [
            r"\boxed{73} or \boxed{74}",
            r"\boxed{\sqrt{73}}",
            r"\boxed{-73}",
            r"\boxed{7.3}",
            r"\boxed{7 3}",
            "It is 72, 73 or 74",
            "",
        ];
        assert_eq!(scores(&Answer::Integer(73), wrong), [0.0; 7]);
    }

    #[test]
    fn a_letter_must_stand_alone() {
        let replies =
            ["<answer> c. </answer>", "Answer: (C)", "<answer>B, C</answer>", "Clearly B"];
        assert_eq!(scores(&Answer::Letter('C'), replies), [1.0, 1.0, 0.0, 0.0]);
    }

    #[test]
    fn words_are_scored_as_squad_does() {
        let any_of = vec!["Nile".to_owned(), "the Blue Nile River".to_owned()];
        let replies =
            ["<answer>The NILE!</answer>", "Hm.\nblue nile", "<answer>nile nile</answer>", ""];
        let answer = |by_f1| Answer::Words { any_of: any_of.clone(), by_f1 };
        assert_eq!(scores(&answer(false), replies), [1.0, 0.0, 0.0, 0.0]);
        assert_eq!(scores(&answer(true), replies), [1.0, 0.8, 2.0 / 3.0, 0.0]);
    }
}
