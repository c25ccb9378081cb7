//! Writes a run's journal: with secrets hidden, and with large outputs stored apart.

use std::io;
use std::sync::Arc;

use md2_actions_core::text::measure;
use md2_actions_plan::Job;
use serde::Serialize;

use crate::StepReport;
use crate::journal::{
    Decided, Decision, JournalEntry, JournalWriter, Loss, Losses, STUB_BYTES, StepEntry, Stored,
};
use crate::secrets::{Maskable, Masks, Secrets};

/// A larger output is always stored apart.
const MAX_INLINE_BYTES: usize = 64 << 10;

pub(super) struct Recorder {
    journal: Option<Box<dyn JournalWriter>>,
    secrets: Arc<Secrets>,
    /// Why the journal cannot be written. The run then ends as a cancelled one does, and fails.
    pub(super) fault: Option<String>,
    can_store: bool,
    /// The size of the outputs that the machine may be holding, and the limit on that.
    held_bytes: usize,
    limit: usize,
}

impl Recorder {
    pub(super) fn new(
        journal: Option<Box<dyn JournalWriter>>,
        secrets: Arc<Secrets>,
        held_bytes: usize,
        limit: usize,
    ) -> Self {
        Self { can_store: journal.is_some(), journal, secrets, fault: None, held_bytes, limit }
    }

    fn writer(&mut self) -> Option<&mut Box<dyn JournalWriter>> {
        self.journal.as_mut().filter(|_| self.fault.is_none())
    }

    fn note_fault<T>(&mut self, result: io::Result<T>) -> Option<T> {
        let fault = |error| format!("the journal cannot be written: {error}");
        result.map_err(|error| self.fault = Some(fault(error))).ok()
    }

    pub(super) async fn append(&mut self, entry: &JournalEntry) {
        if let Some(journal) = self.writer() {
            let result = journal.append(entry).await;
            self.note_fault(result);
        }
    }

    pub(super) async fn sync(&mut self) {
        if let Some(journal) = self.writer() {
            let result = journal.sync().await;
            self.note_fault(result);
        }
    }

    /// Records an attempt. Returns the entry for later steps, and the report for people.
    pub(super) async fn step(
        &mut self,
        job: &Job,
        mut exact: StepEntry,
    ) -> (Arc<StepEntry>, Arc<StepReport>) {
        exact.digest = Some(job.digest);
        let (hidden, masks) = self.masked(&mut exact);
        let hidden = StepEntry { masks, ..hidden };
        let (report, bytes) = (hidden.report.clone(), hidden.bytes());
        if let Some(stored) = self.store(&hidden, bytes).await {
            let stub = Arc::new(StepEntry { stored: Some(stored), ..hidden.stub() });
            self.append(&JournalEntry::Step(stub.clone())).await;
            return (stub.unmasked(&self.secrets), report);
        }
        // Only items can be so many that the definitions set no bound on their outputs.
        if job.visible.item.is_some() && bytes > STUB_BYTES && self.held_bytes + bytes > self.limit
        {
            let stub = StepEntry { losses: Losses::of_texts(Loss::Dropped), ..hidden.stub() };
            exact = Arc::unwrap_or_clone(Arc::new(stub).unmasked(&self.secrets));
        } else {
            self.held_bytes += bytes;
        }
        self.append(&JournalEntry::Step(hidden.into())).await;
        (exact.into(), report)
    }

    /// Records a decision. Returns it as the machine is to hold it.
    pub(super) async fn decision(&mut self, job: &Job, mut exact: Decision) -> Decision {
        if self.journal.is_none() {
            return exact;
        }
        let (mut decision, mut masks) = self.masked(&mut exact);
        if let Decision::Output { value, matched } = &decision {
            let bytes = measure(value).0;
            if let Some(stored) = self.store(value, bytes).await {
                let (masks, matched) = (std::mem::take(&mut masks), matched.clone());
                exact = Decision::StoredOutput { stored, masks, matched };
                decision = exact.clone();
            } else {
                self.held_bytes += bytes;
            }
        }
        let decided = Decided { id: job.id, decision, digest: Some(job.digest), masks };
        self.append(&JournalEntry::Decided(decided)).await;
        exact
    }

    fn masked<T: Maskable>(&self, exact: &mut T) -> (T, Masks) {
        self.secrets.masked(exact).unwrap_or_else(|| (exact.clone(), Masks::default()))
    }

    /// Stores something of about this size apart, if it is large or there has been much already.
    async fn store(&mut self, whole: &(impl Serialize + Sync), bytes: usize) -> Option<Stored> {
        let is_small = bytes <= MAX_INLINE_BYTES && self.held_bytes + bytes <= self.limit / 4;
        if bytes <= STUB_BYTES || is_small || !self.can_store {
            return None;
        }
        let result = self.writer()?.store(&serde_json::to_vec(whole).ok()?).await;
        let stored = self.note_fault(result)?;
        self.can_store = stored.is_some();
        stored
    }
}
