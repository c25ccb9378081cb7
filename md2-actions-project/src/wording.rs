//! A run, its questions and its result as plain text.

use std::sync::OnceLock;

use md2_actions_core::Context;
use md2_actions_core::text::{readable, strip_escapes};
use md2_actions_runner::{Event, Question};
use md2_actions_runner::{Report, Status, StepStatus};
use serde_json::Value;

/// Text without its terminal sequences, and any other value as JSON.
pub fn output_text(output: &Value) -> String {
    strip_escapes(&readable(output)).into_owned()
}

/// What a run is on, in few words: a card's id, or the names of files. It is empty for the project.
pub fn subject(context: &Context) -> String {
    const MAX_NAMES: usize = 3;
    if let Some(id) = context.get("cardId") {
        return id.into();
    }
    let mut paths: Vec<_> = context.paths().iter().map(String::as_str).collect();
    paths.extend(context.get("file").filter(|_| paths.is_empty()));
    let name = |path: &&str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let names = Vec::from_iter(paths.iter().take(MAX_NAMES).map(name)).join(", ");
    match paths.len().saturating_sub(MAX_NAMES) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

static PROGRAM: OnceLock<String> = OnceLock::new();

/// Has advice name this program in place of `md2-actions`, which would lack its plugins.
pub fn set_program(name: &str) {
    PROGRAM.get_or_init(|| name.into());
}

/// The program whose commands advice names.
pub fn program() -> &'static str {
    PROGRAM.get().map_or("md2-actions", String::as_str)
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
                let command = format!("{} answer {run_id} --question {}", program(), question.id);
                let yes = match &question.options[..] {
                    [] => format!("`{command} --yes`"),
                    options => format!("`{command} --choice` with `{}`", options.join("` or `")),
                };
                format!("{}\nThe command for that is {yes}, or `--no`.", question.text)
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

/// Gives each item of a JSON list of texts a line. A placeholder writes a step's list that way.
pub fn with_lists(mut rest: &str) -> String {
    let mut text = String::new();
    while let Some(start) = rest.find("[\"") {
        let mut lists =
            serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Vec<Option<String>>>();
        // Inside other JSON, or in code, a list stays as it is.
        let stands_alone = rest[..start].chars().next_back().is_none_or(char::is_whitespace);
        let Some(Ok(items)) = stands_alone.then(|| lists.next()).flatten() else {
            text += &rest[..=start];
            rest = &rest[start + 1..];
            continue;
        };
        text += rest[..start].trim_end();
        for item in items.iter().flatten() {
            text += &format!("\n  - {}", item.trim_end().replace('\n', "\n    "));
        }
        text.push('\n');
        rest = rest[start + lists.byte_offset()..].trim_start();
    }
    text + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_list_that_stands_by_itself_gets_lines() {
        assert_eq!(
            super::with_lists(r#"Go? ["a","b\nc"] Well?"#),
            "Go?\n  - a\n  - b\n    c\nWell?"
        );
        for text in [r#"{"k":["a"]}"#, r#"x ["a", 1]"#, r#"["é"#] {
            assert_eq!(super::with_lists(text), text);
        }
    }
}
