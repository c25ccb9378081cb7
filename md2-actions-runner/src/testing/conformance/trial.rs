//! One run of the executor under test.

use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
use futures::{FutureExt, StreamExt};
use md2_actions_core::{Catalog, Code, Refusal};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::cue::{PONG, TOOL};
use super::{Conformance, Cue, Verdict};
use crate::{
    Call, Control, Event, Events, Executor, Folders, Output, Report, Request, Runner, Step,
    StepError, Support, Tools, Unsupported,
};

const ACTION: &str = "conformance";

pub(super) struct Trial {
    runner: Runner,
    catalog: Catalog,
    witness: Arc<Witness>,
    pub(super) request: Request,
    /// The answer to each request for approval.
    pub(super) approves: bool,
}

/// A trial under way. Awaiting it drives the run.
pub(super) struct Ongoing {
    stream: Events,
    pub(super) control: Control,
    /// The events so far, without `RunEnded`.
    pub(super) events: Vec<Event>,
    approves: bool,
}

/// Wraps the executor to record what the runner hides: whether it returned, and with what.
struct Witness {
    executor: Arc<dyn Executor>,
    returned: Mutex<Option<Result<(), StepError>>>,
    needs_ability: AtomicBool,
    tool_was_called: Arc<AtomicBool>,
}

impl Trial {
    /// An action that sends `cue`, and has the further keys of `definition`.
    pub(super) fn new(suite: &Conformance, cue: Cue, definition: Value) -> Self {
        Self::sending(suite, suite.text(cue), definition)
    }

    pub(super) fn sending(suite: &Conformance, text: &str, mut definition: Value) -> Self {
        let (kind, body) =
            if suite.for_commands { ("command", "command") } else { ("agent", "prompt") };
        for key in ["id", "label", "description"] {
            definition[key] = ACTION.into();
        }
        (definition["type"], definition[body]) = (kind.into(), text.into());
        let witness = Arc::new(Witness {
            executor: suite.executor.clone(),
            returned: Mutex::default(),
            needs_ability: AtomicBool::default(),
            tool_was_called: Arc::default(),
        });
        let was_called = witness.tool_was_called.clone();
        let tools = Tools::new().function(TOOL, "Answers a ping.", move |_: Value| {
            was_called.store(true, Ordering::Relaxed);
            async { Ok(PONG) }
        });
        let runner = Runner::builder()
            .executor(witness.clone())
            .tools(tools)
            .workspace(Folders::new(&suite.folder))
            .clock(suite.clock.clone());
        let files = [("conformance.json", definition.to_string())];
        Self {
            runner: runner.build(),
            catalog: Catalog::from_texts(suite.host.clone(), files),
            witness,
            request: Request::new(ACTION).interactive(true),
            approves: true,
        }
    }

    pub(super) fn plain(suite: &Conformance, cue: Cue) -> Self {
        Self::new(suite, cue, json!({}))
    }

    /// Asks the executor's `check`. The work starts once the run is polled.
    pub(super) async fn start(&self) -> Result<Ongoing, Verdict> {
        let start = AssertUnwindSafe(self.runner.start(&self.catalog, self.request.clone()));
        let started = start.catch_unwind().await;
        let started = started.map_err(|_| Verdict::Broken("`check` panicked".into()))?;
        let run = started.map_err(|refusal| self.verdict_on(&refusal))?;
        let (control, approves) = (run.control(), self.approves);
        Ok(Ongoing { stream: run.events(), control, events: Vec::new(), approves })
    }

    fn verdict_on(&self, refusal: &Refusal) -> Verdict {
        if refusal.has(Code::Unsupported) && self.witness.needs_ability.load(Ordering::Relaxed) {
            return Verdict::NotApplicable("the executor does not opt in to it".into());
        }
        Verdict::Broken(format!("the run was refused: {refusal}"))
    }

    /// What `execute` returned, unless it panicked or was dropped.
    pub(super) fn returned(&self) -> Option<Result<(), StepError>> {
        self.witness.returned.lock().clone()
    }

    pub(super) fn tool_was_called(&self) -> bool {
        self.witness.tool_was_called.load(Ordering::Relaxed)
    }
}

impl Ongoing {
    /// Drives the run to its next event. Returns the report, if that was the end.
    pub(super) fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Option<Report>> {
        let Some(event) = ready!(self.stream.poll_next_unpin(cx)) else { return Poll::Pending };
        match event {
            Event::RunEnded { report, .. } => return Poll::Ready(Some(*report)),
            Event::ApprovalAsked { id, .. } => drop(self.control.answer(id, self.approves)),
            _ => {}
        }
        self.events.push(event);
        Poll::Ready(None)
    }

    pub(super) fn has_asked(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::ApprovalAsked { .. }))
    }
}

impl Future for Ongoing {
    type Output = Report;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Report> {
        loop {
            if let Some(report) = ready!(self.poll_event(cx)) {
                return Poll::Ready(report);
            }
        }
    }
}

#[async_trait]
impl Executor for Witness {
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        self.needs_ability.store(!call.needs().is_empty(), Ordering::Relaxed);
        self.executor.check(call).await
    }

    async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
        let result = self.executor.execute(call, step).await;
        *self.returned.lock() = Some(result.as_ref().map(drop).map_err(Clone::clone));
        result
    }
}
