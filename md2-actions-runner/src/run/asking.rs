//! Puts a flow's questions, and sees to it that an answer is to what the person was shown.

use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::{Code, Diagnostic};
use md2_actions_plan::Job;

use super::effects::Done;
use super::{Driver, EventSender, JobContext};
use crate::journal::JournalEntry;
use crate::watched::race;
use crate::{Answer, ErrorKind, Event, Question, StepError};

impl Driver {
    pub(super) async fn ask(&mut self, job: Job, events: &EventSender) {
        let (job_context, faults) = self.assign(job).await;
        if let Some(why) = faults.value {
            let report = job_context.report(Some(StepError::new(ErrorKind::Start, why)));
            return self.end_at_once(&job_context, report, events).await;
        }
        if job_context.eval().computed_names().is_empty() {
            let checked = job_context.eval().check_expressions();
            return match checked {
                Ok(()) => self.first_put(job_context, events).await,
                Err(error) => {
                    self.end_at_once(&job_context, job_context.report(Some(error)), events).await
                }
            };
        }
        self.attempts.push(Box::pin(async move {
            let computed = job_context.compute_placeholders().map(Done::Computed);
            let done = race(computed, job_context.halt.wait(|halt| halt.map(Done::Halted))).await;
            (Arc::new(job_context), done)
        }));
    }

    /// Puts a question, or takes the answer that the run was taken up with.
    pub(super) async fn first_put(&mut self, job_context: JobContext, events: &EventSender) {
        let given = self
            .questions
            .given
            .take_if(|(question, _)| *question == job_context.job.id.to_string());
        let answer = given.map(|(_, answer)| answer).or_else(|| job_context.eval().given_answer());
        self.put_question(job_context, answer, events).await;
    }

    /// Takes the answer to a question that has been open in this process, maybe for hours.
    pub(super) async fn replied(
        &mut self,
        mut job_context: JobContext,
        answer: Answer,
        events: &EventSender,
    ) {
        if let Some(change) = self.branch_change() {
            let warning =
                Diagnostic::warning(Code::Conflict, format!("an answer was not used: {change}"));
            self.run.warn(warning.with_help("switch back, and answer again"));
            self.run.control.postpone_questions();
            return self.questions.open(job_context);
        }
        self.refresh_location().await;
        job_context.location = self.location.clone();
        self.put_question(job_context, Some(answer), events).await;
    }

    async fn put_question(
        &mut self,
        mut job_context: JobContext,
        mut answer: Option<Answer>,
        events: &EventSender,
    ) {
        if let Some(halt) = job_context.halt.read(|halt| *halt) {
            return self.end_at_once(&job_context, job_context.halted(halt), events).await;
        }
        let mut text = job_context.eval().step_text().unwrap_or_default();
        self.run.secrets().hide(&mut text);
        let options = job_context.eval().options();
        if self
            .questions
            .asked
            .get(&job_context.job.id)
            .is_some_and(|shown| shown.text != text || shown.options != options)
        {
            if answer.take().is_some() {
                let name = job_context.subject().name;
                let message =
                    format!("an answer was not used: the question of `{name}` has changed");
                self.run.warn(Diagnostic::warning(Code::Conflict, message));
            }
            self.renew(&mut job_context).await;
        }
        if let Some(answer) = answer {
            return self.end_at_once(&job_context, job_context.answered(answer), events).await;
        }
        let id = job_context.job.id;
        if self
            .questions
            .asked
            .insert(id, Question::of_step(id.to_string(), text.clone(), options.clone()))
            .is_none()
        {
            self.record(JournalEntry::Asked { id, text: text.clone(), options: options.clone() })
                .await;
        }
        let event = Event::question_asked(job_context.attempt(), text, options);
        self.questions.open(job_context);
        events.announce(event).await;
    }

    /// Gives a question a new id, so that no answer to the old one counts for it.
    async fn renew(&mut self, job_context: &mut JobContext) {
        let old = job_context.job.id;
        self.run.spans.end(job_context);
        self.record(JournalEntry::Forgotten(vec![old])).await;
        job_context.job.id = self.machine.renew(old);
        self.halts.remove(&old);
        self.halts.insert(job_context.job.id, job_context.halt.clone());
        self.run.spans.begin(job_context);
        self.record(job_context.start_entry()).await;
    }
}
