//! A run's results, as users read them.

mod answers;
mod arm;
mod changes;
mod held_out;
mod history;
pub mod html;
mod markdown;
pub mod rollouts;
mod section;
mod summary;
mod terminal;

pub use answers::Answer;
pub use arm::{Arm, compare};
pub use changes::{changes, spelled_out};
pub use held_out::TestReport;
pub use history::{History, Measured, Night};
pub use section::Section;
pub use summary::Summary;
pub use terminal::{arms_table, describe_spent, table};
