//! The attempts of a run's report, within the limit on their output.

use std::sync::Arc;

use md2_actions_core::Phase;

use crate::StepReport;
use crate::journal::STUB_BYTES;

pub(super) struct KeptSteps {
    limit: usize,
    steps: Vec<Arc<StepReport>>,
    /// How many of the first steps have been cut, and the size of the others.
    cut: usize,
    whole_bytes: usize,
    /// The last attempt at the started action, whose output is the run's.
    main: Option<Arc<StepReport>>,
}

impl KeptSteps {
    pub(super) fn new(limit: usize, earlier: Vec<Arc<StepReport>>) -> Self {
        let mut kept = Self { limit, steps: Vec::new(), cut: 0, whole_bytes: 0, main: None };
        earlier.into_iter().for_each(|step| kept.push(step));
        kept
    }

    pub(super) fn push(&mut self, step: Arc<StepReport>) {
        self.whole_bytes += step.bytes();
        while self.whole_bytes > self.limit
            && let Some(oldest) = self.steps.get_mut(self.cut)
        {
            self.whole_bytes -= oldest.bytes();
            self.cut += 1;
            if oldest.bytes() > STUB_BYTES {
                *oldest = oldest.shortened().into();
            }
        }
        if step.phase == Phase::Main {
            self.main = Some(step.clone());
        }
        self.steps.push(step);
    }

    pub(super) fn all(&self) -> &[Arc<StepReport>] {
        &self.steps
    }

    /// The attempts, and the last one at the started action.
    pub(super) fn into_parts(self) -> (Vec<Arc<StepReport>>, Option<Arc<StepReport>>) {
        (self.steps, self.main)
    }
}
