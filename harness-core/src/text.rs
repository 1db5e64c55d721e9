//! Shortening, comparing and reading text.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::de::DeserializeOwned;

/// Keeps the start and the end of `text`, `max_chars` in all, and says how much lay between.
pub fn clip(text: &str, max_chars: usize) -> Cow<'_, str> {
    let length = if text.len() <= max_chars { 0 } else { text.chars().count() };
    if length <= max_chars {
        return Cow::Borrowed(text);
    }
    let offset = |chars| text.char_indices().nth(chars).map_or(text.len(), |(offset, _)| offset);
    let head = &text[..offset(max_chars / 2)];
    let tail = &text[offset(length - max_chars.div_ceil(2))..];
    Cow::Owned(format!("{head}\n[{} characters cut]\n{tail}", length - max_chars))
}

/// The lower-case words of `text`, in order.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).map(str::to_lowercase)
}

/// The share of their distinct words that two texts have in common.
pub(crate) fn overlap(left: &str, right: &str) -> f64 {
    let (left, right): (BTreeSet<_>, BTreeSet<_>) = (words(left).collect(), words(right).collect());
    left.intersection(&right).count() as f64 / left.union(&right).count().max(1) as f64
}

/// Joins the parts that are not empty.
pub(crate) fn join<S: AsRef<str>>(parts: impl IntoIterator<Item = S>, separator: &str) -> String {
    let parts: Vec<S> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(separator)
}

/// Reads the first JSON object of a model's reply, which may wrap it in prose or a code fence.
pub fn first_object<T: DeserializeOwned>(reply: &str) -> Option<serde_json::Result<T>> {
    serde_json::Deserializer::from_str(&reply[reply.find('{')?..]).into_iter().next()
}

/// The known name that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(typed, name), name));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}
