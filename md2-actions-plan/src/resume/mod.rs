//! From a run's record and today's definitions to what a resume keeps, and what it does again.

mod linear;
mod options;
mod question;
mod reconcile;
mod review;
mod state;

pub use options::{Obstacle, Resume};
pub use question::choose_question;
pub use reconcile::Reconciled;
pub use state::ResumeState;
