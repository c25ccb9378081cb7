//! What is recorded of a run, and where.
//!
//! A journal is a [`RunStart`], and then a list of [`JournalEntry`]s. As text it has one line of JSON
//! for each: [`RunStart::to_line`] writes the first, and a [`JournalReader`] reads them all, in any
//! version of the format.
//!
//! | Line | Holds |
//! |---|---|
//! | `version` and `run` | The format's version, which is 3, and the id, the start time and the request. It comes first. |
//! | `definitions` | The texts of the run's actions, if it has an `ask`, an `onFailure` or a `finally`. |
//! | `located` | The branch that the run is on, and whether it is in a worktree. |
//! | `started`, `step` | An attempt's start with its place in the tree, and its end as in `run --json`, with a digest of its definition. |
//! | `warning`, `approval` | A warning, and a request for approval with its outcome. |
//! | `decided`, `asked`, `expired`, `paused`, `spent`, `cancelled` | A decision, a question, the state of a timeout or a budget, and a cancel. |
//! | `resumed`, `forgotten`, `kept` | A resume, and the steps that it runs again or takes as they are. |
//! | `output`, `ended` | A flow's output, and the status and time. |
//!
//! An output of more than 64 KiB is in `<id>.outputs`, and its line has only its ends. Journals of
//! versions 1 and 2 are read too, and are written anew as version 3 when their run goes on. Their
//! finished steps count as unchanged.

mod decision;
mod entry;
mod import;
mod reader;
mod record;
mod start;
mod step;

use std::io;

use async_trait::async_trait;

pub use decision::{Decision, Environment, UseInputs};
pub use entry::{
    Approval, ApprovalOutcome, Checkout, Decided, Definitions, JournalEntry, Kept, RunEnd,
    RunOutput, StepStart,
};
pub use reader::{JournalReader, LaterVersion};
pub use record::RunRecord;
pub use start::RunStart;
pub use step::{Loss, Losses, StepEntry, Stored};

pub use crate::key::{Key, Name, StepId};
pub use crate::report::STUB_BYTES;

/// The version of the format that is written.
pub const VERSION: u64 = 3;

/// Where runs are recorded, so that they can be listed, resumed and continued.
///
/// Each write is awaited before the run goes on, and an error fails the run.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Starts the record of a new run. The run counts as live for as long as the writer lives.
    async fn create(&self, start: &RunStart) -> io::Result<Box<dyn JournalWriter>>;

    /// Reads a run's record, and returns a writer to add to it. It must fail if the run has a
    /// writer already.
    async fn reopen(&self, run_id: &str) -> io::Result<(RunRecord, Box<dyn JournalWriter>)>;

    /// Reads a record. An unknown run is [`io::ErrorKind::NotFound`].
    async fn read(&self, run_id: &str) -> io::Result<RunRecord>;

    /// Reads back what [`JournalWriter::store`] was given.
    ///
    /// # Errors
    /// If it is not there.
    fn load(&self, run_id: &str, stored: Stored) -> io::Result<Vec<u8>> {
        let _ = (run_id, stored);
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[async_trait]
impl<J: Journal + ?Sized> Journal for std::sync::Arc<J> {
    async fn create(&self, start: &RunStart) -> io::Result<Box<dyn JournalWriter>> {
        J::create(self, start).await
    }

    async fn reopen(&self, run_id: &str) -> io::Result<(RunRecord, Box<dyn JournalWriter>)> {
        J::reopen(self, run_id).await
    }

    async fn read(&self, run_id: &str) -> io::Result<RunRecord> {
        J::read(self, run_id).await
    }

    fn load(&self, run_id: &str, stored: Stored) -> io::Result<Vec<u8>> {
        J::load(self, run_id, stored)
    }
}

/// Adds to the record of one run.
#[async_trait]
pub trait JournalWriter: Send {
    /// Adds an entry. Once this returns, the entry must outlive the process.
    async fn append(&mut self, entry: &JournalEntry) -> io::Result<()>;

    /// Keeps a large output beside the entries, so that the run need not hold it in memory.
    ///
    /// With the default, `None`, it goes into its entry. A run then lets go of the outputs of items
    /// past [`report_bytes`](md2_actions_core::Limits::report_bytes), and a step that reads them fails.
    async fn store(&mut self, bytes: &[u8]) -> io::Result<Option<Stored>> {
        let _ = bytes;
        Ok(None)
    }

    /// Makes all that was written outlive a power cut.
    async fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}
