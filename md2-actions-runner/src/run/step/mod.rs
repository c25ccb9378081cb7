//! What stands behind an executor's [`Step`].

mod approvals;
mod capture;
mod gate;
mod reporting;
mod turns;

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use md2_actions_core::{Body, Code, Diagnostic, Limits};
use parking_lot::Mutex;
use serde_json::Value;

pub(super) use capture::Capture;

use super::{EventSender, JobContext, Shared, Stopwatch, TimeoutGuard};
use crate::media::ToolReply;
use crate::watched::Watched;
use crate::{
    Answer, ApprovalRequest, Conversation, Next, OfferedTool, Progress, QuestionKind, Step,
    StepError, StepLink, ToolError, Usage,
};

/// The state of one attempt, which its executor reaches through a [`Step`].
pub(super) struct LiveStep {
    this: Weak<Self>,
    job_context: Arc<JobContext>,
    limits: Limits,
    events: EventSender,
    stopped: Watched<bool>,
    /// Set once a policy has denied something.
    denial: Watched<Option<StepError>>,
    /// The stopwatch for the action's own timeout.
    stopwatch: Arc<Stopwatch>,
    /// Its `idleTimeout`, and the time since its last progress.
    silence: Option<(Duration, Arc<Stopwatch>)>,
    timeout_guard: Arc<TimeoutGuard>,
    record: Mutex<Record>,
}

/// What a step has reported so far.
#[derive(Default)]
pub(crate) struct Record {
    pub(crate) capture: Capture,
    pub(crate) usage: Option<Usage>,
    pub(crate) conversation: Option<Conversation>,
    pub(crate) is_live: bool,
    /// Whether the executor has been told to finish.
    pub(crate) was_finished: bool,
    /// Set if the step's usage has exceeded a budget.
    pub(crate) exceeded: Option<StepError>,
    /// The files that the executor says it has changed.
    pub(crate) changed_files: Option<Vec<String>>,
    /// Whether the agent was given `[hidden]` in place of a secret.
    pub(crate) has_masked_input: bool,
    held: reporting::Held,
    was_repaired: bool,
    /// The number of the last change that the host had reported when the conversation began.
    first_change: u64,
    tool_calls: u64,
}

impl LiveStep {
    pub(super) fn open(job_context: Arc<JobContext>, events: EventSender) -> Arc<Self> {
        let limits = job_context.run.prepared.plan.catalog.host().limits();
        let services = job_context.run.services.clone();
        let stopwatch = Stopwatch::start(Duration::ZERO, services.clock.now());
        let silence = job_context
            .action()
            .idle_timeout
            .map(|limit| (limit, Stopwatch::start(Duration::ZERO, services.clock.now())));
        let own = silence.iter().map(|(_, silence)| silence).chain([&stopwatch]);
        let all = job_context.stopwatches.iter().chain(own).cloned().collect();
        let capture = Capture::new(limits.output_bytes, job_context.run.secrets().clone());
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            job_context,
            limits,
            events,
            stopped: Watched::default(),
            denial: Watched::new(None),
            stopwatch,
            silence,
            timeout_guard: TimeoutGuard::working(services, all).into(),
            record: Mutex::new(Record { capture, ..Record::default() }),
        })
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("it is only ever reached through its `Arc`")
    }

    /// The executor's handle.
    pub(super) fn handle(&self) -> Step {
        Step::new(self.shared())
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.stopped.read(|&stopped| stopped)
    }

    pub(crate) fn stopwatch(&self) -> &Stopwatch {
        &self.stopwatch
    }

    fn break_silence(&self) {
        if let Some((_, silence)) = &self.silence {
            silence.reset(self.run().services.clock.now());
        }
    }

    /// Waits until the step has gone without progress for its `idleTimeout`, and returns that.
    pub(super) async fn fell_silent(&self) -> Duration {
        let Some((limit, silence)) = &self.silence else { return std::future::pending().await };
        loop {
            self.break_silence();
            silence.expired(*limit, &*self.run().services.clock).await;
            // A live session is silent while it is a person's turn.
            let is_live =
                matches!(&self.job_context.action().body, Body::Agent(agent) if agent.streaming);
            if !is_live
                || self.run().control.questions().iter().all(|it| it.kind != QuestionKind::Turn)
            {
                return *limit;
            }
        }
    }

    /// Awaits something that a person decides, for which no timeout counts the time.
    pub(crate) async fn for_person<T>(&self, decision: impl Future<Output = T>) -> T {
        let _pause = self.pause_timeouts();
        decision.await
    }

    /// The attempt's id, for its events.
    pub(crate) fn id(&self) -> String {
        self.job_context.job.id.to_string()
    }

    pub(crate) fn run(&self) -> &Shared {
        &self.job_context.run
    }

    pub(crate) fn stop(&self) {
        self.stopped.update(|stopped| *stopped = true);
    }

    pub(crate) fn close(&self) -> Record {
        self.stop();
        self.timeout_guard.leave();
        let record = std::mem::take(&mut *self.record.lock());
        if record.is_live {
            self.run().control.discard_inputs();
        }
        record
    }
}

#[async_trait]
impl StepLink for LiveStep {
    async fn report(&self, progress: Progress) {
        self.break_silence();
        self.take_progress(progress).await;
    }

    fn warn(&self, message: &str) {
        self.run().warn(Diagnostic::warning(Code::Unsupported, message));
    }

    async fn end_turn(&self, answer: &str) -> Next {
        self.next_turn(answer).await
    }

    async fn request_approval(&self, request: ApprovalRequest) -> Answer {
        self.approve(request).await
    }

    fn tools(&self) -> &[OfferedTool] {
        self.job_context.tools()
    }

    async fn call_tool(
        &self,
        step: &Step,
        name: &str,
        input: Value,
    ) -> Result<ToolReply, ToolError> {
        self.call_for_agent(step, name, input).await
    }

    fn pause_timeouts(&self) -> Box<dyn Send + Sync> {
        Box::new(self.timeout_guard.clone().wait())
    }

    fn secrets(&self) -> Vec<(&str, &str)> {
        let declared = self.run().prepared.secrets.declared.iter();
        let own = declared.filter(|(name, _)| self.job_context.job.secrets.contains(name));
        own.map(|(name, value)| (name.as_str(), value.as_str())).collect()
    }

    fn usd_left(&self) -> Option<f64> {
        self.run().usage_tracker.usd_left(&self.job_context.job.budgets)
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    async fn cancelled(&self) {
        self.stopped.wait(|stopped| stopped.then_some(())).await;
    }
}
