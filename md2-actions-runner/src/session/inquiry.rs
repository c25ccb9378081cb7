//! Approvals and questions, for a client that treats both as a yes or a no.

use serde_json::Value;

use crate::flow::Answer;
use crate::{Control, Event};

/// An approval or a question that a run waits for.
#[derive(Debug)]
pub struct Inquiry {
    /// What to put to the person.
    pub text: String,
    id: Id,
    control: Control,
}

#[derive(Debug)]
enum Id {
    Approval(u64),
    Question(String),
}

impl Inquiry {
    pub(super) fn of(event: Event, control: &Control) -> Option<Self> {
        let (id, text) = match event {
            Event::QuestionAsked { id, text, .. } => (Id::Question(id), text),
            Event::ApprovalAsked { id, tool, input, reason } => {
                let lines = [format!("Allow {tool}?")].into_iter().chain(reason);
                (Id::Approval(id), lines.chain(describe(&input)).collect::<Vec<_>>().join("\n"))
            }
            _ => return None,
        };
        Some(Self { text, id, control: control.clone() })
    }

    /// Passes the answer on. Without one, an approval is denied, and a question is left waiting.
    pub fn settle(self, answer: Option<Answer>) {
        match (self.id, answer) {
            (Id::Approval(id), answer) => {
                let unanswered = || Answer::new(false).with_text("nobody answered");
                self.control.decide(id, answer.unwrap_or_else(unanswered));
            }
            (Id::Question(id), Some(answer)) => drop(self.control.reply(&id, answer)),
            (Id::Question(_), None) => self.control.postpone_questions(),
        }
    }
}

/// A line for each property of a tool's input, so that a command is not shown with JSON's escapes.
fn describe(input: &Value) -> Vec<String> {
    match input {
        Value::Null => Vec::new(),
        Value::Object(properties) => {
            let line = |(key, value)| format!("{key}: {}", super::output_text(value));
            properties.iter().map(line).collect()
        }
        other => vec![super::output_text(other)],
    }
}
