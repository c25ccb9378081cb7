//! Ways to go on from a recorded run.

mod definitions;
mod follow_up;
mod recall;

use std::io;
use std::sync::Arc;

use md2_actions_core::{Catalog, Code, Diagnostic, Refusal};
use md2_actions_plan::{Obstacle, OutputLoader, Resume, ResumeState, program_of, started_action};

use crate::run::{Driver, stopped_finally};
use crate::runner::{check_free, unwritable};
use crate::{
    Answer, Control, Journal, JournalEntry, JournalWriter, Report, Run, RunEnd, RunRecord, Runner,
    Status, StepReport,
};
use definitions::basis_of;
use recall::{Recalled, check_branch, recall};

impl Runner {
    /// Resumes an interrupted, failed, cancelled or waiting run where it stopped, on the definitions
    /// in `catalog`.
    ///
    /// Finished steps do not run again, and their outputs are there for the rest. `how` is a
    /// [`Resume`], or else a `bool` as in [`Request::interactive`](crate::Request::interactive).
    ///
    /// # Errors
    /// If the run is unknown, complete or still live, there is an [`Obstacle`], the checkout is on
    /// another branch, or the run has exceeded a budget that has not been raised since.
    pub async fn resume(
        &self,
        catalog: &Catalog,
        run_id: &str,
        how: impl Into<Resume>,
    ) -> Result<Run, Refusal> {
        let (how, (record, journal)) = (how.into(), self.reopen(run_id).await?);
        if record.status == Status::Completed && how.from.is_none() {
            let problem =
                Diagnostic::error(Code::CannotResume, format!("the run {run_id} is complete"));
            return Err(problem.with_help("`resume --from STEP` runs a part of it again").into());
        }
        let next_record = record.start.next_record;
        let mut run = recall(&self.0, catalog, record, &how).await?;
        if !how.keep {
            check_branch(&self.0, &run)?;
        }
        run.reconcile(&how)?;
        run.prepared.warnings.extend(next_record.map(rest_of_list));
        Ok(Run::new(self.resume_driver(run, journal).await?))
    }

    /// What a plain resume of this run would be refused for, that [`Resume::from_step`] or
    /// [`Resume::keep`] mends. It starts and writes nothing.
    ///
    /// A resume may be refused for other reasons too, which this does not look for.
    pub async fn resume_obstacle(&self, catalog: &Catalog, run_id: &str) -> Option<Obstacle> {
        let record = self.0.journal.as_ref()?.read(run_id).await.ok()?;
        if record.damage.is_some() || record.status == Status::Completed {
            return None;
        }
        let basis = basis_of(&self.0, &record, catalog, false).ok()?;
        let request = basis.start.whole_request();
        let program =
            program_of(catalog, &started_action(catalog, &request).ok()?, &request).ok()?;
        let load = |stored| self.0.load_output(run_id, stored);
        let limits = catalog.host().limits();
        let loader = OutputLoader { load: &load, secrets: &basis.secrets.hidden, limit: 0 };
        let past = ResumeState::of(&record, &program, limits, &loader, true).await.ok()?;
        past.obstacle(&program, limits)
    }

    /// Answers a question of a waiting run, and goes on with it, on the definitions as they were
    /// when it was asked. If the question would now read differently, it is put again instead.
    ///
    /// `question` is the question's id, or a start of it that no other has. It can be left out only
    /// if the run has asked just one question, so that a repeated call cannot answer a later question that nobody has seen.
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
        let how = Resume::from(interactive).as_recorded();
        let mut run = recall(&self.0, catalog, record.clone(), &how).await?;
        check_branch(&self.0, &run)?;
        let open = run.reconcile(&how)?;
        let question = md2_actions_plan::choose_question(&record, &open, question)?;
        let answer = question.accept(answer)?;
        run.warn_of_change();
        let mut driver = self.resume_driver(run, journal).await?;
        driver.answer(question.id.clone(), answer);
        Ok(Run::new(driver))
    }

    /// Cancels a waiting, interrupted or damaged run. Await the returned run to execute its
    /// `finally` steps, as they were defined when it stopped.
    ///
    /// If its steps would now be refused, it ends without `finally`, and its report has a warning.
    /// A run that is under way is cancelled through its [`Control`].
    ///
    /// # Errors
    /// If the run is unknown, has ended or is still live, or a secret that it needs is unset.
    pub async fn cancel(&self, catalog: &Catalog, run_id: &str) -> Result<Run, Refusal> {
        let (record, journal) = self.reopen(run_id).await?;
        check_unfinished(&record)?;
        let why = match recall(&self.0, catalog, record.clone(), &Resume::new().as_recorded()).await
        {
            Ok(mut run) => {
                run.entries.extend(run.past.forget_lost_decisions());
                run.warn_of_change();
                let driver = self.resume_driver(run, journal).await?;
                driver.run.control.cancel();
                return Ok(Run::new(driver));
            }
            Err(refusal) if lacks_only_secrets(&refusal) => return Err(refusal),
            Err(refusal) => refusal,
        };
        // Otherwise a run whose action or worktree is gone would wait for ever.
        let warning = |problem: Diagnostic| {
            Diagnostic::warning(problem.code, format!("no `finally` has run: {}", problem.message))
        };
        self.end_unrun(record, journal, why.diagnostics.into_iter().map(warning).collect()).await
    }

    /// Ends a waiting, interrupted or damaged run, and runs nothing of it, not even its `finally`.
    ///
    /// # Errors
    /// If the run is unknown, has ended or is still live.
    pub async fn force_cancel(&self, run_id: &str) -> Result<Run, Refusal> {
        let (record, journal) = self.reopen(run_id).await?;
        check_unfinished(&record)?;
        let warning = (record.has_finally() != Some(false)).then(stopped_finally);
        self.end_unrun(record, journal, Vec::from_iter(warning)).await
    }

    async fn end_unrun(
        &self,
        record: RunRecord,
        mut journal: Box<dyn JournalWriter>,
        warnings: Vec<Diagnostic>,
    ) -> Result<Run, Refusal> {
        self.stop_orphans(&record.start.run_id, record.status, &record.steps).await;
        let mut end = RunEnd::new(Status::Cancelled, self.0.clock.now().into());
        end.usage = Some(record.steps.iter().filter_map(|step| step.usage).sum());
        let entries = warnings.iter().map(|warning| JournalEntry::Warning(warning.clone().into()));
        for entry in entries.chain([JournalEntry::Ended(end)]) {
            journal.append(&entry).await.map_err(unwritable)?;
        }
        let mut report = Report::from(record);
        (report.status, report.error, report.questions) = (Status::Cancelled, None, Vec::new());
        report.warnings.extend(warnings);
        Ok(Run::ended(report))
    }

    async fn stop_orphans(&self, run_id: &str, status: Status, steps: &[Arc<StepReport>]) {
        if status.is_unfinished() && status != Status::Waiting {
            let ended = steps.iter().filter_map(|step| step.id.clone()).collect();
            self.0.workspace.stop_orphans(run_id, ended).await;
        }
    }

    async fn reopen(&self, run_id: &str) -> Result<(RunRecord, Box<dyn JournalWriter>), Refusal> {
        self.journal()?.reopen(run_id).await.map_err(|error| unreadable(run_id, &error))
    }

    async fn resume_driver(
        &self,
        run: Recalled,
        mut journal: Box<dyn JournalWriter>,
    ) -> Result<Driver, Refusal> {
        let Recalled { run_id, status, prepared, past, entries, .. } = run;
        let mut ticket =
            self.0.join_queue(&prepared.plan.catalog, &prepared.plan.request.context, &run_id);
        check_free(&mut ticket, &prepared.plan.request)?;
        self.stop_orphans(&run_id, status, &past.steps).await;
        for entry in entries.into_iter().chain([JournalEntry::Resumed(self.0.clock.now().into())]) {
            journal.append(&entry).await.map_err(unwritable)?;
        }
        let has_unfinished_past =
            status.is_unfinished() && prepared.plan.program.needs_stored_definitions();
        let mut driver =
            Driver::new(self.0.clone(), prepared, run_id, Control::default(), Some(journal), past);
        driver.ticket = ticket;
        driver.has_unfinished_past = has_unfinished_past;
        Ok(driver)
    }

    fn journal(&self) -> Result<&dyn Journal, Refusal> {
        self.0
            .journal
            .as_deref()
            .ok_or_else(|| Refusal::new(Code::CannotResume, "this host keeps no journal"))
    }
}

impl Recalled {
    fn warn_of_change(&mut self) {
        if self.has_changed {
            let message =
                "the definitions have changed, and the run goes on with those that it had";
            self.prepared.warnings.push(Diagnostic::warning(Code::ChangedOnDisk, message));
        }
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

/// `Running` passes, because a host's journal may report it for a run that it has just reopened.
fn check_unfinished(RunRecord { start, status, .. }: &RunRecord) -> Result<(), Refusal> {
    if status.is_unfinished() {
        return Ok(());
    }
    let message = format!("the run {} does not wait: it has ended as {status}", start.run_id);
    Err(Refusal::new(Code::CannotResume, message))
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
