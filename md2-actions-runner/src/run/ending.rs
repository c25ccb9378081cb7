//! From the machine's last outcome to the run's report.

use std::sync::Arc;

use md2_actions_core::{Code, Diagnostic, Kind};
use md2_actions_plan::{Outcome, Produced, propose, value_of};
use serde::de::IgnoredAny;

use super::Driver;
use crate::journal::{JournalEntry, Loss, RunEnd, RunOutput};
use crate::{Question, Report, Status, StepReport};

pub(super) struct Ending {
    pub(super) status: Status,
    pub(super) error: Option<String>,
    pub(super) failed_step: Option<String>,
    pub(super) output: RunOutput,
    pub(super) questions: Vec<Question>,
}

impl Ending {
    pub(super) fn new(status: Status) -> Self {
        Self {
            status,
            error: None,
            failed_step: None,
            output: RunOutput::default(),
            questions: Vec::new(),
        }
    }
}

pub(crate) fn stopped_finally() -> Diagnostic {
    Diagnostic::warning(
        Code::Conflict,
        "the cancel was forced, so `finally` has not run to its end",
    )
}

impl Driver {
    pub(super) fn ending_of(&self, outcome: &Outcome) -> Ending {
        let status = outcome.status();
        if status == Status::Completed {
            self.check_diagram();
        }
        if self.machine.has_stopped_finally() {
            self.run.warn(stopped_finally());
        }
        let output = self.output_of(&outcome.produced, status);
        Ending {
            status,
            error: outcome.error(),
            failed_step: outcome.failed_step(),
            output,
            questions: Vec::new(),
        }
    }

    fn output_of(&self, produced: &Produced, status: Status) -> RunOutput {
        let (run, root) = (&self.run, &self.run.prepared.plan.program.root().action);
        let proposes = status == Status::Completed && !root.apply.is_show();
        if root.kind() != Kind::Flow && !proposes {
            return RunOutput::default();
        }
        let whole = run.with_loader(|loader| loader.whole(produced));
        if let Err(why) = &whole {
            let message = format!("the run's output has only the ends of its parts: it {why}");
            run.warn(Diagnostic::warning(Code::Limit, message));
        }
        let (produced, is_whole) = (whole.as_ref().unwrap_or(produced), whole.is_ok());
        let mut losses = produced.attempts().into_iter().filter_map(|step| step.losses.output);
        let truncated = !is_whole || losses.any(|loss| matches!(loss, Loss::Cut | Loss::Dropped));
        let mut value = (root.kind() == Kind::Flow).then(|| value_of(produced));
        if let Some(value) = &mut value {
            run.secrets().hide_in(value);
        }
        let proposal = proposes.then(|| {
            propose(&run.prepared.plan, run.secrets(), produced, is_whole, self.has_masked_input)
        });
        RunOutput { value, truncated, proposal: proposal.map(Box::new) }
    }

    /// Warns if a diagram action has completed, and the run has not written its diagram.
    fn check_diagram(&self) {
        let (program, workspace) = (&self.run.prepared.plan.program, &self.run.services.workspace);
        let Some(file) = self.location.context.get("diagram-file") else { return };
        let draws = |step: &Arc<StepReport>| {
            let unit = program.by_id.get(&step.action);
            unit.is_some_and(|&unit| program.units[unit].action.makes_diagram)
        };
        // A workspace that knows no files cannot tell.
        if !self.steps.all().iter().any(draws) || !workspace.exists(&self.location.folder) {
            return;
        }
        let message = match workspace.read(&self.location.folder.join(file)) {
            None => format!("no diagram was written to {file}"),
            Some(text) if serde_json::from_str::<IgnoredAny>(&text).is_ok() => return,
            Some(_) => format!("the diagram in {file} is not valid JSON"),
        };
        self.run.warn(Diagnostic::warning(Code::NotFound, message));
    }

    /// Records the run's end, and makes its report.
    pub(super) async fn conclude(mut self, mut ending: Ending) -> Report {
        if let Some(fault) = self.recorder.fault.take() {
            ending.output.proposal = None;
            ending =
                Ending { error: Some(fault), output: ending.output, ..Ending::new(Status::Failed) };
        }
        let Ending { mut status, mut error, failed_step, mut output, questions } = ending;
        if let Some(error) = &mut error {
            self.run.secrets().hide(error);
        }
        self.record_posted().await;
        if output != RunOutput::default() {
            let entry = JournalEntry::Output(output);
            self.recorder.append(&entry).await;
            let JournalEntry::Output(recorded) = entry else { unreachable!() };
            output = recorded;
        }
        let end = RunEnd {
            usage: Some(self.run.usage_tracker.total()),
            error: error.clone(),
            failed_step: failed_step.clone(),
            questions: questions.clone(),
            ..RunEnd::new(status, self.run.services.clock.now().into())
        };
        self.recorder.append(&JournalEntry::Ended(end)).await;
        // The person is about to be told how to go on with it.
        if status != Status::Completed {
            self.recorder.sync().await;
        }
        if let Some(fault) = self.recorder.fault.take() {
            (status, error, output.proposal) = (Status::Failed, error.or(Some(fault)), None);
        }
        let (steps, main) = self.steps.into_parts();
        let mut report =
            Report::new(&self.run.run_id, &self.run.prepared.plan.request.action, status);
        (report.output, report.truncated) = match (output.value, main) {
            (Some(value), _) => (value, output.truncated),
            (None, Some(main)) => (main.output.clone(), main.truncated),
            (None, None) => Default::default(),
        };
        report.steps = steps;
        report.error = error;
        report.failed_step = failed_step;
        report.warnings = self.run.warnings.lock().clone();
        report.questions = questions;
        report.proposal = output.proposal;
        self.observers.end(report)
    }
}
