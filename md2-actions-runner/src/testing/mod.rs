//! Tools for testing action sets, hosts and executors.
//!
//! - [`Kit`] runs actions against scripted [`Reply`]s, with no runtime, disk or sleep.
//! - [`Suite`] runs the `.test.yaml` files of an action set on a kit.
//! - [`FakeClock`] and [`MemoryJournal`] stand in for the real ones in a host's own tests.
//! - [`Conformance`] checks an executor against the trait's contract, and [`check_store`] a store.

mod acting;
mod chain;
mod clock;
mod conformance;
mod failure;
mod journal;
mod kit;
mod log;
mod queue;
mod reply;
mod script;
mod store;
mod suite;
mod transcript;
mod world;

pub use clock::FakeClock;
pub use conformance::{Conformance, Cue, Findings, Rule, Verdict};
pub use failure::Failure;
pub use journal::MemoryJournal;
pub use kit::Kit;
pub use reply::Reply;

pub use store::check_store;
pub use suite::{Suite, SuiteReport, TestResult, TestStatus};
pub use transcript::Transcript;

use script::Script;

/// The result of whichever future is ready first. A tie goes to `first`.
async fn race<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> T {
    futures::future::select(std::pin::pin!(first), std::pin::pin!(second)).await.factor_first().0
}
