//! Who is asked before something is done: the host's policies, and the person.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use md2_actions_core::text::without_middle;
use md2_actions_core::{Code, Diagnostic};

use super::LiveStep;
use crate::control::Decision;
use crate::journal::{Approval, ApprovalOutcome, JournalEntry};
use crate::policy::{Denial, Intent, Operation};
use crate::watched::race;
use crate::{Answer, ApprovalRequest, Event, Preview, Question, Step, StepError, StepLink};

/// How much of a call's input its entry in the journal keeps, and how much a warning shows.
const RECORDED_BYTES: usize = 16 << 10;
const SHOWN_BYTES: usize = 200;

/// The id of an approval or a turn. It is random, so that no answer to an earlier one can fit it.
pub(super) fn new_question_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// What a policy asks through. It goes straight to the person, past the policies.
struct Person(Arc<LiveStep>);

#[async_trait]
impl StepLink for Person {
    async fn request_approval(&self, request: ApprovalRequest) -> Answer {
        self.0.ask_person(request).await
    }
}

impl LiveStep {
    pub(super) async fn approve(&self, mut request: ApprovalRequest) -> Answer {
        request.can_last &= self.run().services.policies.is_empty();
        request.must_last &= request.can_last;
        let operation =
            || Operation::AgentTool { tool: request.tool.clone(), input: request.input.clone() };
        let Err(denial) = self.consult(operation).await else {
            return self.ask_person(request).await;
        };
        let answer = Answer::new(false).with_text(self.hidden(&denial.message));
        if self.denial().is_some() {
            self.pending(&self.without_secrets(request)).settle(&answer);
        }
        answer
    }

    fn without_secrets(&self, mut request: ApprovalRequest) -> ApprovalRequest {
        let secrets = self.run().secrets();
        secrets.hide_in(&mut request.input);
        for text in request.reason.iter_mut().chain([&mut request.tool]) {
            secrets.hide(text);
        }
        request
    }

    async fn ask_person(&self, request: ApprovalRequest) -> Answer {
        if self.is_cancelled() {
            return Answer::new(false);
        }
        let request = self.without_secrets(request);
        let mut pending = self.pending(&request);
        if !self.run().prepared.plan.request.interactive {
            pending.settle(&Answer::nobody());
            return Answer::nobody();
        }
        let offers_always = request.can_last;
        let asked =
            self.run().control.ask(Question::of_approval(new_question_id(), request.clone()));
        let id = asked.number;
        pending.shown_as = Some(id);
        let decision = self.for_person(async {
            self.emit(Event::approval_asked(self.id(), id, request)).await;
            race(self.cancelled().map(|()| None), asked.decision().map(Some)).await
        });
        let Some(Decision { mut answer, is_from_elsewhere }) = decision.await else {
            return Answer::new(false);
        };
        if is_from_elsewhere {
            self.events.send_now(Event::approval_withdrawn(self.id(), id));
        }
        answer.always &= answer.approved && offers_always;
        self.run().secrets().hide(&mut answer.text);
        pending.settle(&answer);
        answer
    }

    fn pending(&self, request: &ApprovalRequest) -> Pending<'_> {
        let tool = request.tool.clone();
        let mut preview = request.preview();
        for text in [&mut preview.text, &mut preview.details] {
            *text = without_middle(text, RECORDED_BYTES);
        }
        let outcome = ApprovalOutcome::Withdrawn;
        Pending { step: self, tool, preview, shown_as: None, outcome, remark: String::new() }
    }

    /// Asks each policy in turn. A denial stops the step.
    pub(crate) async fn consult(
        &self,
        operation: impl FnOnce() -> Operation,
    ) -> Result<(), StepError> {
        let (run, job_context) = (self.run(), &self.job_context);
        if run.services.policies.is_empty() {
            return Ok(());
        }
        let person = Step::new(Arc::new(Person(self.shared())));
        let mut intent =
            Intent::new(operation(), job_context.attempt(), job_context.action().clone(), person);
        intent.started_action = run.prepared.plan.program.root().action.clone();
        intent.context = job_context.location.context.clone();
        intent.usage = run.usage_tracker.total();
        for policy in &run.services.policies {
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
        self.denial.update(|first| *first = first.take().or(Some(denial.clone())));
        self.stop();
        denial
    }

    pub(crate) fn denial(&self) -> Option<StepError> {
        self.denial.read(Clone::clone)
    }

    pub(crate) async fn denied(&self) -> StepError {
        self.denial.wait(|denial| denial.clone()).await
    }
}

/// A request for approval. Dropping it records what came of it.
struct Pending<'a> {
    step: &'a LiveStep,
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
            _ if answer.is_missing() => ApprovalOutcome::Unanswered,
            Answer { approved: false, .. } => ApprovalOutcome::Denied,
            Answer { always: true, .. } => ApprovalOutcome::AlwaysAllowed,
            Answer { .. } => ApprovalOutcome::Allowed,
        };
    }

    fn warning(&self) -> Diagnostic {
        let line = self.preview.text.lines().next().unwrap_or_default();
        let call = &line[..line.floor_char_boundary(SHOWN_BYTES)];
        let name = self.step.job_context.subject().name;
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
                step.events.send_now(Event::approval_withdrawn(step.id(), id));
            }
            _ => {}
        }
        run.post(JournalEntry::Approval(Approval {
            step_id: step.id(),
            tool: std::mem::take(&mut self.tool),
            preview: std::mem::take(&mut self.preview),
            outcome: self.outcome,
            text: std::mem::take(&mut self.remark),
            at: run.services.clock.now().into(),
        }));
    }
}
