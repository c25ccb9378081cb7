use std::fmt;
use std::sync::Arc;

use md2_actions_core::test_file::KnownNames;
use md2_actions_core::text::text_of;
use parking_lot::Mutex;
use serde_json::Value;

use super::log::{Log, holds, is_called};
use crate::{Call, Event, Report, Status, StepStatus, ToolOutcome};

/// All that happened in one run of a [`Kit`](super::Kit). It prints as the chain that ran.
///
/// # Panics
/// Each `assert_` method panics if it does not hold, and prints the chain. So does dropping the
/// transcript of a run that has failed or waits, unless its status, report or events were looked at.
#[derive(Debug, Clone)]
pub struct Transcript {
    pub(super) events: Vec<Event>,
    pub(super) calls: Vec<Call>,
    pub(super) log: Log,
    pub(super) known_names: Arc<KnownNames>,
    pub(super) unseen: Arc<UnseenFailure>,
}

/// How a run has failed, until its test looks at that. Dropping it before then fails the test.
#[derive(Debug, Default)]
pub(super) struct UnseenFailure(pub(super) Mutex<Option<String>>);

impl Drop for UnseenFailure {
    fn drop(&mut self) {
        if let Some(chain) = self.0.get_mut().take().filter(|_| !std::thread::panicking()) {
            panic!(
                "the run did not complete; if that is meant, say so with `assert_status`\n{chain}"
            );
        }
    }
}

impl Transcript {
    /// How the run ended.
    pub fn report(&self) -> &Report {
        self.unseen.0.lock().take();
        self.ending()
    }

    pub(super) fn ending(&self) -> &Report {
        match self.events.last() {
            Some(Event::RunEnded { report, .. }) => report,
            _ => unreachable!("a run's last event is its end"),
        }
    }

    /// Its events.
    pub fn events(&self) -> &[Event] {
        self.unseen.0.lock().take();
        &self.events
    }

    /// Its commands and prompts, as the executor got them.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The action of each attempt, leaving out skipped steps. Branches and items are in written
    /// order, whichever ended first.
    pub fn steps(&self) -> Vec<&str> {
        let ran = self.ending().steps.iter().filter(|step| step.status != StepStatus::Skipped);
        let mut ran: Vec<_> = ran.collect();
        // The attempts from before a resume have no position, and stay first.
        ran.sort_by_cached_key(|step| self.log.position_of(step.id.as_deref().unwrap_or_default()));
        ran.into_iter().map(|step| &*step.action).collect()
    }

    /// The input and the outcome of each call of a tool, by its id or by the name that it was offered
    /// under. There must be such a tool.
    #[track_caller]
    pub fn tool_calls(&self, tool: &str) -> Vec<(&Value, ToolOutcome)> {
        let calls = self.calls_of(tool);
        let is_known = self.known_names.tools.iter().any(|id| is_called(id, tool));
        assert!(is_known || !calls.is_empty(), "there is no tool `{tool}`");
        calls
    }

    pub(super) fn calls_of(&self, tool: &str) -> Vec<(&Value, ToolOutcome)> {
        let calls = self.events.iter().enumerate().filter_map(|(place, event)| match event {
            Event::ToolCall { step_id, id, name, input, .. } if is_called(tool, name) => {
                let outcome = outcome_of(step_id, id, &self.events[place..]);
                Some((step_id, (input, outcome.unwrap_or(ToolOutcome::Failed))))
            }
            _ => None,
        });
        let mut calls: Vec<_> = calls.collect();
        calls.sort_by_cached_key(|(step_id, _)| self.log.position_of(step_id));
        calls.into_iter().map(|(_, call)| call).collect()
    }

    /// Asserts how the run ended.
    #[track_caller]
    pub fn assert_status(&self, status: Status) -> &Self {
        self.assert_same("status", self.report().status, status)
    }

    /// Asserts the started action's output.
    #[track_caller]
    pub fn assert_output(&self, output: impl Into<Value>) -> &Self {
        self.assert_same("output", &self.ending().output, &output.into())
    }

    /// Asserts the [`steps`](Self::steps).
    #[track_caller]
    pub fn assert_steps<'a>(&self, actions: impl IntoIterator<Item = &'a str>) -> &Self {
        self.assert_same("steps", self.steps(), actions.into_iter().collect())
    }

    /// Asserts that an action, a step of a flow or a tool did not run. There must be one of that name.
    #[track_caller]
    pub fn assert_not_run(&self, name: &str) -> &Self {
        let exists =
            self.known_names.kind_of(name).is_some() || self.known_names.tools.contains(name);
        assert!(exists, "there is no action, step or tool `{name}`");
        assert!(!self.log.ran.contains(name), "`{name}` should not have run\n{self}");
        self
    }

    /// Asserts that a command, a first prompt, an input or a question of this action held `text`.
    #[track_caller]
    pub fn assert_sent(&self, action: &str, text: &str) -> &Self {
        let sent = self.log.sent_to(action);
        assert!(
            sent.iter().any(|sent| holds(sent, text)),
            "`{action}` should have sent {text:?}, and sent {:?}\n{self}",
            texts(&sent)
        );
        self
    }

    /// Like `assert_sent`, for the call at `index`, counted from 0 in the order of
    /// [`steps`](Self::steps).
    #[track_caller]
    pub fn assert_nth_sent(&self, action: &str, index: usize, text: &str) -> &Self {
        let sent = self.log.sent_to(action);
        assert!(
            sent.get(index).is_some_and(|sent| holds(sent, text)),
            "`{action}` should have sent {text:?} at index {index}, and sent {:?}\n{self}",
            texts(&sent)
        );
        self
    }

    #[track_caller]
    fn assert_same<T: PartialEq + fmt::Debug>(&self, what: &str, found: T, wanted: T) -> &Self {
        assert!(found == wanted, "expected the {what} {wanted:?}, and found {found:?}\n{self}");
        self
    }
}

fn texts(sent: &[&Value]) -> Vec<String> {
    sent.iter().copied().map(text_of).collect()
}

fn outcome_of(step: &str, call: &str, events: &[Event]) -> Option<ToolOutcome> {
    events.iter().find_map(|event| match event {
        Event::ToolResult { step_id, id, outcome, .. } if step_id == step && id == call => {
            Some(*outcome)
        }
        _ => None,
    })
}
