use std::time::Duration;

use serde_json::Value;

use crate::Usage;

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
pub struct Reply(pub(super) Vec<Turn>);

#[derive(Debug, Clone)]
pub(super) struct Turn {
    pub(super) acts: Vec<Act>,
    pub(super) ending: Ending,
}

#[derive(Debug, Clone)]
pub(super) enum Act {
    Wait(Duration),
    CallTool(String, Value),
    AskToUse(String, Value),
    Use(Usage),
}

#[derive(Debug, Clone)]
pub(super) enum Ending {
    Succeed(Value),
    Fail(Value),
    Hang,
}

impl Reply {
    fn new(ending: Ending) -> Self {
        Self(vec![Turn { acts: Vec::new(), ending }])
    }

    /// Succeeds with text or JSON: a command prints it, an agent answers it, a tool returns it.
    pub fn ok(output: impl Into<Value>) -> Self {
        Self::new(Ending::Succeed(output.into()))
    }

    /// Fails: a command prints this and exits with 1, and an agent or a tool has it as its error.
    pub fn fail(output: impl Into<Value>) -> Self {
        Self::new(Ending::Fail(output.into()))
    }

    /// Goes on until a timeout or a cancel stops it.
    pub fn hang() -> Self {
        Self::new(Ending::Hang)
    }

    /// Takes this much fake time before it ends.
    pub fn after(self, time: Duration) -> Self {
        self.with(Act::Wait(time))
    }

    /// Has the agent call a tool before it answers, by the name that it is offered under.
    ///
    /// The call passes the real gate, so one outside the action's limit is denied.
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

    fn with(mut self, act: Act) -> Self {
        if let Some(turn) = self.0.last_mut() {
            turn.acts.push(act);
        }
        self
    }
}
