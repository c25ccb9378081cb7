//! Steps and runs that have ended, or are only planned.

use std::sync::Arc;
use std::time::Duration;

use futures::executor::block_on;
use indicatif::HumanCount;
use md2_actions_core::{Catalog, Phase};
use md2_actions_project::Project;
use md2_actions_project::wording::program;
use md2_actions_runner::flow::Question;
use md2_actions_runner::{ErrorKind, PlannedStep, Report, Status, StepReport, StepStatus, Usage};

use super::{BOLD, DIM, GREEN, RED, YELLOW, clean, count, duration, line, paint, with_labels};

/// A step's name, with the index of its item if it runs for each item of a list.
pub fn with_item(name: &str, item: Option<usize>) -> String {
    item.map_or_else(|| name.into(), |item| format!("{name}[{item}]"))
}

/// What sets an attempt apart from a flow's plain step: its link, its round and its number.
pub fn place(phase: Phase, round: Option<u32>, attempt: u32) -> Vec<String> {
    let mut facts = Vec::from_iter((phase != Phase::Step).then(|| phase.to_string()));
    facts.extend(round.map(|round| format!("round {round}")));
    facts.extend((attempt > 1).then(|| format!("attempt {attempt}")));
    facts
}

/// How an attempt ended, in one line.
pub fn step_line(label: &str, step: &StepReport) -> String {
    let mut facts = place(step.phase, step.round, step.attempt);
    facts.push(duration(Duration::from_millis(step.duration_ms)));
    let facts = format!("({})", facts.join(", "));
    let (mark, facts) = match step.status {
        StepStatus::Completed => (paint(GREEN, "✓"), facts),
        StepStatus::Cancelled => (paint(YELLOW, "■"), facts),
        StepStatus::Skipped => (paint(DIM, "○"), "(skipped)".into()),
        _ => (paint(RED, "✗"), facts),
    };
    let error =
        step.error.as_ref().map(|error| format!(" {}", paint(RED, error))).unwrap_or_default();
    format!("{mark} {} {}{error}", paint(BOLD, &with_item(label, step.item)), paint(DIM, &facts))
}

/// How a run ended, and the command that goes on with it.
pub fn conclusion(project: &Project, report: &Report) -> String {
    if matches!(report.status, Status::Completed | Status::Waiting) {
        return outcome(report);
    }
    let (catalog, run_id) = (project.catalog(), &report.run_id);
    let resume = format!("{} resume {run_id}", program());
    // A resume takes the guard of a `fail` from the journal, and so would fail there again.
    let is_decided = report
        .steps
        .iter()
        .any(|step| step.error_kind == Some(ErrorKind::Fail) && step.id == report.failed_step);
    let lines = match block_on(project.runner().resume_obstacle(&catalog, run_id)) {
        None if is_decided => vec![format!("To run what led to that again: {resume} --from STEP")],
        None => vec![format!("To go on from there: {resume}")],
        Some(obstacle) => {
            let from = obstacle.from.map(|step| format!("{resume} --from {}", shell_word(&step)));
            let mut lines = vec![format!("Since {}, a resume needs a choice.", obstacle.reason)];
            lines.extend(from.map(|command| format!("To do them again: {command}")));
            lines.push(format!("To take them as they are: {resume} --keep"));
            lines
        }
    };
    lines.iter().fold(outcome(report), |text, line| format!("{text}\n{}", paint(DIM, line)))
}

fn shell_word(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// How a run ended.
pub fn outcome(report: &Report) -> String {
    let (run_id, cost) = (&report.run_id, cost(usage_of(&report.steps)));
    if report.status == Status::Completed {
        let facts = [Some(count(report.steps.len(), "step")), cost, Some(format!("run {run_id}"))];
        let facts = Vec::from_iter(facts.into_iter().flatten()).join(", ");
        return format!("{} {}", paint(GREEN, "completed"), paint(DIM, &format!("({facts})")));
    }
    let cost = cost.map(|cost| paint(DIM, &format!(" ({cost})"))).unwrap_or_default();
    if report.status == Status::Waiting {
        let questions = open_questions(run_id, &report.questions);
        return format!("{}{cost}\n{questions}", paint(YELLOW, "waiting"));
    }
    let why = report.error.as_ref().map(|error| format!(": {}", clean(error))).unwrap_or_default();
    format!("{}{why}{cost}", paint(RED, &report.status.to_string()))
}

/// What these attempts have used in all.
pub fn usage_of(steps: &[Arc<StepReport>]) -> Usage {
    steps.iter().filter_map(|step| step.usage).sum()
}

/// Tokens and dollars, as far as the agents have told.
pub fn cost(usage: Usage) -> Option<String> {
    let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
    let tokens = (tokens > 0).then(|| format!("{} tokens", HumanCount(tokens)));
    let dollars = usage.cost_usd.map(|usd| format!("${usd:.0$}", if usd < 0.1 { 4 } else { 2 }));
    tokens.into_iter().chain(dollars).reduce(|tokens, dollars| format!("{tokens}, {dollars}"))
}

/// Each question, with the command that answers it.
pub fn open_questions(run_id: &str, questions: &[Question]) -> String {
    let program = program();
    let show = |question @ Question { id, kind, .. }: &Question| {
        let answers = match kind {
            md2_actions_runner::flow::QuestionKind::Turn => {
                "--yes --text MESSAGE (or --no, to finish)"
            }
            _ if !question.options.is_empty() => "--choice OPTION (or --no)",
            _ => "--yes (or --no)",
        };
        let how = format!("To answer: {program} answer {run_id} --question {id} {answers}");
        format!("{}\n{}", crate::question_text(question), paint(DIM, &how))
    };
    questions.iter().map(show).collect::<Vec<_>>().join("\n")
}

/// Prints the steps of a dry run.
pub fn dry_run(catalog: &Catalog, steps: &[PlannedStep]) {
    for step in steps {
        let mut facts = match step.phase {
            Phase::Step => step.kind.to_string(),
            phase => format!("{phase} {}", step.kind),
        };
        facts.extend(step.conditional.then_some(", conditional"));
        facts.extend(step.each.iter().map(|items| format!(", for each of {items}")));
        facts.extend(step.repeat.iter().map(|rounds| format!(", {rounds}")));
        facts.extend(step.cwd.iter().map(|folder| format!(", in {folder}")));
        line(&format!(
            "{} {}",
            paint(BOLD, &with_labels(catalog, &step.action)),
            paint(DIM, &format!("({facts})"))
        ));
        for (name, value) in &step.env {
            line(&paint(DIM, &format!("    {name}={value}")));
        }
        let call = step
            .tool
            .as_ref()
            .zip(step.input.as_ref())
            .map(|(tool, input)| format!("{tool} {input}"));
        let texts = [&step.command, &step.prompt, &step.text, &call].into_iter().flatten();
        texts.flat_map(|text| text.lines()).for_each(|text| line(&format!("    {}", clean(text))));
        for text in step.stdin.iter().flat_map(|text| text.lines()) {
            line(&format!("    {} {}", paint(DIM, "stdin:"), clean(text)));
        }
    }
}
