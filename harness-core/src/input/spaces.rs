//! Characters that look like a space where YAML needs one. They come with text that was pasted.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Indentation that holds one, or one that follows a key, a comma or a list's dash.
#[expect(clippy::unwrap_used, reason = "a literal pattern")]
static MISPLACED: LazyLock<Regex> = LazyLock::new(|| {
    let odd = r"[\p{Zs}--[ ]]";
    Regex::new(&format!(r"(?m)^ *[\t{odd}][\t\p{{Zs}}]*|[:,-] *{odd}\p{{Zs}}*")).unwrap()
});

fn is_odd(character: char) -> bool {
    character.is_whitespace() && character != ' '
}

/// The text with plain spaces in their place.
pub(super) fn mended(text: &str) -> Cow<'_, str> {
    MISPLACED
        .replace_all(text, |found: &Captures| found[0].replace('\t', "  ").replace(is_odd, " "))
}

/// The line of the one that is nearest to `line`, and its name.
pub(super) fn nearest(text: &str, line: usize) -> Option<(usize, String)> {
    let found = (1..).zip(text.lines()).filter_map(|(number, text): (usize, _)| {
        Some((number, MISPLACED.find(text)?.as_str().chars().find(|&found| is_odd(found))?))
    });
    let (number, character) = found.min_by_key(|(number, _)| number.abs_diff(line))?;
    let name = match character {
        '\t' => "a tab".into(),
        '\u{a0}' => "a non-breaking space (U+00A0)".into(),
        other => format!("the character U+{:04X}", u32::from(other)),
    };
    Some((number, name))
}
