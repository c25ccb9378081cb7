//! Approvals and questions, for a client that treats both as a yes or a no.

use crate::{Answer, Control, Event};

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
            Event::ApprovalAsked { id, tool, reason, preview, .. } => {
                (Id::Approval(id), preview.question(&tool, reason.as_deref()))
            }
            _ => return None,
        };
        Some(Self { text, id, control: control.clone() })
    }

    /// Passes the answer on. Without one, an approval is denied, and a question is left waiting.
    pub fn settle(self, answer: Option<Answer>) {
        match (self.id, answer) {
            (Id::Approval(id), answer) => {
                let unanswered = || Answer::nobody().with_text("nobody answered");
                self.control.answer(id, answer.unwrap_or_else(unanswered));
            }
            (Id::Question(id), Some(answer)) => drop(self.control.reply(&id, answer)),
            (Id::Question(_), None) => self.control.postpone_questions(),
        }
    }
}
