//! How the driver carries out each of the machine's effects.

use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::{Code, Diagnostic, Kind};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::attempt::run_attempt;
use super::moving::move_card;
use super::{Assignment, Driver, EventSender};
use crate::budget::missing_figure;
use crate::journal::Note;
use crate::machine::{Decision, Effect, Fact, Halt, Job, Outcome};
use crate::plan::Undecided;
use crate::prepare::lacks_worktree;
use crate::secrets::Secrets;
use crate::watched::race;
use crate::{ErrorKind, Event, JournalEntry, StepError, StepReport, StepStatus};

/// What has come of a job that took a while.
pub(super) enum Done {
    Attempt(Box<StepReport>),
    Decision(Result<Decision, Undecided>),
    /// A decision was stopped.
    Halted(Halt),
}

impl Driver {
    /// Returns the run's outcome, if this was its end.
    pub(super) async fn carry_out(
        &mut self,
        effect: Effect,
        events: &EventSender,
    ) -> Option<Outcome> {
        match effect {
            Effect::Start(job) => self.start(job, events).await,
            Effect::Decide(job) => self.decide(job, events).await,
            Effect::Ask(job) => self.ask(job, events).await,
            // A running attempt has seen its halt flag, and ends by itself. Only a question is
            // ended here.
            Effect::Stop(id, halt) => {
                if let Some(assignment) = self.questions.close(&id.to_string()) {
                    self.end_at_once(&assignment, assignment.halted(halt), events).await;
                }
            }
            Effect::SetTimer(id, limit) => self.timers.set(id, limit, self.run.runner.clone()),
            Effect::ClearTimer(id) => self.timers.clear(id),
            Effect::Finish(outcome) => return Some(outcome),
        }
        None
    }

    /// Makes a job's assignment, with its card read again. If the card's worktree is faulty, the
    /// old site is kept, and the reason is returned too.
    async fn assign(&mut self, job: Job) -> (Assignment, Option<String>) {
        let run = self.run.clone();
        let fault = match run.runner.look_again(&self.site, &run.prepared).await {
            Ok(site) => {
                self.site = site;
                None
            }
            Err(fault) => Some(fault),
        };
        let (halt, started_at) =
            (self.halts.entry(job.id).or_default().clone(), run.runner.0.clock.now());
        let stopwatches = self.timers.stopwatches(&job.timers);
        let assignment =
            Assignment { run, site: self.site.clone(), job, halt, started_at, stopwatches };
        #[cfg(feature = "testing")]
        if let Some(script) = self.run.control.script() {
            script.notice(&assignment, &self.machine);
        }
        (assignment, fault)
    }

    async fn start(&mut self, job: Job, events: &EventSender) {
        let (assignment, fault) = self.assign(job).await;
        let is_move = assignment.subject().kind == Kind::Move;
        if let Some(report) = hindrance(&assignment, fault.filter(|_| !is_move)) {
            return self.end_at_once(&assignment, report, events).await;
        }
        let (own_events, assignment) = (events.for_step(assignment.job.id), Arc::new(assignment));
        own_events.announce(assignment.start_event()).await;
        let mut attempt = Box::pin(async move {
            let report = match is_move {
                true => move_card(&assignment, own_events).await,
                false => run_attempt(assignment.clone(), own_events).await,
            };
            (assignment, Done::Attempt(report.into()))
        });
        // A move usually ends at once, unless a policy makes it wait.
        if is_move && let Some((assignment, done)) = (&mut attempt).now_or_never() {
            self.job_done(&assignment, done, events).await;
        } else {
            self.attempts.push(attempt);
        }
    }

    async fn decide(&mut self, job: Job, events: &EventSender) {
        let assignment = Arc::new(self.assign(job).await.0);
        let mut deciding = Box::pin(async move {
            let decided =
                async { Done::Decision(assignment.scene().decide(&assignment.job).await) };
            let done = race(decided, assignment.halt.wait(|halt| halt.map(Done::Halted))).await;
            (assignment, done)
        });
        // A decision usually ends at once. One with a costly condition runs beside the other
        // branches.
        match (&mut deciding).now_or_never() {
            Some((assignment, done)) => self.job_done(&assignment, done, events).await,
            None => self.attempts.push(deciding),
        }
    }

    pub(super) async fn job_done(
        &mut self,
        assignment: &Assignment,
        done: Done,
        events: &EventSender,
    ) {
        match done {
            Done::Attempt(report) => self.attempt_ended(assignment, *report, events).await,
            Done::Decision(decided) => self.decided(assignment, decided, events).await,
            Done::Halted(halt) => {
                self.end_at_once(assignment, assignment.halted(halt), events).await
            }
        }
    }

    async fn decided(
        &mut self,
        assignment: &Assignment,
        decided: Result<Decision, Undecided>,
        events: &EventSender,
    ) {
        let id = assignment.job.id;
        let report = match decided {
            Ok(mut decision) => {
                if hide_in_decision(&self.run.prepared.secrets, &mut decision) {
                    let name = assignment.subject().name;
                    let message = format!(
                        "a value of `{name}` holds a secret, and has `[hidden]` in its place"
                    );
                    self.run.warn(Diagnostic::warning(Code::InvalidValue, message));
                }
                self.halts.remove(&id);
                self.note(Note::Decided { id, decision: decision.clone() }).await;
                return self.tell(Fact::Decided(id, decision)).await;
            }
            Err(Undecided::Skip) => assignment.skipped(),
            Err(Undecided::Fail(error)) => assignment.report(Some(error)),
            Err(Undecided::Final(error)) => {
                StepReport { is_final: true, ..assignment.report(Some(error)) }
            }
        };
        self.end_at_once(assignment, report, events).await;
    }

    async fn ask(&mut self, job: Job, events: &EventSender) {
        let (assignment, _) = self.assign(job).await;
        let id = assignment.job.id;
        let given = self.questions.given.take_if(|(question, _)| *question == id);
        let report = match (assignment.halt.read(|halt| *halt), given) {
            (Some(halt), _) => assignment.halted(halt),
            (None, Some((_, answer))) => assignment.answered(answer),
            (None, None) => {
                let text = self.question_text(&assignment).await;
                let event = Event::QuestionAsked {
                    id: id.to_string(),
                    action: assignment.subject().name.into(),
                    text,
                };
                self.questions.open(assignment);
                return events.announce(event).await;
            }
        };
        self.end_at_once(&assignment, report, events).await;
    }

    /// A question is recorded when it is first put, so that an answer is to the text that was seen.
    async fn question_text(&mut self, assignment: &Assignment) -> String {
        let id = assignment.job.id;
        if let Some(text) = self.questions.asked.get(&id) {
            return text.clone();
        }
        let mut text = assignment.scene().step_text().unwrap_or_default();
        self.run.prepared.secrets.hide(&mut text);
        self.note(Note::Asked { id, text: text.clone() }).await;
        self.questions.asked.insert(id, text.clone());
        text
    }

    /// Reports a step that has no events between its start and its end.
    pub(super) async fn end_at_once(
        &mut self,
        assignment: &Assignment,
        report: StepReport,
        events: &EventSender,
    ) {
        events.for_step(assignment.job.id).announce(assignment.start_event()).await;
        self.end_step(assignment, report, events).await;
    }

    async fn attempt_ended(
        &mut self,
        assignment: &Assignment,
        report: StepReport,
        events: &EventSender,
    ) {
        let accounts = &assignment.job.accounts;
        if !accounts.is_empty() {
            self.record_usage().await;
        }
        if assignment.action().kind() == Kind::Agent
            && report.status == StepStatus::Completed
            && let Some(figure) = missing_figure(accounts, report.usage)
        {
            let agent = report
                .choice
                .agent
                .as_ref()
                .map_or("the agent".into(), |name| format!("the agent `{name}`"));
            let message = format!("{agent} reports no {figure}, so the budget does not limit it");
            self.run.warn(Diagnostic::warning(Code::Unsupported, message).at("budget"));
        }
        self.end_step(assignment, report, events).await;
    }

    /// Warns if a diagram action has completed, and the run has not written its diagram.
    pub(super) fn check_diagram(&self) {
        let (program, workspace) = (&self.run.prepared.plan.program, &self.run.runner.0.workspace);
        let Some(file) = self.site.context.get("diagram-file") else { return };
        let draws = |step: &Arc<StepReport>| {
            program
                .by_id
                .get(&step.action)
                .is_some_and(|&unit| program.units[unit].action.makes_diagram)
        };
        // A workspace that knows no files cannot tell.
        if !self.steps.all().iter().any(draws) || !workspace.exists(&self.site.folder) {
            return;
        }
        let message = match workspace.read(&self.site.folder.join(file)) {
            None => format!("no diagram was written to {file}"),
            Some(text) if serde_json::from_str::<IgnoredAny>(&text).is_ok() => return,
            Some(_) => format!("the diagram in {file} is not valid JSON"),
        };
        self.run.warn(Diagnostic::warning(Code::NotFound, message));
    }

    async fn end_step(
        &mut self,
        assignment: &Assignment,
        report: StepReport,
        events: &EventSender,
    ) {
        let (id, report) = (assignment.job.id, Arc::new(report));
        self.record(JournalEntry::Step(report.clone())).await;
        self.steps.push(report.clone());
        events.for_step(id).announce(Event::StepEnded { step: report.clone() }).await;
        self.tell(Fact::Ended(id, report)).await;
        self.halts.remove(&id);
    }
}

/// If a job may not begin, the report that says why.
fn hindrance(assignment: &Assignment, worktree_fault: Option<String>) -> Option<StepReport> {
    if let Some(halt) = assignment.halt.read(|halt| *halt) {
        return Some(assignment.halted(halt));
    }
    let (action, job) = (assignment.action(), &assignment.job);
    let has_left = action.needs_worktree
        && action.kind() != Kind::Flow
        && lacks_worktree(&assignment.site.context);
    let has_left = has_left.then(|| "it needs a worktree, and its card no longer has one".into());
    if let Some(fault) = worktree_fault.or(has_left) {
        return Some(assignment.report(Some(StepError::new(ErrorKind::Start, fault))));
    }
    let overdraft =
        assignment.run.ledger.overdraft(&job.accounts).filter(|_| action.kind() == Kind::Agent)?;
    // In `onFailure` or `finally` the step is only skipped, so that the rest of the clean-up runs.
    Some(if job.is_in_ending {
        StepReport { error: Some(overdraft.message), ..assignment.skipped() }
    } else {
        StepReport { is_final: true, ..assignment.report(Some(overdraft)) }
    })
}

/// Hides the secrets in a decision, and returns whether there were any. A template may have read
/// one from the card, or contain one literally.
fn hide_in_decision(secrets: &Secrets, decision: &mut Decision) -> bool {
    let (values, texts): (Vec<&mut Value>, Vec<&mut String>) = match decision {
        Decision::Items(items) => (items.iter_mut().collect(), Vec::new()),
        Decision::Setting(setting) => {
            (Vec::new(), setting.env.values_mut().chain(&mut setting.cwd).collect())
        }
        Decision::Use(given) => (given.args.values_mut().collect(), vec![&mut given.text]),
        Decision::Output { value, .. } => (vec![value], Vec::new()),
        Decision::Passed | Decision::Matched(_) => return false,
    };
    let in_values = values.into_iter().fold(false, |found, value| secrets.hide_in(value) | found);
    texts.into_iter().fold(in_values, |found, text| secrets.hide(text) | found)
}
