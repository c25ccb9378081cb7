//! Who is asked before something is done: the host's policies, and the person.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use serde_json::Value;

use super::Step;
use crate::flow::Answer;
use crate::policy::{ApprovalRequest, Deed, Denial, Intent};
use crate::watched::race;
use crate::{Event, StepError};

impl Step {
    /// Asks the host whether the agent may use one of its own tools. If the run is not interactive,
    /// the answer is no.
    ///
    /// Dropping the future withdraws the request.
    pub async fn approve(&self, tool: impl Into<String>, input: Value) -> bool {
        self.request_approval(ApprovalRequest::new(tool, input)).await.approved
    }

    /// Like `approve`, with more to say. The answer may have a remark, which should be passed on to
    /// the agent.
    pub async fn request_approval(&self, request: ApprovalRequest) -> Answer {
        let ApprovalRequest { tool, input, reason, can_last } = request;
        let offers_always = can_last && self.run().runner.0.policies.is_empty();
        match self.consult(|| Deed::AgentTool { tool: tool.clone(), input: input.clone() }).await {
            Ok(()) => self.ask_person(tool, input, reason, offers_always).await,
            Err(denial) => Answer::new(false).with_text(denial.message),
        }
    }

    pub(crate) fn is_attended(&self) -> bool {
        self.run().prepared.plan.request.interactive
    }

    pub(crate) async fn ask_person(
        &self,
        tool: String,
        input: Value,
        reason: Option<String>,
        offers_always: bool,
    ) -> Answer {
        if !self.is_attended() || self.is_cancelled() {
            return Answer::new(false);
        }
        let approval = self.run().control.open_approval();
        let mut asked = Asked { step: self, open: None };
        let answer = self.for_person(async {
            asked.open = Some(approval.id);
            // `emit` builds the preview, after it has hidden the secrets in the input.
            let preview = Default::default();
            self.emit(Event::ApprovalAsked {
                id: approval.id,
                tool,
                input,
                reason,
                preview,
                offers_always,
            })
            .await;
            race(self.cancelled().map(|()| Answer::new(false)), approval.answer()).await
        });
        let answer = answer.await;
        asked.open = None;
        Answer { always: answer.always && answer.approved && offers_always, ..answer }
    }

    /// Asks each policy in turn. A denial stops the step.
    pub(crate) async fn consult(&self, deed: impl FnOnce() -> Deed) -> Result<(), StepError> {
        let (run, assignment) = (self.run(), &self.0.assignment);
        if run.runner.0.policies.is_empty() {
            return Ok(());
        }
        let mut intent = Intent {
            deed: deed(),
            attempt: assignment.attempt(),
            action: assignment.action().clone(),
            started_action: run.prepared.plan.program.root().action.clone(),
            context: assignment.site.context.clone(),
            usage: run.ledger.total(),
            step: self.clone(),
        };
        for policy in &run.runner.0.policies {
            let decided = AssertUnwindSafe(async { policy.decide(&intent).await }).catch_unwind();
            let decided = decided
                .map(|decision| decision.unwrap_or_else(|_| Err(Denial::new("a policy panicked"))));
            match self.for_person(race(self.cancelled().map(|()| None), decided.map(Some))).await {
                None => return Err(StepError::cancelled()),
                Some(Err(denial)) => return Err(self.deny(denial.into())),
                // Other branches may have added usage while the policy was deciding.
                Some(Ok(())) => intent.usage = run.ledger.total(),
            }
        }
        Ok(())
    }

    fn deny(&self, denial: StepError) -> StepError {
        self.0.denial.update(|first| *first = first.take().or(Some(denial.clone())));
        self.stop();
        denial
    }

    pub(crate) fn denial(&self) -> Option<StepError> {
        self.0.denial.read(Clone::clone)
    }

    pub(crate) async fn denied(&self) -> StepError {
        self.0.denial.wait(|denial| denial.clone()).await
    }
}

/// Tells the host if a request for approval is dropped before its answer.
struct Asked<'a> {
    step: &'a Step,
    open: Option<u64>,
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.open.filter(|_| !self.step.is_cancelled()) {
            self.step.0.events.send_now(Event::ApprovalWithdrawn { id });
        }
    }
}
