//! All that waits for a person, and what they say to it.

mod preview;
mod request;

use md2_actions_core::{Code, Diagnostic, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use preview::{Preview, PreviewKind};
pub use request::ApprovalRequest;

/// Something that waits for a person: the question of an `ask` step, an approval, or a turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Question {
    /// The id to answer with. It stays the same while the run waits, and each attempt has a new one.
    pub id: String,
    /// What the person is shown. For a turn, it is the agent's last answer.
    pub text: String,
    /// What it is. Only a run that is under way has approvals and turns.
    #[serde(default, skip_serializing_if = "QuestionKind::is_question")]
    pub kind: QuestionKind,
    /// The answers to choose from. If there are any, a yes must name one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// For an approval, the call that `text` describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Box<ApprovalRequest>>,
}

/// What a [`Question`] is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum QuestionKind {
    /// The question of an `ask` step.
    #[default]
    Question,
    /// An agent or a policy asks whether a tool may be used.
    Approval,
    /// A live session waits for a message.
    Turn,
}

impl QuestionKind {
    fn is_question(&self) -> bool {
        *self == Self::Question
    }
}

impl Question {
    /// The question of an `ask` step.
    pub fn of_step(id: String, text: String, options: Vec<String>) -> Self {
        Self { id, text, kind: QuestionKind::Question, options, call: None }
    }

    /// A request for approval.
    pub fn of_approval(id: String, call: ApprovalRequest) -> Self {
        let text = call.preview().question(&call.tool, call.reason.as_deref());
        Self {
            id,
            text,
            kind: QuestionKind::Approval,
            options: Vec::new(),
            call: Some(call.into()),
        }
    }

    /// A person's turn after this answer of an agent.
    pub fn of_turn(id: String, answer: String) -> Self {
        Self { id, text: answer, kind: QuestionKind::Turn, options: Vec::new(), call: None }
    }

    /// The option that a person means by `typed`, in whichever letter case.
    pub fn option(&self, typed: &str) -> Option<&String> {
        let mut alike = self
            .options
            .iter()
            .filter(|option| option.to_lowercase() == typed.trim().to_lowercase());
        alike
            .clone()
            .find(|option| *option == typed.trim())
            .or(alike.next().filter(|_| alike.next().is_none()))
    }

    /// An answer with its choice spelt as in `options`. A remark that is just an option counts as the choice.
    ///
    /// # Errors
    /// If it has a choice that is none of the options, or is a yes that lacks one.
    pub fn accept(&self, mut answer: Answer) -> Result<Answer, Refusal> {
        if answer.choice.is_none() && (self.options.is_empty() || !answer.approved) {
            return Ok(answer);
        }
        let typed = answer.choice.take().unwrap_or_else(|| std::mem::take(&mut answer.text));
        if let Some(option) = self.option(&typed) {
            return Ok(Answer { choice: Some(option.clone()), ..answer });
        }
        let message = match &self.options[..] {
            [] => "this question takes a yes or a no, and has no options".into(),
            options => format!("the answer must be one of `{}`", options.join("`, `")),
        };
        Err(Diagnostic::error(Code::InvalidValue, message).into())
    }
}

/// What a person says to a question or to a request for approval. It is the output of an `ask` step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Answer {
    /// Yes or no. A no fails the step.
    pub approved: bool,
    /// A remark, which later steps can read.
    #[serde(default)]
    pub text: String,
    /// For a question with options, the one that was chosen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choice: Option<String>,
    /// Whether an approval also covers later calls like this one. It counts only if that was offered.
    #[serde(skip)]
    pub always: bool,
    #[serde(skip)]
    is_missing: bool,
}

impl Answer {
    /// A yes or a no, with no remark.
    pub fn new(approved: bool) -> Self {
        Self { approved, text: String::new(), choice: None, always: false, is_missing: false }
    }

    /// A yes with one of the question's options.
    pub fn choose(option: impl Into<String>) -> Self {
        Self { choice: Some(option.into()), ..Self::new(true) }
    }

    /// The no that an approval gets if nobody is there to give it. The run then has a warning.
    pub fn nobody() -> Self {
        Self { is_missing: true, ..Self::new(false) }
    }

    /// Whether it is the answer of [`nobody`](Self::nobody).
    pub fn is_missing(&self) -> bool {
        self.is_missing
    }

    /// A yes to an approval, and to later ones like it if the agent offers that.
    pub fn always() -> Self {
        Self { always: true, ..Self::new(true) }
    }

    /// Adds a remark.
    #[must_use]
    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }
}

impl From<bool> for Answer {
    fn from(approved: bool) -> Self {
        Self::new(approved)
    }
}
