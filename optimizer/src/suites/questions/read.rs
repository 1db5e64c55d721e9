//! Each set's published format, read into one form.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use harness_tuner_core::Digest;
use harness_tuner_core::input::{Invalid, fix_for};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use walkdir::WalkDir;

use super::answer::Answer;
use super::{Options, QuestionSet};
use crate::suites::Split;
use crate::suites::records::Records;

/// In LiveMath, a choice with these words is never wrong.
const SHORTCUT_WORDS: &str = "stronger result can be proven";
const SHORTCUT: &str = "shortcut";

#[derive(Serialize)]
pub(super) struct Question {
    pub id: String,
    /// The question, and the form in which to answer.
    pub prompt: String,
    pub documents: Vec<String>,
    pub answer: Answer,
    #[serde(skip)]
    pub secrets: Vec<String>,
    #[serde(skip)]
    pub subset: Option<&'static str>,
    #[serde(skip)]
    pub split: Option<Split>,
}

impl Question {
    fn new(id: String, prompt: String, answer: Answer, secrets: Vec<String>) -> Self {
        Self { id, prompt, documents: Vec::new(), answer, secrets, subset: None, split: None }
    }
}

pub(super) fn all(
    set: QuestionSet,
    path: &Path,
    options: Options,
) -> anyhow::Result<Vec<Question>> {
    let (mut questions, mut ids) = (Vec::new(), HashSet::new());
    for file in files(set, path)? {
        let split = file.strip_prefix(path).ok().and_then(split_named_by);
        questions.extend(Records::read(&file)?.convert(|record| {
            let question = match set {
                QuestionSet::Aime => aime(fields(&record.value)?),
                QuestionSet::SearchQa => search_qa(fields(&record.value)?, options.f1),
                QuestionSet::LiveMath => live_math(fields(&record.value)?),
            }?;
            if !ids.insert(question.id.clone()) {
                let problem = format!("an earlier question also has the id `{}`", question.id);
                return Err(Invalid::new("", problem, "remove one"));
            }
            Ok(Question { split, ..question })
        })?);
    }
    questions.retain(|question| !(options.drop_shortcuts && question.subset == Some(SHORTCUT)));
    anyhow::ensure!(
        !questions.is_empty(),
        "{} holds no questions\n  fix: name a .json or .jsonl file, or a folder of them (LiveMath: qa_*_final.json)",
        path.display()
    );
    Ok(questions)
}

fn files(set: QuestionSet, path: &Path) -> walkdir::Result<Vec<PathBuf>> {
    let endings: &[_] = match set {
        QuestionSet::LiveMath => &["_final.json"],
        QuestionSet::Aime | QuestionSet::SearchQa => &[".json", ".jsonl"],
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        let is_wanted = entry.depth() == 0 || endings.iter().any(|ending| name.ends_with(ending));
        if is_wanted && entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// A file or folder called `train`, `val` or `test` holds that split.
fn split_named_by(file: &Path) -> Option<Split> {
    file.with_extension("").iter().find_map(|part| match part.to_str()? {
        "train" => Some(Split::Train),
        "val" | "validation" => Some(Split::Validation),
        "test" => Some(Split::Test),
        _ => None,
    })
}

fn fields<T: DeserializeOwned>(record: &Value) -> Result<T, Invalid> {
    T::deserialize(record).map_err(|error| {
        let fix = fix_for(&error.to_string());
        Invalid::new("", error, format!("{fix}, or check that `path` is the data of this `kind`"))
    })
}

/// Ids and answers are text in some copies of a set, and numbers in others.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

#[derive(Deserialize)]
struct Aime {
    id: Value,
    problem: String,
    #[serde(alias = "answer")]
    expected_answer: Value,
}

fn aime(Aime { id, problem, expected_answer }: Aime) -> Result<Question, Invalid> {
    let number: u16 = text(&expected_answer).trim().parse().map_err(|_| {
        Invalid::new("expected_answer", "is not a whole number", "give one from 0 to 999")
    })?;
    let prompt = format!("{problem}\nEnd with the answer, an integer, as \\boxed{{N}}.");
    Ok(Question::new(text(&id), prompt, Answer::Integer(number), vec![number.to_string()]))
}

#[derive(Deserialize)]
struct SearchQa {
    id: Value,
    question: String,
    context: String,
    answers: Vec<String>,
}

fn search_qa(record: SearchQa, by_f1: bool) -> Result<Question, Invalid> {
    let SearchQa { id, question, context, answers } = record;
    if answers.is_empty() {
        return Err(Invalid::new("answers", "is empty", "add the accepted answers"));
    }
    let prompt = format!("{question}\nEnd with a short answer in <answer></answer>.");
    let documents = context.split("[DOC]").map(str::trim).filter(|text| !text.is_empty());
    Ok(Question {
        documents: documents.map(|text| format!("[DOC] {text}")).collect(),
        ..Question::new(
            text(&id),
            prompt,
            Answer::Words { any_of: answers.clone(), by_f1 },
            answers,
        )
    })
}

#[derive(Deserialize)]
struct LiveMath {
    no: Value,
    month: Value,
    #[serde(default)]
    theorem: String,
    #[serde(default)]
    sketch: String,
    mcq: Mcq,
}

#[derive(Deserialize)]
struct Mcq {
    question: String,
    correct_choice: Choice,
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    text: String,
}

/// The files always label the right choice A, so their labels are dropped.
fn live_math(LiveMath { no, month, theorem, sketch, mcq }: LiveMath) -> Result<Question, Invalid> {
    let (id, right) = (format!("{}:{}", text(&month), text(&no)), mcq.correct_choice.text);
    let mut choices: Vec<_> =
        mcq.choices.iter().map(|choice| &choice.text).chain([&right]).collect();
    choices.sort_by_cached_key(|choice| Digest::of(&(&id, choice)));
    choices.dedup();
    let lettered: Vec<_> = ('A'..='Z').zip(&choices).collect();
    let letter = lettered.iter().find(|(_, choice)| ***choice == right).map(|(letter, _)| *letter);
    let letter = letter.filter(|_| (2..=26).contains(&choices.len())).ok_or_else(|| {
        Invalid::new("mcq.choices", "has too few or too many", "give 1 to 25 wrong choices")
    })?;
    let listed: String =
        lettered.iter().map(|(letter, choice)| format!("{letter}. {choice}\n")).collect();
    let prompt = format!(
        "{}\n{listed}End with the best choice's letter in <answer></answer>.",
        mcq.question
    );
    Ok(Question {
        subset: Some(if right.contains(SHORTCUT_WORDS) { SHORTCUT } else { "no shortcut" }),
        ..Question::new(id, prompt, Answer::Letter(letter), vec![right, theorem, sketch])
    })
}
