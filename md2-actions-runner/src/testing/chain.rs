//! Prints a run, which need not have ended.

use std::collections::HashMap;
use std::fmt;

use md2_actions_core::text::text_of;

use super::Transcript;
use crate::Event;

impl fmt::Display for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the chain as it ran:")?;
        let commands: HashMap<_, _> = self
            .calls
            .iter()
            .filter_map(|call| Some((&call.attempt.as_ref()?.id, call.command()?)))
            .collect();
        let mut indent = String::new();
        for event in by_step(&self.events) {
            let line = match event {
                Event::StepStarted { id, action, phase, attempt, depth, .. } => {
                    indent = "  ".repeat(depth + 1);
                    write!(f, "\n{indent}{action} ({phase}, attempt {attempt})")?;
                    let Some(command) = commands.get(id) else { continue };
                    format!("$ {command}")
                }
                Event::UserTurn { text, .. } => format!("> {text}"),
                Event::Output { text, .. } if !text.is_empty() => format!("< {text}"),
                Event::ToolCall { name, input, .. } => format!("calls {name} {input}"),
                Event::ToolResult { outcome, output, .. } => {
                    format!("call {}: {}", text_of(&serde_json::json!(outcome)), text_of(output))
                }
                Event::ApprovalAsked { tool, .. } => format!("asks to use {tool}"),
                Event::QuestionAsked { action, text, .. } => {
                    write!(f, "\n  {action} asks: {}", on_one_line(text))?;
                    continue;
                }
                Event::WaitingForInput => "waits for input".into(),
                Event::Queued => "waits for the card".into(),
                Event::StepEnded { step, .. } => match &step.error {
                    Some(error) => format!("{}: {error}", step.status),
                    None => step.status.to_string(),
                },
                Event::RunEnded { report, .. } => return write!(f, "\nstatus: {}", report.status),
                _ => continue,
            };
            write!(f, "\n{indent}  {}", on_one_line(&line))?;
        }
        Ok(())
    }
}

/// The events with those of each step together, even if branches ran at once.
fn by_step(events: &[Event]) -> Vec<&Event> {
    let mut starts = HashMap::new();
    let mut live_session = None;
    let mut placed = Vec::new();
    for (index, event) in events.iter().enumerate() {
        let step = match event {
            Event::QuestionAsked { .. } => None,
            Event::WaitingForInput => live_session,
            event => event.step_id(),
        };
        if matches!(event, Event::UserTurn { live: true, .. }) {
            live_session = step;
        }
        placed.push((step.map_or(index, |step| *starts.entry(step).or_insert(index)), event));
    }
    placed.sort_by_key(|(start, _)| *start);
    placed.into_iter().map(|(_, event)| event).collect()
}

fn on_one_line(text: &str) -> String {
    const WIDTH: usize = 160;
    let shown = &text[..text.floor_char_boundary(WIDTH)];
    shown.trim_end().replace('\n', "⏎") + if shown.len() < text.len() { "…" } else { "" }
}
