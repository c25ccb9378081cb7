//! Starts, answers and cancels runs, and reads their status.

use std::time::Duration;

use md2_actions::flow::{Answer, choose_question};
use md2_actions::journal::{JournalEntry, RunRecord};
use md2_actions::{Code, Context, Diagnostic, Project, Refusal, Report, Request, Status};
use md2_actions_runner::queue_name;

use crate::definitions::{digest, refuse_live_sessions};
use crate::journal::{self, Contents};
use crate::messages::{ANSWER, CANCEL, FORCE, LegEnd, Order, Reply};
use crate::server::{Attributes, Called, Purpose, Server, decode};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How often a follower reads the journal.
const POLL: Duration = Duration::from_millis(500);

/// A connection to Temporal. Clones share it.
#[derive(Debug, Clone)]
pub struct Client {
    pub(crate) server: Server,
}

impl Client {
    /// Connects as Temporal's own tools do, by the `TEMPORAL_*` variables and `temporal.toml`.
    ///
    /// An `address`, as `HOST:PORT`, overrides the one in those settings. All workers on a `queue`
    /// serve one project.
    ///
    /// # Errors
    /// If those settings are not valid, or the server cannot be reached.
    pub async fn connect(address: Option<&str>, queue: &str) -> Result<Self, Refusal> {
        Ok(Self { server: Server::connect(address, queue).await? })
    }

    /// Hands a run to the workers that have this project's definitions, and returns its id.
    ///
    /// # Errors
    /// If the request is not valid, or its action has a live session. A refusal by the worker, such
    /// as for a missing secret, comes from [`wait`](Self::wait).
    pub async fn start(
        &self,
        project: &Project,
        request: impl Into<Request>,
    ) -> Result<String, Refusal> {
        let (catalog, mut request) = (project.catalog(), request.into().interactive(false));
        request.action = catalog.find(&request.action)?.id.clone();
        request.context = project.complete(request.context)?;
        refuse_live_sessions(&catalog, &request.action)?;
        if let Err(refusal) = project.runner().dry_run(&catalog, request.clone()).await
            && !refusal.diagnostics.iter().all(is_about_this_machine)
        {
            return Err(refusal);
        }

        let card = queue_name(&catalog, &request.context);
        leave_card_to_worker(project, &mut request.context);
        let order = Order { definitions: digest(&catalog, &request.action)?, request, card };
        loop {
            let run_id = project.runner().new_id();
            if self.server.start(Purpose::Run, &run_id, &order).await.map_err(refused)? {
                return Ok(run_id);
            }
        }
    }

    /// Waits until a run ends or first stops to wait for an answer, and returns its report at that
    /// point.
    ///
    /// # Errors
    /// If there is no such run, or its worker has refused it.
    pub async fn wait(&self, run_id: &str) -> Result<Report, Refusal> {
        self.await_leg(run_id, |_| true).await
    }

    /// Gives `show` each entry of a run's journal, from the first, until the run has ended or waits.
    /// This needs no worker, and never holds the run up.
    ///
    /// # Errors
    /// If there is no such run, or its worker has refused it.
    pub async fn follow(
        &self,
        run_id: &str,
        mut show: impl FnMut(&JournalEntry),
    ) -> Result<Report, Refusal> {
        self.read_until(run_id, |entry| {
            show(entry);
            false
        })
        .await?;
        self.status(run_id).await
    }

    /// Reads a run's journal as it grows, until an entry `is_wanted` or the run has stopped. Returns
    /// whether there was one.
    async fn read_until(
        &self,
        run_id: &str,
        mut is_wanted: impl FnMut(&JournalEntry) -> bool,
    ) -> Result<bool, Refusal> {
        let mut contents = Contents::default();
        loop {
            let described = self.server.describe(run_id).await.map_err(refused)?;
            let run = described.ok_or_else(|| no_run(run_id))?;
            let known = contents.entries().len();
            contents.update(&self.server, run_id, u32::MAX).await.map_err(refused)?;
            if contents.entries()[known..].iter().any(&mut is_wanted) {
                return Ok(true);
            }
            if run.pending_activities.is_empty() && run.pending_workflow_task.is_none() {
                return Ok(false);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Answers a run's question. If the run waits, this goes on until it has ended or waits again. If
    /// other branches are at work, the report is that of the moment when the run has taken the answer.
    ///
    /// `question` is as in [`Runner::answer`](md2_actions::Runner::answer). The run goes on with
    /// the definitions that it had, on a worker that has this project's.
    ///
    /// # Errors
    /// If no such question waits.
    pub async fn answer(
        &self,
        project: &Project,
        run_id: &str,
        question: Option<&str>,
        answer: Answer,
    ) -> Result<Report, Refusal> {
        let record = self.record(run_id).await?;
        let is_live = record.status == Status::Running;
        let (question, answer) = match is_live {
            true => {
                let question = choose_question(&record, &record.questions, question)?;
                (Some(question.id.clone()), question.accept(answer)?)
            }
            false => (question.map(String::from), answer),
        };
        let report = Report::from(record);
        if report.status != Status::Waiting && !is_live {
            let message = format!("the run {run_id} does not wait: it is {}", report.status);
            return Err(Refusal::new(Code::CannotResume, message));
        }
        let catalog = project.catalog();
        refuse_live_sessions(&catalog, &report.action)?;
        let token = uuid::Uuid::new_v4().to_string();
        let definitions = digest(&catalog, &report.action)?;
        let reply = Reply { token: token.clone(), question: question.clone(), answer, definitions };
        self.server.signal(run_id, ANSWER, &reply).await.map_err(refused)?;
        let is_answer =
            |entry: &JournalEntry| matches!(entry, JournalEntry::Step(step) if step.id == question);
        if is_live && self.read_until(run_id, is_answer).await? {
            return self.status(run_id).await;
        }
        self.await_leg(run_id, |end| end.token.as_ref() == Some(&token)).await
    }

    /// Cancels a run, and waits until its `finally` steps have ended.
    ///
    /// # Errors
    /// If there is no such run, or it has ended.
    pub async fn cancel(&self, run_id: &str) -> Result<Report, Refusal> {
        self.stop(run_id, uuid::Uuid::new_v4().to_string()).await
    }

    /// Cancels a run, and stops its `finally` too.
    ///
    /// # Errors
    /// If there is no such run, or it has ended.
    pub async fn force_cancel(&self, run_id: &str) -> Result<Report, Refusal> {
        self.stop(run_id, format!("{FORCE}{}", uuid::Uuid::new_v4())).await
    }

    async fn stop(&self, run_id: &str, token: String) -> Result<Report, Refusal> {
        if !self.server.signal(run_id, CANCEL, &token).await.map_err(refused)? {
            // A run that was terminated has left the workflows of its journal open.
            journal::close(&self.server, run_id).await.map_err(refused)?;
            let message =
                format!("the run {run_id} has ended as {}", self.status(run_id).await?.status);
            return Err(Refusal::new(Code::CannotResume, message));
        }
        self.await_leg(run_id, |end| !end.is_waiting || end.token.as_ref() == Some(&token)).await
    }

    /// The report of a run so far. This needs no worker.
    ///
    /// # Errors
    /// If there is no such run, or its worker has refused it.
    pub async fn status(&self, run_id: &str) -> Result<Report, Refusal> {
        self.record(run_id).await.map(Report::from)
    }

    async fn record(&self, run_id: &str) -> Result<RunRecord, Refusal> {
        let events = self.server.events(run_id).await.map_err(refused)?;
        let Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) = events.first()
        else {
            return Err(no_run(run_id));
        };
        let order: Order = decode(started.input.as_ref()).map_err(|_| no_run(run_id))?;
        let last = events.iter().rev().find_map(leg_end).transpose().map_err(refused)?;
        let is_open = self.server.is_open(run_id).await.map_err(refused)?;
        let contents = journal::read(&self.server, run_id, u32::MAX).await.map_err(refused)?;
        match (contents.into_record(is_open), last) {
            (Some(record), _) => Ok(record),
            (None, Some(LegEnd { refusal: Some(refusal), .. })) => Err(refusal),
            (None, _) => Ok(RunRecord::new(journal::unbegun(run_id, &order.request), [], is_open)),
        }
    }

    /// Why no worker has taken up this run or its latest answer. `None` if one has, or nothing is
    /// pending.
    ///
    /// # Errors
    /// If the server cannot be asked.
    pub async fn hindrance(&self, run_id: &str) -> Result<Option<String>, Refusal> {
        let Some(run) = self.server.describe(run_id).await.map_err(refused)? else {
            return Err(no_run(run_id));
        };
        let unclaimed =
            || format!("no worker of the queue `{}` has taken it yet", self.server.queue);
        Ok(match run.pending_activities.first() {
            Some(leg) if leg.last_started_time.is_some() => None,
            Some(leg) => Some(
                leg.last_failure.as_ref().map_or_else(unclaimed, |failure| failure.message.clone()),
            ),
            None => run.pending_workflow_task.map(|_| unclaimed()),
        })
    }

    /// Waits for the first leg that `is_wanted`, and returns the report after it. The wait survives
    /// a restart of the server.
    async fn await_leg(
        &self,
        run_id: &str,
        is_wanted: impl Fn(&LegEnd) -> bool,
    ) -> Result<Report, Refusal> {
        use tonic::Code::{
            Cancelled, DeadlineExceeded, Internal, ResourceExhausted, Unavailable, Unknown,
        };

        let mut history = self.server.follow(run_id);
        loop {
            let events = match history.next().await {
                Ok(Some(events)) => events,
                Ok(None) => {
                    return Err(Refusal::new(
                        Code::CannotResume,
                        format!(
                            "the run {run_id} has ended without this: it was answered by another, or terminated"
                        ),
                    ));
                }
                Err(status) => match status.code() {
                    Cancelled | DeadlineExceeded | Internal | ResourceExhausted | Unavailable
                    | Unknown => {
                        tokio::time::sleep(RETRY_AFTER).await;
                        continue;
                    }
                    _ => return Err(refused(status)),
                },
            };
            for end in events.iter().filter_map(leg_end) {
                let end = end.map_err(refused)?;
                if is_wanted(&end) {
                    return self.report_after(run_id, end).await;
                }
            }
        }
    }

    async fn report_after(&self, run_id: &str, end: LegEnd) -> Result<Report, Refusal> {
        if let Some(refusal) = end.refusal {
            return Err(refusal);
        }
        let contents = journal::read(&self.server, run_id, end.number).await.map_err(refused)?;
        Ok(contents.into_record(false).ok_or_else(|| no_run(run_id))?.into())
    }
}

/// Whether a problem may not exist on a worker, which has its own worktrees and secrets.
fn is_about_this_machine(problem: &Diagnostic) -> bool {
    problem.code == Code::Worktree || problem.field.as_deref() == Some("secrets")
}

/// Removes the context values that come from this machine's copy of the card, so that the worker
/// reads them from its own copy when the run starts.
fn leave_card_to_worker(project: &Project, context: &mut Context) {
    let file = context.get("file").filter(|_| context.is_card());
    let Some(card) = file.and_then(|file| project.card(file).ok()) else { return };
    for (key, value) in card.values().filter(|(key, _)| !matches!(*key, "kind" | "file")) {
        if context.get(key) == Some(value) {
            context.remove(key);
        }
    }
}

fn leg_end(event: &Attributes) -> Option<Called<LegEnd>> {
    let Attributes::ActivityTaskCompletedEventAttributes(completed) = event else { return None };
    Some(decode(completed.result.as_ref()))
}

fn no_run(run_id: &str) -> Refusal {
    Refusal::new(Code::NotFound, format!("there is no run {run_id}"))
}

fn refused(status: tonic::Status) -> Refusal {
    let code = if status.code() == tonic::Code::NotFound { Code::NotFound } else { Code::Io };
    Refusal::new(code, format!("Temporal: {}", status.message()))
}
