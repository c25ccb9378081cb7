//! Who is asked before something is done: the host's policies, and the person.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use md2_actions_core::{Code, Diagnostic};
use serde_json::Value;

use super::{Capture, Step};
use crate::control::Decision;
use crate::flow::{Answer, Question, QuestionKind};
use crate::journal::{Approval, ApprovalOutcome, JournalEntry};
use crate::policy::{ApprovalRequest, Denial, Intent, Operation, Preview};
use crate::watched::race;
use crate::{Event, StepError};

/// How much of a call's input its entry in the journal keeps, and how much a warning shows.
const RECORDED_BYTES: usize = 16 << 10;
const SHOWN_BYTES: usize = 200;

impl Step {
    /// Asks the host whether the agent may use one of its own tools. If the run is not interactive,
    /// the answer is no. It may have a remark, which should be passed on to the agent.
    ///
    /// Dropping the future withdraws the request.
    pub async fn request_approval(&self, request: ApprovalRequest) -> Answer {
        let ApprovalRequest { tool, input, reason, can_last } = request;
        let offers_always = can_last && self.run().runner.0.policies.is_empty();
        match self
            .consult(|| Operation::AgentTool { tool: tool.clone(), input: input.clone() })
            .await
        {
            Ok(()) => self.ask_person(tool, input, reason, offers_always).await,
            Err(denial) => {
                let answer = Answer::new(false).with_text(self.hidden(&denial.message));
                if self.denial().is_some() {
                    self.pending(&tool, &input).settle(&answer);
                }
                answer
            }
        }
    }

    pub(crate) async fn ask_person(
        &self,
        tool: String,
        mut input: Value,
        reason: Option<String>,
        offers_always: bool,
    ) -> Answer {
        if self.is_cancelled() {
            return Answer::new(false);
        }
        let mut pending = self.pending(&tool, &input);
        if !self.run().prepared.plan.request.interactive {
            pending.settle(&Answer::nobody());
            return Answer::nobody();
        }
        self.run().secrets().hide_in(&mut input);
        let (tool, reason) = (self.hidden(&tool), reason.map(|reason| self.hidden(&reason)));
        let preview = Preview::of(&tool, &input);
        let text = preview.question(&tool, reason.as_deref());
        let asked = self.run().control.ask(Question::of_agent(QuestionKind::Approval, text));
        let (step_id, id) = (self.id(), asked.number);
        pending.shown_as = Some(id);
        let decision = self.for_person(async {
            self.emit(Event::ApprovalAsked {
                step_id,
                id,
                tool,
                input,
                reason,
                preview,
                offers_always,
            })
            .await;
            race(self.cancelled().map(|()| None), asked.decision().map(Some)).await
        });
        let Some(Decision { mut answer, is_from_elsewhere }) = decision.await else {
            return Answer::new(false);
        };
        if is_from_elsewhere {
            self.0.events.send_now(Event::ApprovalWithdrawn { step_id: self.id(), id });
        }
        answer.always &= answer.approved && offers_always;
        self.run().secrets().hide(&mut answer.text);
        pending.settle(&answer);
        answer
    }

    fn pending(&self, tool: &str, input: &Value) -> Pending<'_> {
        let (tool, mut input) = (self.hidden(tool), input.clone());
        self.run().secrets().hide_in(&mut input);
        let mut preview = Preview::of(&tool, &input);
        for text in [&mut preview.text, &mut preview.details] {
            *text = Capture::new(RECORDED_BYTES, Default::default()).cap(std::mem::take(text)).0;
        }
        let outcome = ApprovalOutcome::Withdrawn;
        Pending { step: self, tool, preview, shown_as: None, outcome, remark: String::new() }
    }

    /// Asks each policy in turn. A denial stops the step.
    pub(crate) async fn consult(
        &self,
        operation: impl FnOnce() -> Operation,
    ) -> Result<(), StepError> {
        let (run, job_context) = (self.run(), &self.0.job_context);
        if run.runner.0.policies.is_empty() {
            return Ok(());
        }
        let mut intent = Intent {
            operation: operation(),
            attempt: job_context.attempt(),
            action: job_context.action().clone(),
            started_action: run.prepared.plan.program.root().action.clone(),
            context: job_context.location.context.clone(),
            usage: run.usage_tracker.total(),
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
                Some(Ok(())) => intent.usage = run.usage_tracker.total(),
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

/// A request for approval. Dropping it records what came of it.
struct Pending<'a> {
    step: &'a Step,
    tool: String,
    preview: Preview,
    /// Its id in the events, if a person was asked.
    shown_as: Option<u64>,
    outcome: ApprovalOutcome,
    remark: String,
}

impl Pending<'_> {
    fn settle(mut self, answer: &Answer) {
        self.remark.clone_from(&answer.text);
        self.outcome = match answer {
            Answer { is_missing: true, .. } => ApprovalOutcome::Unanswered,
            Answer { approved: false, .. } => ApprovalOutcome::Denied,
            Answer { always: true, .. } => ApprovalOutcome::AlwaysAllowed,
            Answer { .. } => ApprovalOutcome::Allowed,
        };
    }

    fn warning(&self) -> Diagnostic {
        let line = self.preview.text.lines().next().unwrap_or_default();
        let call = &line[..line.floor_char_boundary(SHOWN_BYTES)];
        let name = self.step.0.job_context.subject().name;
        let message = format!("nobody was there to let `{name}` use {}: {call}", self.tool);
        Diagnostic::warning(Code::Unsupported, message).at("approval")
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let (step, run) = (self.step, self.step.run());
        match (self.outcome, self.shown_as) {
            (ApprovalOutcome::Unanswered, _) => run.warn(self.warning()),
            (ApprovalOutcome::Withdrawn, Some(id)) if !step.is_cancelled() => {
                step.0.events.send_now(Event::ApprovalWithdrawn { step_id: step.id(), id });
            }
            _ => {}
        }
        run.post(JournalEntry::Approval(Approval {
            step_id: step.id(),
            tool: std::mem::take(&mut self.tool),
            preview: std::mem::take(&mut self.preview),
            outcome: self.outcome,
            text: std::mem::take(&mut self.remark),
            at: run.runner.0.clock.now().into(),
        }));
    }
}
