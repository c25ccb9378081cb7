//! What the servers for editors and agents share.
//!
//! This module is for the other md2-actions crates, and is not part of the public API.

mod inquiry;
mod runs;
mod wording;

pub use crate::runner::queue_name;
pub use inquiry::Inquiry;
pub use runs::{News, Runs};
pub use wording::{explain, output_text};

pub use crate::tools::{model_name, unique_model_name};
