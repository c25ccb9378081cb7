//! Parts for a server that runs actions for a client, such as an editor or an agent.

mod inquiry;
mod runs;
mod wording;

pub use inquiry::Inquiry;
pub use runs::{News, Runs};
pub use wording::{explain, output_text};
