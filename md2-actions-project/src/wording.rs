//! A run's result as plain text.

use md2_actions_core::text::{readable, strip_escapes};
use md2_actions_runner::{Event, Question};
use md2_actions_runner::{Report, Status, StepStatus};
use serde_json::Value;

/// Text without its terminal sequences, and any other value as JSON.
pub fn output_text(output: &Value) -> String {
    strip_escapes(&readable(output)).into_owned()
}

/// What a run is doing, if this event changes that.
pub fn activity(event: &Event) -> Option<&str> {
    match event {
        Event::Queued => Some("Waiting for its turn"),
        Event::StepStarted { label, .. } => Some(label),
        _ => None,
    }
}

/// Why a run has not completed, with its id and the failed step's output.
pub fn explain(report: &Report) -> String {
    let Report { run_id, action, status, steps, questions, error, .. } = report;
    match status {
        Status::Waiting => {
            let ask = |question: &Question| {
                let command = format!("md2-actions answer {run_id} --question {}", question.id);
                format!("{}\nThe command for that is `{command} --yes`, or `--no`.", question.text)
            };
            let asked = Vec::from_iter(questions.iter().map(ask)).join("\n");
            format!("The run {run_id} of `{action}` waits for a person to answer: {asked}")
        }
        Status::Cancelled => format!("The run {run_id} of `{action}` was cancelled."),
        _ => {
            let error = error.as_deref().unwrap_or("it did not complete");
            let mut failed = steps.iter().rev().filter(|step| step.status == StepStatus::Failed);
            let named = failed.clone().find(|step| step.id == report.failed_step);
            let output = named.or(failed.next()).map(|step| output_text(&step.output));
            let output = output.unwrap_or_default();
            format!("The run {run_id} of `{action}` stopped: {error}\n\n{output}").trim_end().into()
        }
    }
}
