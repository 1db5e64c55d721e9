//! Making tasks from what a team already has: its repository's history, and its agent's logs.

mod commits;
mod drafts;
mod from_git;
mod groups;
mod output;

pub(crate) use self::drafts::Drafts;
pub(crate) use self::from_git::{Recipe, Yield, from_git};
pub(crate) use self::output::Output;
