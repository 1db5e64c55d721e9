//! What users read while a command works.

mod progress;
pub mod wording;

use std::io::Write;

pub use progress::Progress;

/// Writes a line to standard error. A closed one must not end a paid run.
pub fn tell(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
