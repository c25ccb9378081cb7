//! Ways to go on from a recorded run.

use std::io;

use md2_actions_core::{Catalog, Code, Diagnostic, Phase, Refusal};

use crate::flow::Answer;
use crate::journal::{Fact, Past};
use crate::machine::StepId;
use crate::prepare::{Checks, Prepared};
use crate::run::Driver;
use crate::runner::{check_free, unwritable};
use crate::{
    Control, Conversation, Journal, JournalEntry, JournalWriter, Report, Request, Run, RunEnd,
    RunRecord, RunStart, Runner, Status,
};

/// A run whose journal this process has taken over, and not yet added to.
struct Reopened {
    start: RunStart,
    status: Status,
    prepared: Prepared,
    past: Past,
}

impl Runner {
    /// Resumes an interrupted, failed, cancelled or waiting run where it stopped.
    ///
    /// Finished steps do not run again, and their outputs are there for the rest.
    /// `interactive` is as in [`Request::interactive`].
    ///
    /// # Errors
    /// If the run is unknown, complete or still live, `catalog` no longer leads to its steps, or it
    /// has exceeded a budget that has not been raised since.
    pub async fn resume(
        &self,
        catalog: &Catalog,
        run_id: &str,
        interactive: bool,
    ) -> Result<Run, Refusal> {
        let (record, journal) = self.reopen(run_id).await?;
        if record.status == Status::Completed {
            return Err(Refusal::new(Code::CannotResume, format!("the run {run_id} is complete")));
        }
        let mut run = self.recall(catalog, record, interactive).await?;
        // A waiting run is resumed even over its budget, because otherwise it could never end.
        let budget = run.past.passed_budget.take().filter(|_| run.status != Status::Waiting);
        if let Some(refusal) = run.past.divergence.take().or(budget) {
            return Err(refusal);
        }
        run.prepared.warnings.extend(run.start.request.next_record.map(rest_of_list));
        Ok(Run::new(self.take_up(run, journal).await?))
    }

    /// Answers a question of a waiting run, and goes on with it.
    ///
    /// `question` is the question's id. It can be left out only if the run has asked just one
    /// question, so that a repeated call cannot answer a later question that nobody has seen.
    ///
    /// # Errors
    /// If no such question waits, or for the reasons of [`resume`](Self::resume).
    pub async fn answer(
        &self,
        catalog: &Catalog,
        run_id: &str,
        question: Option<&str>,
        answer: Answer,
        interactive: bool,
    ) -> Result<Run, Refusal> {
        let (record, journal) = self.reopen(run_id).await?;
        check_unfinished(&record)?;
        let mut run = self.recall(catalog, record, interactive).await?;
        if let Some(refusal) = run.past.divergence.take() {
            return Err(refusal);
        }
        let question = choose_question(&run.past, run_id, question)?;
        let mut driver = self.take_up(run, journal).await?;
        driver.answer(question, answer);
        Ok(Run::new(driver))
    }

    /// Cancels a waiting or interrupted run. Await the returned run to execute its `finally` steps.
    ///
    /// If its steps would now be refused, it ends without `finally`, and its report has a warning.
    /// A run that is under way is cancelled through its [`Control`].
    ///
    /// # Errors
    /// If the run is unknown, has ended or is still live, or a secret that it needs is unset.
    pub async fn cancel(&self, catalog: &Catalog, run_id: &str) -> Result<Run, Refusal> {
        let (record, mut journal) = self.reopen(run_id).await?;
        check_unfinished(&record)?;
        let why = match self.recall(catalog, record.clone(), false).await {
            Ok(run) => {
                let driver = self.take_up(run, journal).await?;
                driver.run.control.cancel();
                return Ok(Run::new(driver));
            }
            Err(refusal) if lacks_only_secrets(&refusal) => return Err(refusal),
            Err(refusal) => refusal,
        };
        // Otherwise a run whose action or worktree is gone would wait for ever.
        let (status, ended_at) = (Status::Cancelled, self.0.clock.now().into());
        let end = RunEnd {
            status,
            ended_at,
            error: None,
            output: None,
            questions: Vec::new(),
            proposal: None,
        };
        journal.append(&JournalEntry::Ended(end)).await.map_err(unwritable)?;
        let warning = |problem: Diagnostic| {
            Diagnostic::warning(problem.code, format!("no `finally` has run: {}", problem.message))
        };
        let warnings = why.diagnostics.into_iter().map(warning).collect();
        Ok(Run::ended(Report { status, warnings, questions: Vec::new(), ..record.into() }))
    }

    async fn reopen(&self, run_id: &str) -> Result<(RunRecord, Box<dyn JournalWriter>), Refusal> {
        self.journal()?.reopen(run_id).await.map_err(|error| unreadable(run_id, &error))
    }

    async fn recall(
        &self,
        catalog: &Catalog,
        record: RunRecord,
        interactive: bool,
    ) -> Result<Reopened, Refusal> {
        let request = self.request_now(&record.start).await.interactive(interactive);
        let prepared = self.prepare(catalog, request, Checks::RESUME).await?;
        let (start, status) = (record.start.clone(), record.status);
        Ok(Reopened { start, status, past: Past::of(&prepared.plan, record).await?, prepared })
    }

    async fn take_up(
        &self,
        run: Reopened,
        mut journal: Box<dyn JournalWriter>,
    ) -> Result<Driver, Refusal> {
        let Reopened { start, status, prepared, mut past } = run;
        let mut ticket =
            self.join_queue(&prepared.plan.catalog, &prepared.plan.request.context, &start.run_id);
        check_free(&mut ticket, &prepared.plan.request)?;
        if matches!(status, Status::Interrupted | Status::Running) {
            let ended: Vec<_> = past.steps.iter().filter_map(|step| step.id.clone()).collect();
            self.0.workspace.stop_orphans(&start.run_id, ended).await;
        }
        for note in std::mem::take(&mut past.notes) {
            journal.append(&JournalEntry::Fact(Fact(note))).await.map_err(unwritable)?;
        }
        journal
            .append(&JournalEntry::Resumed(self.0.clock.now().into()))
            .await
            .map_err(unwritable)?;
        let has_unfinished_past = past.is_extended && is_unfinished(status);
        let mut driver =
            Driver::new(self.clone(), prepared, start.run_id, Control::default(), past);
        (driver.journal, driver.ticket) = (Some(journal), ticket);
        driver.has_unfinished_past = has_unfinished_past;
        Ok(driver)
    }

    /// A request that sends `text` to the conversation of an earlier run, and runs no links.
    ///
    /// The request uses the card as it is now. If the caller then chooses another agent, that agent
    /// gets the earlier turns as a transcript.
    ///
    /// # Errors
    /// If the run is unknown, or its action had no conversation.
    pub async fn follow_up(
        &self,
        run_id: &str,
        text: impl Into<String>,
    ) -> Result<Request, Refusal> {
        let record =
            self.journal()?.read(run_id).await.map_err(|error| unreadable(run_id, &error))?;
        let step = record
            .steps
            .iter()
            .rfind(|step| step.phase == Phase::Main && step.conversation.is_some());
        let step = step.ok_or_else(|| {
            Refusal::new(Code::CannotResume, format!("the run {run_id} has no conversation"))
        })?;
        let mut request = self.request_now(&record.start).await.prompt(text).interactive(false);
        request.conversation = (step.conversation.clone())
            .map(|conversation| Conversation { agent: step.choice.agent.clone(), ..conversation });
        Ok(Request {
            overrides: step.choice.clone(),
            follow_up: true,
            next_record: None,
            ..request
        })
    }

    /// The request of an earlier run, with its card as it is by now.
    async fn request_now(&self, start: &RunStart) -> Request {
        let (context, repository) =
            (&start.request.context, &self.0.workspace.folders().repository);
        start.request.clone().context(self.follow_card(context, repository, &start.own_keys).await)
    }

    fn journal(&self) -> Result<&dyn Journal, Refusal> {
        self.0
            .journal
            .as_deref()
            .ok_or_else(|| Refusal::new(Code::CannotResume, "this host keeps no journal"))
    }
}

fn rest_of_list(next: usize) -> Diagnostic {
    let message = format!(
        "only record {} of a for-each is resumed, and no later one",
        next.saturating_sub(1)
    );
    let help = format!("if those have not run, repeat the for-each with `--start {next}`");
    Diagnostic::warning(Code::CannotResume, message).with_help(help)
}

fn is_unset_secret(problem: &Diagnostic) -> bool {
    problem.field.as_deref() == Some("secrets")
}

/// `Running` counts, because a host's journal may report it for a run that it has just reopened.
fn is_unfinished(status: Status) -> bool {
    matches!(status, Status::Waiting | Status::Interrupted | Status::Running)
}

fn check_unfinished(RunRecord { start, status, .. }: &RunRecord) -> Result<(), Refusal> {
    if is_unfinished(*status) {
        return Ok(());
    }
    let message = format!("the run {} does not wait: it has ended as {status}", start.run_id);
    Err(Refusal::new(Code::CannotResume, message))
}

fn choose_question(past: &Past, run_id: &str, wanted: Option<&str>) -> Result<StepId, Refusal> {
    const SHOWN: usize = 10;
    let open = &past.open_questions;
    let (code, message) = match (wanted, &open[..]) {
        (Some(wanted), _) => match StepId::parse(wanted.trim()) {
            Some(id) if open.contains(&id) => return Ok(id),
            Some(id) if past.asked.contains_key(&id) => {
                (Code::Conflict, format!("the question {wanted} is no longer open"))
            }
            _ => (Code::NotFound, format!("the run {run_id} has no question {wanted}")),
        },
        (None, [only]) if past.asked.len() == 1 => return Ok(*only),
        (None, []) => (Code::NotFound, format!("no question of the run {run_id} is open")),
        (None, _) => (
            Code::MissingValue,
            format!("the run {run_id} has had several questions, so say which one is meant"),
        ),
    };
    let first_line = |id| past.asked[id].lines().next().unwrap_or_default();
    let listed: Vec<_> =
        open.iter().take(SHOWN).map(|id| format!("{id} ({})", first_line(id))).collect();
    let help = if listed.is_empty() {
        "`resume` goes on with it".into()
    } else {
        format!("open: {}; on the command line, give one to `--question`", listed.join(", "))
    };
    Err(Diagnostic::error(code, message).with_help(help).into())
}

fn unreadable(run_id: &str, error: &io::Error) -> Refusal {
    match error.kind() {
        io::ErrorKind::NotFound => {
            Refusal::new(Code::NotFound, format!("there is no run {run_id}"))
        }
        _ => Refusal::new(
            Code::CannotResume,
            format!("the run {run_id} cannot be taken up: {error}"),
        ),
    }
}

fn lacks_only_secrets(refusal: &Refusal) -> bool {
    refusal.diagnostics.iter().filter(|problem| problem.is_error()).all(is_unset_secret)
}
