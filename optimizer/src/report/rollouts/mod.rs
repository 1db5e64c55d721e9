//! A run's rollouts in formats that other tools read.

mod atif;

use anyhow::Result;
use serde_json::{Value, json};

pub use atif::Trajectories;

use crate::console::wording::inert;
use crate::store::Record;

/// One row for each rollout, lost ones too. An unknown figure is an empty cell.
pub fn csv(records: &[Record]) -> Result<String> {
    let mut table = csv::Writer::from_writer(Vec::new());
    for (position, record) in records.iter().enumerate() {
        let row = json!(record);
        let fields = || row.as_object().into_iter().flatten();
        if position == 0 {
            table.write_record(fields().map(|(name, _)| name))?;
        }
        table.write_record(fields().map(|(_, value)| cell(value)))?;
    }
    Ok(String::from_utf8(table.into_inner()?)?)
}

/// A spreadsheet would run text that starts like a formula, unless a quote comes first.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{}", inert(text))
        }
        Value::String(text) => inert(text),
        figure => figure.to_string(),
    }
}
