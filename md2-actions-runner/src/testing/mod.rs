//! Tools for testing action sets, hosts and executors.
//!
//! - [`Kit`] runs actions against scripted [`Reply`]s, with no runtime, disk or sleep.
//! - [`FakeClock`] and [`MemoryJournal`] stand in for the real ones in a host's own tests.
//! - [`Conformance`] checks an executor against the trait's contract.

mod clock;
mod conformance;
mod journal;
mod kit;
mod reply;
mod script;
mod transcript;

pub use clock::FakeClock;
pub use conformance::{Conformance, Cue, Findings, Rule, Verdict};
pub use journal::MemoryJournal;
pub use kit::Kit;
pub use reply::Reply;
pub use transcript::Transcript;
