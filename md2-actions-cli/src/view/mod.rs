//! What people and programs see.

mod approvals;
mod escape_filter;
mod history;
mod outline;
mod runs;
mod test_results;

pub(crate) use approvals::approval;
pub(crate) use history::{history_row, record};
pub(crate) use md2_actions_project::wording::program;
pub(crate) use md2_actions_terminal::*;
pub(crate) use outline::{flowchart, tree};
pub(crate) use runs::{RunStyle, RunView};
pub(crate) use test_results::{junit, test_results};
