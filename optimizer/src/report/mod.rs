//! What users read: progress while a run lasts, and its results afterwards.

mod answers;
mod arm;
mod changes;
mod held_out;
mod history;
pub mod html;
mod markdown;
mod progress;
pub mod rollouts;
mod section;
mod summary;
mod terminal;
pub mod wording;

pub use answers::Answer;
pub use arm::{Arm, Subsets, compare, mean};
pub use changes::{changes, spelled_out};
pub use held_out::TestReport;
pub use history::{History, Measured, Night};
pub use progress::Progress;
pub use section::Section;
pub use summary::{FINDINGS, FROZEN, Summary, TEST};
pub use terminal::{arms_table, describe_estimate, describe_spent, table};
