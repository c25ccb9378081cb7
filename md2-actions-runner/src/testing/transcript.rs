use std::collections::HashMap;
use std::fmt;

use serde_json::Value;

use crate::plan::text_of;
use crate::{Call, Event, Report, Status, StepStatus, ToolOutcome};

/// All that happened in one run of a [`Kit`](super::Kit). It prints as the chain that ran.
///
/// # Panics
/// Each `assert_` method panics if it does not hold, and prints the chain.
#[derive(Debug, Clone)]
pub struct Transcript {
    pub(super) events: Vec<Event>,
    pub(super) calls: Vec<Call>,
}

impl Transcript {
    /// How the run ended.
    pub fn report(&self) -> &Report {
        match self.events.last() {
            Some(Event::RunEnded { report }) => report,
            _ => unreachable!("a run's last event is its end"),
        }
    }

    /// Its events.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Its commands and prompts, as the executor got them.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The input and the outcome of each call of the tool that was offered under this name.
    pub fn tool_calls(&self, tool: &str) -> Vec<(&Value, ToolOutcome)> {
        let calls = self.events.iter().enumerate().filter_map(|(place, event)| match event {
            Event::ToolCall { id, name, input } if name == tool => {
                Some((input, outcome_of(id, &self.events[place..]).unwrap_or(ToolOutcome::Failed)))
            }
            _ => None,
        });
        calls.collect()
    }

    /// Asserts how the run ended.
    #[track_caller]
    pub fn assert_status(&self, status: Status) -> &Self {
        self.assert_same("status", self.report().status, status)
    }

    /// Asserts the started action's output.
    #[track_caller]
    pub fn assert_output(&self, output: impl Into<Value>) -> &Self {
        self.assert_same("output", &self.report().output, &output.into())
    }

    /// Asserts the action of each attempt, in the order in which they ended. Skipped steps are none.
    #[track_caller]
    pub fn assert_steps<'a>(&self, actions: impl IntoIterator<Item = &'a str>) -> &Self {
        let ran = self.report().steps.iter().filter(|step| step.status != StepStatus::Skipped);
        let steps: Vec<_> = ran.map(|step| &*step.action).collect();
        self.assert_same("steps", steps, actions.into_iter().collect())
    }

    /// Asserts that a command or a first prompt of this action held `text`.
    #[track_caller]
    pub fn assert_sent(&self, action: &str, text: &str) -> &Self {
        let calls = self.calls.iter().filter(|call| call.action.id == action);
        let sent: Vec<_> = calls.map(Call::text).collect();
        assert!(
            sent.iter().any(|sent| sent.contains(text)),
            "`{action}` should have sent {text:?}, and sent {sent:?}\n{self}"
        );
        self
    }

    #[track_caller]
    fn assert_same<T: PartialEq + fmt::Debug>(&self, what: &str, found: T, wanted: T) -> &Self {
        assert!(found == wanted, "expected the {what} {wanted:?}, and found {found:?}\n{self}");
        self
    }
}

fn outcome_of(call: &str, events: &[Event]) -> Option<ToolOutcome> {
    events.iter().find_map(|event| match event {
        Event::ToolResult { id, outcome, .. } if id == call => Some(*outcome),
        _ => None,
    })
}

impl fmt::Display for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Chain { events: &self.events, calls: &self.calls }.fmt(f)
    }
}

/// Prints a run, which need not have ended.
pub(super) struct Chain<'a> {
    pub(super) events: &'a [Event],
    pub(super) calls: &'a [Call],
}

impl fmt::Display for Chain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the chain as it ran:")?;
        let commands: HashMap<_, _> = self
            .calls
            .iter()
            .filter_map(|call| Some((&call.attempt.as_ref()?.id, call.command()?)))
            .collect();
        let mut indent = String::new();
        for event in self.events {
            let line = match event {
                Event::StepStarted { id, action, phase, attempt, depth, .. } => {
                    indent = "  ".repeat(depth + 1);
                    write!(f, "\n{indent}{action} ({phase}, attempt {attempt})")?;
                    let Some(command) = commands.get(id) else { continue };
                    format!("$ {command}")
                }
                Event::UserTurn { text } => format!("> {text}"),
                Event::Output { text, .. } if !text.is_empty() => format!("< {text}"),
                Event::ToolCall { name, input, .. } => format!("calls {name} {input}"),
                Event::ToolResult { outcome, output, .. } => {
                    format!("call {}: {}", text_of(&serde_json::json!(outcome)), text_of(output))
                }
                Event::ApprovalAsked { tool, .. } => format!("asks to use {tool}"),
                Event::QuestionAsked { action, text, .. } => format!("{action} asks: {text}"),
                Event::WaitingForInput => "waits for input".into(),
                Event::Queued => "waits for the card".into(),
                Event::StepEnded { step } => match &step.error {
                    Some(error) => format!("{}: {error}", step.status),
                    None => step.status.to_string(),
                },
                Event::RunEnded { report } => return write!(f, "\nstatus: {}", report.status),
                _ => continue,
            };
            write!(f, "\n{indent}  {}", on_one_line(&line))?;
        }
        Ok(())
    }
}

fn on_one_line(text: &str) -> String {
    const WIDTH: usize = 160;
    let shown = &text[..text.floor_char_boundary(WIDTH)];
    shown.trim_end().replace('\n', "⏎") + if shown.len() < text.len() { "…" } else { "" }
}
