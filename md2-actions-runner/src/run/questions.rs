//! The questions of a run.

use foldhash::HashMap;

use super::{JobContext, TimeoutGuard};
use crate::control::Asked;
use crate::journal::StepId;
use crate::{Answer, Control, ErrorKind, Question, StepError, StepReport};

pub(super) struct Questions {
    control: Control,
    /// Each question in the journal.
    pub(super) asked: HashMap<StepId, Question>,
    /// The answer that the run was resumed with.
    pub(super) given: Option<(String, Answer)>,
    /// The unanswered questions by id.
    open: HashMap<String, (Asked, JobContext, TimeoutGuard)>,
}

impl Questions {
    pub(super) fn new(control: Control, asked: HashMap<StepId, Question>) -> Self {
        Self { control, asked, given: None, open: HashMap::default() }
    }

    pub(super) fn open(&mut self, job_context: JobContext) {
        let id = job_context.job.id.to_string();
        let asked = self.control.ask(self.asked[&job_context.job.id].clone());

        let timeout_guard = TimeoutGuard::waiting(
            job_context.run.services.clone(),
            job_context.stopwatches.clone(),
        );
        self.open.insert(id, (asked, job_context, timeout_guard));
    }

    pub(super) fn close(&mut self, id: &str) -> Option<JobContext> {
        self.open.remove(id).map(|(_, job_context, _)| job_context)
    }

    /// Closes and returns the open questions, for a run that stops to wait. `None` if one has just
    /// been answered.
    pub(super) fn leave(&mut self) -> Option<Vec<Question>> {
        if !self.control.close_unanswered(self.open.keys()) {
            return None;
        }
        let mut open: Vec<_> = self.open.drain().collect();
        open.sort_unstable_by_key(|(_, (asked, ..))| asked.number);
        Some(
            open.into_iter()
                .filter_map(|(_, (_, job_context, _))| self.asked.remove(&job_context.job.id))
                .collect(),
        )
    }
}

impl JobContext {
    /// The report of an `ask`.
    pub(super) fn answered(&self, answer: Answer) -> StepReport {
        let declined = (!answer.approved).then(|| match answer.text.trim() {
            "" => StepError::new(ErrorKind::Declined, "the answer was no"),
            why => StepError::new(ErrorKind::Declined, format!("the answer was no: {why}")),
        });
        let mut report = self.report(declined);
        report.output = serde_json::json!(answer);
        report
    }
}
