//! Numbers and outside text, as a terminal shows them.

use harness_tuner_search::Interval;

/// A whole number with commas.
pub fn count(value: f64) -> String {
    let digits = format!("{:.0}", value.abs());
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}", if value <= -0.5 { "-" } else { "" }, groups.join(","))
}

/// A number with its noun, such as "1 task" or "2 tasks".
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number as f64), if number == 1 { "" } else { "s" })
}

/// Dollars, to three significant digits below one.
pub fn usd(value: f64) -> String {
    let decimals = if value > 0.0 && value < 1.0 { 2 - value.log10().floor() as i32 } else { 2 };
    format!("${value:.*}", decimals.min(9) as usize)
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn points(change: f64) -> String {
    format!("{:+.1}", 100.0 * change + 0.0)
}

pub fn ratio(value: f64) -> String {
    format!("{value:.2}x")
}

pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

pub fn interval(Interval { value, low, high }: Interval, write: fn(f64) -> String) -> String {
    format!("{} ({} to {})", write(value), write(low), write(high))
}

pub fn or_unknown<T>(value: Option<T>, write: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "unknown".into(), write)
}

/// Spells out control characters, so that text from a task or a model cannot drive the terminal.
pub fn inert(text: &str) -> String {
    let is_active = |c: char| {
        c.is_control() && c != '\n' && c != '\t'
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .flat_map(|c| if is_active(c) { c.escape_default().collect() } else { vec![c] })
        .collect()
}

/// A value on one line, cut to fit.
pub fn brief(value: &serde_json::Value, max_chars: usize) -> String {
    let text = match value {
        serde_json::Value::Null => "not set".into(),
        serde_json::Value::String(word)
            if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_') =>
        {
            word.clone()
        }
        other => other.to_string(),
    };
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
