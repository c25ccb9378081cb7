//! An executor's link to the run.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use md2_actions_core::Limits;
use serde_json::Value;

use crate::media::ToolReply;
use crate::{Answer, ApprovalRequest, OfferedTool, Progress, ToolError};

/// An executor's link to the run, for one attempt: progress, cancellation, tools, approvals, turns.
///
/// Clones are cheap, and can go to other tasks. Once the attempt has ended they report nothing,
/// and deny everything. The default is a step outside any run, for an executor's own tests.
#[derive(Clone)]
pub struct Step {
    link: Arc<dyn StepLink>,
    observe: Arc<dyn Fn(&Progress) + Send + Sync>,
}

/// What an executor does after an answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Next {
    /// Send this to the same conversation, and end that turn too.
    Message(String),
    /// End the session, and return the last answer.
    Finish,
}

/// What stands behind a [`Step`]: the runner, or a test's stand-in for it.
///
/// The defaults are those of a step that has one turn, no tools and nobody to ask, and is never
/// cancelled.
#[async_trait]
pub trait StepLink: Send + Sync {
    /// Takes what [`Step::report`] is given.
    async fn report(&self, _progress: Progress) {}

    /// Takes what [`Step::warn`] is given.
    fn warn(&self, _message: &str) {}

    /// Answers [`Step::end_turn`].
    async fn end_turn(&self, _answer: &str) -> Next {
        Next::Finish
    }

    /// Answers [`Step::request_approval`].
    async fn request_approval(&self, _request: ApprovalRequest) -> Answer {
        Answer::nobody()
    }

    /// Answers [`Step::tools`].
    fn tools(&self) -> &[OfferedTool] {
        &[]
    }

    /// Answers [`Step::call_tool`]. The call and its result are to be reported to `step`.
    async fn call_tool(
        &self,
        _step: &Step,
        name: &str,
        _input: Value,
    ) -> Result<ToolReply, ToolError> {
        Err(ToolError::new(format!("the tool `{name}` is not allowed for this action")))
    }

    /// Answers [`Step::pause_timeouts`].
    fn pause_timeouts(&self) -> Box<dyn Send + Sync> {
        Box::new(())
    }

    /// Answers [`Step::secrets`].
    fn secrets(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    /// Answers [`Step::usd_left`].
    fn usd_left(&self) -> Option<f64> {
        None
    }

    /// Answers [`Step::limits`].
    fn limits(&self) -> Limits {
        Limits::default()
    }

    /// Answers [`Step::cancelled`].
    async fn cancelled(&self) {
        std::future::pending().await
    }
}

impl Step {
    /// A step that does all through `link`.
    pub fn new(link: Arc<dyn StepLink>) -> Self {
        Self { link, observe: Arc::new(|_| {}) }
    }

    /// A clone of this step to pass to an inner executor. `observe` sees all that is reported to it.
    ///
    /// That includes the calls made through [`call_tool`](Self::call_tool). It sees them before
    /// secrets are hidden.
    #[must_use]
    pub fn observed(&self, observe: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        let outer = self.observe.clone();
        let both = move |progress: &Progress| {
            observe(progress);
            outer(progress);
        };
        Self { link: self.link.clone(), observe: Arc::new(both) }
    }

    /// Reports progress. It waits while the host is behind with reading events.
    pub async fn report(&self, progress: Progress) {
        (self.observe)(&progress);
        self.link.report(progress).await;
    }

    /// Adds a warning to the run's report, about something that the executor could not do as asked.
    pub fn warn(&self, message: &str) {
        self.link.warn(message);
    }

    /// Hands over the agent's answer, and learns what comes next.
    ///
    /// In a live session this waits for the host. If the answer is not of the declared type, it
    /// asks once for a repair. If the step stops meanwhile, it says to finish.
    pub async fn end_turn(&self, answer: &str) -> Next {
        self.link.end_turn(answer).await
    }

    /// Asks the host whether the agent may use one of its own tools. If the run is not interactive,
    /// the answer is no. It may have a remark, which should be passed on to the agent.
    ///
    /// Dropping the future withdraws the request.
    pub async fn request_approval(&self, request: ApprovalRequest) -> Answer {
        self.link.request_approval(request).await
    }

    /// The tools that the action's limit allows.
    pub fn tools(&self) -> &[OfferedTool] {
        self.link.tools()
    }

    /// Calls one of [`tools`](Self::tools) by its offered name, and reports the call and its result.
    ///
    /// The reply is for a model, so secrets are hidden in it. Its images are not reported.
    ///
    /// # Errors
    /// If the tool is not allowed, the input does not fit its schema, the tool fails, or the step
    /// stops meanwhile. An agent should be told, and go on.
    pub async fn call_tool(&self, name: &str, input: Value) -> Result<ToolReply, ToolError> {
        self.link.call_tool(self, name, input).await
    }

    /// Pauses the step's timeouts until the returned guard is dropped, for example when a program
    /// has exited and only its output is awaited.
    pub fn pause_timeouts(&self) -> Box<dyn Send + Sync> {
        self.link.pause_timeouts()
    }

    /// The name and value of each secret that this step names or inherits, for a program that
    /// inherits no environment.
    pub fn secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        self.link.secrets().into_iter()
    }

    /// The dollars that are left of the tightest budget around this step, if one limits cost.
    ///
    /// It is for an agent that reports its cost only at the end, and can stop by itself.
    pub fn usd_left(&self) -> Option<f64> {
        self.link.usd_left()
    }

    /// The host's limits.
    pub fn limits(&self) -> Limits {
        self.link.limits()
    }

    /// Whether the work should stop: the run was cancelled, the attempt timed out, or it is over.
    pub fn is_cancelled(&self) -> bool {
        self.link.cancelled().now_or_never().is_some()
    }

    /// Waits until the work should stop.
    pub async fn cancelled(&self) {
        self.link.cancelled().await;
    }
}

#[async_trait]
impl crate::tools::CallingStep for Step {
    async fn report(&self, progress: Progress) {
        Step::report(self, progress).await;
    }

    async fn cancelled(&self) {
        Step::cancelled(self).await;
    }
}

impl Default for Step {
    fn default() -> Self {
        struct NoRun;
        impl StepLink for NoRun {}
        Self::new(Arc::new(NoRun))
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").finish_non_exhaustive()
    }
}
