//! Files with one record for each task, in JSON Lines, JSON, YAML or CSV.

mod spelling;
mod table;

use std::path::Path;

use harness_tuner_core::input::{InputError, Invalid, MAX_YAML_BYTES, Source, fix_for};
use serde::de::DeserializeSeed;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use self::spelling::Spelling;

pub(super) const MAX_BYTES: u64 = 256 << 20;
const A_LIST: &str = "write a list of tasks, each with its own `id`";

pub(crate) struct Records {
    source: Source,
    records: Vec<Record>,
}

pub(crate) struct Record {
    /// The fields, with the types that the file gave them.
    pub value: Value,
    /// The same with every scalar as it was spelled, so that `007` and `1.10` stay what they are.
    pub texts: Map<String, Value>,
    /// It comes from a spreadsheet.
    pub is_row: bool,
    /// Where the record starts in the text. YAML's parser does not say.
    offset: Option<usize>,
}

impl Records {
    /// The format follows from the file's extension.
    pub(crate) fn read(path: &Path) -> Result<Self, InputError> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let (max_bytes, parse): (_, fn(&Source) -> _) = match extension.as_str() {
            "jsonl" | "ndjson" | "json" => (MAX_BYTES, json),
            "yaml" | "yml" => (MAX_YAML_BYTES, yaml),
            "csv" | "tsv" => (MAX_BYTES, table::parse),
            _ => {
                let fix = "end the file's name in .jsonl, .json, .yaml or .csv";
                return Err(Source::new(path, "").error(None, "is of no known format", fix));
            }
        };
        let source = Source::read(path, max_bytes)?;
        Self::new(parse(&source)?, source)
    }

    /// Reads records that are no tasks, and calls them `noun` in errors.
    pub(crate) fn of(noun: &str, path: &Path) -> Result<Self, InputError> {
        Self::read(path).map_err(|error| InputError {
            problem: error.problem.replace("task", noun),
            fix: error.fix.replace("id,prompt,answer", "id,...").replace("task", noun),
            ..error
        })
    }

    pub(super) fn from_json(source: Source) -> Result<Self, InputError> {
        Self::new(json(&source)?, source)
    }

    fn new(records: Vec<Record>, source: Source) -> Result<Self, InputError> {
        if records.is_empty() {
            return Err(source.error(None, "holds no tasks", A_LIST));
        }
        Ok(Self { source, records })
    }

    /// Converts each record, and ties the first fault to its line.
    pub(crate) fn convert<T>(
        &self,
        mut convert: impl FnMut(&Record) -> Result<T, Invalid>,
    ) -> Result<Vec<T>, InputError> {
        let converted = self.records.iter().enumerate().map(|(index, record)| {
            let fields = match record.value {
                Value::Object(_) => convert(record),
                _ => Err(Invalid::new("", "a task must be a mapping of fields", A_LIST)),
            };
            fields.map_err(|invalid| self.locate(index, invalid))
        });
        converted.collect()
    }

    fn locate(&self, index: usize, invalid: Invalid) -> InputError {
        let problem =
            if invalid.path.is_empty() { invalid.problem.clone() } else { invalid.to_string() };
        match self.records[index].offset {
            Some(offset) => error_at(&self.source, offset, &problem, &invalid.fix),
            None => InputError { problem, ..self.source.locate(invalid.under(index)) },
        }
    }
}

impl Record {
    /// A field with the type that the file gave it, or null. A spreadsheet has only text.
    pub(crate) fn typed(&self, name: &str) -> &Value {
        if self.is_row { self.texts.get(name).unwrap_or(&Value::Null) } else { &self.value[name] }
    }

    fn new(value: Value, texts: Value, offset: Option<usize>) -> Self {
        let texts = if let Value::Object(texts) = texts { texts } else { Map::new() };
        Self { value, texts, is_row: false, offset }
    }
}

/// An error on the first line with text, from `offset` on.
fn error_at(source: &Source, offset: usize, problem: &str, fix: &str) -> InputError {
    let start = source.text.len() - source.text.get(offset..).unwrap_or("").trim_start().len();
    source.error(Some(1 + source.text[..start].matches('\n').count()), problem, fix)
}

/// One array of records, or records one after another.
fn json(source: &Source) -> Result<Vec<Record>, InputError> {
    let text = source.text.as_str();
    let describe = |error: serde_json::Error| {
        let message = error.to_string();
        let problem = message.split(" at line ").next().unwrap_or_default().to_owned();
        let fix = match error.is_data() || problem.contains("limit") {
            true => fix_for(&problem),
            false => "write valid JSON, with text in double quotes and no comma before `}`".into(),
        };
        (problem, fix)
    };
    let fail = |offset, error| {
        let (problem, fix) = describe(error);
        error_at(source, offset, &problem, &fix)
    };
    let mut raw_records: Vec<&RawValue> = Vec::new();
    if text.trim_start().starts_with('[') {
        raw_records = serde_json::from_str(text).map_err(|error| {
            let (line, (problem, fix)) = (error.line(), describe(error));
            source.error(Some(line), problem, fix)
        })?;
    } else {
        let mut stream = serde_json::Deserializer::from_str(text).into_iter();
        while let Some(raw) = stream.next() {
            raw_records.push(raw.map_err(|error| fail(stream.byte_offset(), error))?);
        }
    }
    let records = raw_records.into_iter().map(RawValue::get).map(|raw| {
        let offset = raw.as_ptr().addr() - text.as_ptr().addr();
        let value = serde_json::from_str(raw).map_err(|error| fail(offset, error))?;
        let texts = Spelling::json(&value)
            .deserialize(&mut serde_json::Deserializer::from_str(raw))
            .map_err(|error| fail(offset, error))?;
        Ok(Record::new(value, texts, Some(offset)))
    });
    records.collect()
}

fn yaml(source: &Source) -> Result<Vec<Record>, InputError> {
    let document: Value = source.yaml()?;
    let texts = match &document {
        Value::Null => return Ok(Vec::new()),
        Value::Array(_) => {
            Spelling::yaml(&document).deserialize(serde_yaml::Deserializer::from_str(&source.text))
        }
        _ => return Err(error_at(source, 0, "is not a list", A_LIST)),
    };
    let texts = texts.map_err(|error| {
        let line = error.location().map(|location| location.line());
        source.error(
            line,
            "a task has a field twice",
            "start each task with `- `, and give it each field once",
        )
    })?;
    let items = |list| if let Value::Array(items) = list { items } else { Vec::new() };
    let pairs = items(document).into_iter().zip(items(texts));
    Ok(pairs.map(|(value, texts)| Record::new(merged(value), merged(texts), None)).collect())
}

/// Applies YAML's merge key, `<<: *defaults`.
fn merged(mut record: Value) -> Value {
    if let Some(fields) = record.as_object_mut()
        && let Some(defaults) = fields.shift_remove("<<")
    {
        let sources = if let Value::Array(several) = defaults { several } else { vec![defaults] };
        for source in sources.into_iter().map(merged) {
            for (name, value) in source.as_object().into_iter().flatten() {
                fields.entry(name).or_insert_with(|| value.clone());
            }
        }
    }
    record
}
