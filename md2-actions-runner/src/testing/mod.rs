//! Tools for testing action sets and executors.

mod clock;
mod conformance;

pub use clock::FakeClock;
pub use conformance::{Conformance, Cue, Findings, Rule, Verdict};
