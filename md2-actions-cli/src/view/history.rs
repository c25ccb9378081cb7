//! Recorded runs.

use std::time::SystemTime;

use md2_actions_core::{Catalog, Kind};
use md2_actions_project::RunSummary;
use md2_actions_runner::flow::Outline;
use md2_actions_runner::journal::{Approval, ApprovalOutcome, RunRecord};
use md2_actions_runner::{Status, StepReport, Timestamp};

use super::{
    BOLD, DIM, clean, clean_lines, cost, diagnostic, duration, line, local_time, open_questions,
    output_text, paint, step_line, usage_of, with_labels,
};

/// How much of a failed step's output a summary has.
const LAST_LINES: usize = 10;

pub(crate) fn history_row(catalog: &Catalog, run: RunSummary) -> [String; 7] {
    [
        run.run_id,
        local_time(run.started_at),
        label_of(catalog, &run.action),
        run.status.to_string(),
        time_taken(run.started_at, run.ended_at).unwrap_or_default(),
        cost(run.usage).unwrap_or_default(),
        run.context.paths().join(", "),
    ]
}

pub(crate) fn record(catalog: &Catalog, record: &RunRecord, is_full: bool) {
    let (start, action) = (&record.start, &record.start.request.action);
    let facts = [
        Some(format!("started {}", local_time(start.started_at))),
        time_taken(start.started_at, record.ended_at),
        cost(usage_of(&record.steps)),
        Some(format!("run {}", start.run_id)),
    ];
    let facts = format!("({})", Vec::from_iter(facts.into_iter().flatten()).join(", "));
    line(&format!(
        "{} {} {}",
        paint(BOLD, &label_of(catalog, action)),
        record.status,
        paint(DIM, &facts)
    ));

    let parts = Outline::new(catalog, action).map(|outline| outline.parts).unwrap_or_default();
    let labels: std::collections::HashMap<_, _> =
        parts.iter().map(|part| (&part.id, &part.label)).collect();
    for step in &record.steps {
        let label = labels.get(&step.action).copied().unwrap_or(&step.action);
        line(&with_labels(catalog, &step_line(label, step)));
        if is_full {
            show_all_of(step);
        } else if step.error.is_some() {
            let output = clean_lines(&output_text(&step.output));
            let lines = Vec::from_iter(output.trim_end().lines());
            lines[lines.len().saturating_sub(LAST_LINES)..]
                .iter()
                .for_each(|text| line(&format!("    {text}")));
        }
        for commit in &step.commits {
            line(&paint(DIM, &format!("commit {} {}", commit.id, commit.subject)));
        }
    }
    for step in &record.running {
        let label = labels.get(&step.action).copied().unwrap_or(&step.action);
        let state = if record.status == Status::Running { "under way" } else { "has no end" };
        line(&format!("▸ {} {}", paint(BOLD, label), paint(DIM, &format!("({state})"))));
    }
    for Approval { tool, preview, outcome, .. } in &record.approvals {
        let call = preview.text.lines().next().unwrap_or_default();
        let outcome = match outcome {
            ApprovalOutcome::Allowed => "allowed",
            ApprovalOutcome::AlwaysAllowed => "always allowed",
            ApprovalOutcome::Denied => "denied",
            ApprovalOutcome::Unanswered => "unanswered",
            _ => "withdrawn",
        };
        line(&paint(DIM, &format!("{outcome}: {tool} {call}")));
    }
    for warning in &record.warnings {
        line(diagnostic(warning, None).trim_end());
    }
    if let Some(damage) = &record.damage {
        line(&clean(damage));
    }
    if !record.questions.is_empty() {
        line(&open_questions(&start.run_id, &record.questions));
    }
    // A flow can fail with no failed step, by its timeout or its output.
    let is_flow = parts.first().is_none_or(|root| root.kind == Kind::Flow);
    if let Some(error) = record.error.as_ref().filter(|_| is_flow) {
        line(&with_labels(catalog, &clean(error)));
    }
    if !is_full {
        super::note(&paint(DIM, "`--full` adds every output."));
    }
}

fn show_all_of(step: &StepReport) {
    let Some(conversation) = &step.conversation else {
        if step.output != "" {
            line(clean_lines(&output_text(&step.output)).trim_end());
        }
        return;
    };
    for turn in &conversation.turns {
        turn.user.lines().for_each(|text| line(&paint(DIM, &format!("> {text}"))));
        line(&clean_lines(turn.answer.as_deref().unwrap_or_default()));
    }
}

fn label_of(catalog: &Catalog, id: &str) -> String {
    catalog.get(id).map_or(id, |action| &action.label).into()
}

fn time_taken(start: Timestamp, end: Option<Timestamp>) -> Option<String> {
    SystemTime::from(end?).duration_since(start.into()).ok().map(duration)
}
