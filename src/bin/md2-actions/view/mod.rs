//! What people and programs see.

mod outline;
mod runs;
mod test_results;

pub(crate) use md2_actions::terminal::*;
pub(crate) use outline::{flowchart, tree_line};
pub(crate) use runs::{RunStyle, RunView};
pub(crate) use test_results::{junit, test_results};
