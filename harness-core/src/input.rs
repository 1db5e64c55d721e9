//! Reading the files that users write, with errors that give the file, the line and the fix.

mod expansion;
mod locate;
mod spaces;

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::text;

/// The largest study, configuration or YAML task file.
pub const MAX_YAML_BYTES: u64 = 16 << 20;

/// Something wrong in a file, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub struct InputError {
    pub file: PathBuf,
    /// The line's number, from 1, and its text.
    pub line: Option<(usize, String)>,
    pub problem: String,
    pub fix: String,
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, problem, fix } = self;
        match line {
            Some((number, text)) => {
                let text: String = text.chars().take(120).collect();
                writeln!(f, "{}:{number}: {problem}\n  line {number}: {text}", file.display())?;
            }
            None => writeln!(f, "{}: {problem}", file.display())?,
        }
        write!(f, "  fix: {fix}")
    }
}

/// A value that was read but cannot be used, before it is tied to a line of a file.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}: {problem}", path.join("."))]
pub struct Invalid {
    /// The keys and list positions that lead to the value.
    pub path: Vec<String>,
    pub problem: String,
    pub fix: String,
}

impl Invalid {
    /// `path` is dotted, such as `stop.max_calls`.
    pub fn new(path: &str, problem: impl fmt::Display, fix: impl fmt::Display) -> Self {
        let path = path.split('.').filter(|key| !key.is_empty()).map(String::from).collect();
        Self { path, problem: problem.to_string(), fix: fix.to_string() }
    }

    /// The same fault, seen from the mapping that holds the value under `key`.
    pub fn under(mut self, key: impl fmt::Display) -> Self {
        self.path.insert(0, key.to_string());
        self
    }
}

/// A file's text, with the name to report it by.
#[derive(Clone, Debug)]
pub struct Source {
    pub file: PathBuf,
    pub text: String,
}

impl Source {
    pub fn new(file: impl Into<PathBuf>, text: &str) -> Self {
        Self { file: file.into(), text: text.trim_start_matches('\u{feff}').to_owned() }
    }

    /// Reads a UTF-8 file of at most `max_bytes`.
    pub fn read(file: &Path, max_bytes: u64) -> Result<Self, InputError> {
        let fail = |problem: String, fix: &str| Self::new(file, "").error(None, problem, fix);
        let mut bytes = Vec::new();
        std::fs::File::open(file)
            .and_then(|opened| opened.take(max_bytes + 1).read_to_end(&mut bytes))
            .map_err(|error| fail(format!("cannot be read: {error}"), "check the path"))?;
        if bytes.len() as u64 > max_bytes {
            let problem = format!("is larger than the limit of {} MiB", max_bytes >> 20);
            return Err(fail(problem, "make the file smaller"));
        }
        let text = str::from_utf8(&bytes)
            .map_err(|error| fail(format!("is not UTF-8 text: {error}"), "save it as UTF-8"))?;
        Ok(Self::new(file, text))
    }

    /// Parses the text as YAML, which JSON also is.
    pub fn yaml<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        if let Some(line) = expansion::too_deep(&self.text) {
            let problem = format!("brackets nest more than {} deep", expansion::MAX_BRACKETS);
            return Err(self.error(Some(line), problem, "flatten the value"));
        }
        parse(&self.text).map_err(|(line, problem)| {
            let is_spacing = |_: &_| {
                let mended = parse::<T>(&spaces::mended(&self.text));
                !mended.is_err_and(|(_, remaining)| remaining == problem)
            };
            match spaces::nearest(&self.text, line).filter(is_spacing) {
                Some((line, character)) => self.error(
                    Some(line),
                    format!("{character} stands where YAML needs a space"),
                    "replace it, and any others like it, with plain spaces",
                ),
                None => self.error(Some(line), &problem, fix_for(&problem)),
            }
        })
    }

    pub fn error(
        &self,
        line: Option<usize>,
        problem: impl fmt::Display,
        fix: impl fmt::Display,
    ) -> InputError {
        let text_of = |number: usize| self.text.lines().nth(number.saturating_sub(1));
        InputError {
            file: self.file.clone(),
            line: line.map(|number| (number, text_of(number).unwrap_or("").trim().to_owned())),
            problem: problem.to_string(),
            fix: fix.to_string(),
        }
    }

    /// Ties a fault to the line of its value, or of the nearest value around it.
    pub fn locate(&self, invalid: Invalid) -> InputError {
        let mut prefixes = (0..=invalid.path.len()).rev().map(|length| &invalid.path[..length]);
        let line = prefixes.find_map(|path| locate::line_of(&self.text, path));
        self.error(line, &invalid, &invalid.fix)
    }
}

/// The error is a line and a problem.
fn parse<T: DeserializeOwned>(text: &str) -> Result<T, (usize, String)> {
    expansion::check(text).and_then(|()| serde_yaml::from_str(text)).map_err(|error| {
        let message = error.to_string();
        let problem = message.split(" at line ").next().unwrap_or(&message);
        (error.location().map_or(1, |location| location.line()), problem.into())
    })
}

/// Advice for one of serde's messages.
pub fn fix_for(problem: &str) -> String {
    let mut quoted = problem.split('`').skip(1).step_by(2);
    let has = |phrase| problem.contains(phrase);
    if has("unknown field") || has("unknown variant") {
        let typed = quoted.next().unwrap_or_default();
        return match text::nearest(typed, quoted) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("remove `{typed}`, or use one of the expected names"),
        };
    }
    if has("missing field") {
        return format!("add `{}`", quoted.next().unwrap_or_default());
    }
    let advice = if has("invalid type") || has("invalid value") {
        "write a value of the expected type"
    } else if has("duplicate") {
        "keep one of the two"
    } else if has("limit") {
        "write the values out, with fewer aliases and less nesting"
    } else if has("more than one document") {
        "remove the `---` line and keep one document"
    } else {
        "correct the syntax: indent with spaces, and quote text that holds `:`, `#` or `{`"
    };
    advice.to_owned()
}
