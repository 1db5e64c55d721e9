//! Making tasks from what a team already has: its repository's history, and its agent's logs.

mod commits;
mod drafts;
mod from_git;
mod groups;
mod output;
mod recipe;

pub(crate) use self::drafts::Drafts;
pub(crate) use self::from_git::{Yield, from_git};
pub(crate) use self::output::Output;
pub(crate) use self::recipe::Recipe;
