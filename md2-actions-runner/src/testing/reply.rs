use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::{Answer, Call, Next, ToolCall, Usage};

/// What a command, an agent or a tool does when a [`Kit`](super::Kit) calls it.
///
/// ```
/// use std::time::Duration;
/// use md2_actions_runner::testing::Reply;
/// use serde_json::json;
///
/// let slow_failure = Reply::fail("2 tests failed").after(Duration::from_secs(90));
/// let two_turns = Reply::ok("Which user?")
///     .then(Reply::ok(json!({ "id": 7 })).calling("findUser", json!({ "name": "Ada" })));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Reply(pub(super) Vec<ReplyTurn>);

#[derive(Debug, Clone)]
pub(super) struct ReplyTurn {
    pub(super) acts: Vec<Act>,
    pub(super) ending: Ending,
    pub(super) exit_code: Option<i32>,
    /// What the person does after it, if a test file plays the person.
    pub(super) person: Option<Next>,
}

#[derive(Debug, Clone)]
pub(super) enum Act {
    Wait(Duration),
    CallTool(String, Value),
    AskToUse(String, Value),
    Use(Usage),
    Print(String),
    PrintError(String),
    Change(Vec<String>),
}

#[derive(Debug, Clone)]
pub(super) enum Ending {
    Succeed(Value),
    Fail(Value),
    /// A command fails for this reason, with no exit code.
    Break(String),
    Hang,
    Cancel,
    Answer(Answer),
    OfCall(Computed<Call>),
    OfToolCall(Computed<ToolCall>),
}

/// A function that computes a reply. If it panics, that is caught and fails the test.
pub(super) struct Computed<C>(pub(super) AssertUnwindSafe<Arc<Compute<C>>>);

type Compute<C> = dyn Fn(&C) -> Reply + Send + Sync;

impl Reply {
    pub(super) fn new(ending: Ending) -> Self {
        Self(vec![ReplyTurn { acts: Vec::new(), ending, exit_code: None, person: None }])
    }

    /// Succeeds with text or JSON: a command prints it, an agent answers it, a tool returns it.
    pub fn ok(output: impl Into<Value>) -> Self {
        Self::new(Ending::Succeed(output.into()))
    }

    /// Fails: a command prints this and exits with 1, and an agent or a tool has it as its error.
    pub fn fail(output: impl Into<Value>) -> Self {
        Self::new(Ending::Fail(output.into()))
    }

    /// A reply that never ends, until a timeout or a cancel stops it.
    pub fn hang() -> Self {
        Self::new(Ending::Hang)
    }

    /// A reply that hangs, and cancels the run after a short wait in fake time.
    pub fn cancel() -> Self {
        Self::new(Ending::Cancel)
    }

    /// A reply that `compute` works out from each command or prompt.
    ///
    /// ```
    /// use md2_actions_runner::testing::Reply;
    ///
    /// let strict = Reply::from_call(|call| match call.text().contains("unsafe") {
    ///     true => Reply::ok("reject"),
    ///     false => Reply::ok("accept"),
    /// });
    /// ```
    pub fn from_call(compute: impl Fn(&Call) -> Self + Send + Sync + 'static) -> Self {
        Self::new(Ending::OfCall(Computed(AssertUnwindSafe(Arc::new(compute)))))
    }

    /// A reply that `compute` works out from each call of a tool.
    pub fn from_tool_call(compute: impl Fn(&ToolCall) -> Self + Send + Sync + 'static) -> Self {
        Self::new(Ending::OfToolCall(Computed(AssertUnwindSafe(Arc::new(compute)))))
    }

    /// Has a program exit with this code. Any but 0 is a failure.
    pub fn exit_code(mut self, code: i32) -> Self {
        if let Some(turn) = self.0.last_mut() {
            turn.exit_code = Some(code);
        }
        self
    }

    /// Has a program write this to stderr.
    pub fn stderr(self, text: impl Into<String>) -> Self {
        self.with(Act::PrintError(text.into()))
    }

    /// Has the agent change these files, which an action with `trackFileChanges` then reports.
    pub fn changing(self, files: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(Act::Change(files.into_iter().map(Into::into).collect()))
    }

    /// Takes this much fake time before it ends.
    pub fn after(self, time: Duration) -> Self {
        self.with(Act::Wait(time))
    }

    /// Has the agent call a tool before it answers, by the name that it is offered under.
    ///
    /// The call is checked as in a real run, so a tool outside the action's limit is denied.
    pub fn calling(self, tool: impl Into<String>, input: Value) -> Self {
        self.with(Act::CallTool(tool.into(), input))
    }

    /// Has the agent ask for approval to use one of its own tools before it answers.
    pub fn asking(self, tool: impl Into<String>, input: Value) -> Self {
        self.with(Act::AskToUse(tool.into(), input))
    }

    /// Has the agent report what its turn used, which budgets and policies then see.
    pub fn using(self, usage: Usage) -> Self {
        self.with(Act::Use(usage))
    }

    /// Adds the agent's next turn: its reply to a person's message, or to a request for a repair.
    pub fn then(mut self, next: Self) -> Self {
        self.0.extend(next.0);
        self
    }

    pub(super) fn with(mut self, act: Act) -> Self {
        if let Some(turn) = self.0.last_mut() {
            turn.acts.push(act);
        }
        self
    }
}

impl ReplyTurn {
    /// The turns of the computed reply that replaces this turn, with this turn's acts and exit code.
    pub(super) fn replaced_by(self, Reply(mut turns): Reply) -> Vec<Self> {
        if let Some(first) = turns.first_mut() {
            first.acts.splice(..0, self.acts);
            first.exit_code = self.exit_code.or(first.exit_code);
        }
        turns
    }
}

/// As a test file would say it.
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Succeed(output) => write!(f, "ok: {output}"),
            Self::Fail(output) => write!(f, "fail: {output}"),
            Self::Break(why) => write!(f, "error: {why:?}"),
            Self::Hang => f.write_str("hang"),
            Self::Cancel => f.write_str("cancel"),
            Self::Answer(Answer { approved, text, .. }) if text.is_empty() => {
                write!(f, "approve: {approved}")
            }
            Self::Answer(Answer { approved, text, .. }) => {
                write!(f, "approve: {approved}, text: {text:?}")
            }
            Self::OfCall(_) | Self::OfToolCall(_) => f.write_str("computed"),
        }
    }
}

impl<C> Clone for Computed<C> {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.0.clone()))
    }
}

impl<C> fmt::Debug for Computed<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Computed")
    }
}
