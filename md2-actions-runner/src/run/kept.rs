//! The attempts of a run's report, within the limit on their output.

use std::sync::Arc;

use md2_actions_core::Phase;
use serde_json::Value;

use crate::StepReport;
use crate::step::Capture;

/// How much of each text an old attempt keeps once the report is full. The journal keeps it all.
const STUB_BYTES: usize = 1024;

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
                shorten(Arc::make_mut(oldest));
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

    /// The attempts, and the started action's output.
    pub(super) fn into_parts(self) -> (Vec<Arc<StepReport>>, Value) {
        (self.steps, self.main.map_or(Value::Null, |step| step.output.clone()))
    }
}

fn shorten(step: &mut StepReport) {
    let mut output = match &step.output {
        Value::String(text) => text.clone(),
        value => value.to_string(),
    };
    let output_is_long = output.len() > STUB_BYTES;
    let turns = step.conversation.iter_mut().flat_map(|conversation| &mut conversation.turns);
    let said = turns.flat_map(|turn| turn.answer.iter_mut().chain([&mut turn.user]));
    for text in said.chain(&mut step.stdout).chain(&mut step.stderr).chain([&mut output]) {
        let (short, was_cut) = Capture::new(STUB_BYTES).cap(std::mem::take(text));
        *text = short;
        step.truncated |= was_cut;
    }
    if output_is_long {
        step.output = output.into();
    }
}
