//! What the programs `md2-actions` and `md2-actions-temporal` share, so that their flags, output
//! and exit codes are the same. A command line of a host's own can use it too.

mod arguments;
mod batch;
mod diagnostics;
mod exit;
mod labels;
mod lists;
mod progress;
mod questions;
mod reports;
mod request;
mod signals;
mod times;
mod writing;

pub use self::{
    arguments::*, batch::*, diagnostics::*, exit::*, labels::*, lists::*, progress::*,
    questions::*, reports::*, signals::*, times::*, writing::*,
};
use md2_actions_core::{Code, Refusal};

/// Turns an I/O error into a refusal that names `subject`.
pub fn io_refusal(subject: impl std::fmt::Display) -> impl Fn(std::io::Error) -> Refusal {
    move |error| Refusal::new(Code::Io, format!("{subject}: {error}"))
}
