//! Finds, resumes, answers and cancels a project's runs, whichever process has them.

use std::time::{Duration, Instant};

use md2_actions_core::{Code, Diagnostic, Refusal};
use md2_actions_runner::flow::{Answer, choose_question};
use md2_actions_runner::{Control, Obstacle, Resume, Run, Status};

use super::Project;
use crate::state::{Command, Delivery};
use crate::{HistoryQuery, io_refusal};

/// The length of a whole run id, such as `20261002-130728823-k3v9qz`.
const ID_LENGTH: usize = 25;
const POLL: Duration = Duration::from_millis(20);
/// How long a run's process may take to pick up a command.
const PATIENCE: Duration = Duration::from_secs(15);

impl Project {
    /// The id of the run that a person means by `name`: `last`, the id of a card for its newest run,
    /// or a part of a run's id that no other has.
    ///
    /// # Errors
    /// If no run fits, or several do.
    pub fn find_run(&self, name: &str) -> Result<String, Refusal> {
        let (name, id) = (name.trim(), name.trim().to_lowercase());
        if id.len() >= ID_LENGTH && self.0.journal.length(&id).is_ok() {
            return Ok(id);
        }
        if id == "last" {
            let newest = self.list_runs(&HistoryQuery::new().limit(1))?.pop();
            return newest
                .map(|run| run.run_id)
                .ok_or_else(|| Refusal::new(Code::NotFound, "nothing has run yet"));
        }
        let mut runs = self.list_runs(&HistoryQuery::new())?;
        let is_card = |card: &str| card.eq_ignore_ascii_case(name);
        if let Some(newest) = runs.iter().find(|run| run.context.get("cardId").is_some_and(is_card))
        {
            return Ok(newest.run_id.clone());
        }
        runs.retain(|run| !id.is_empty() && run.run_id.contains(&id));
        match &runs[..] {
            [] => Err(Refusal::new(Code::NotFound, format!("there is no run {name}"))),
            [only] => Ok(only.run_id.clone()),
            [first, second, ..] => {
                let message = format!("the ids of {} runs have `{name}`", runs.len());
                let help = format!("the newest are {} and {}", first.run_id, second.run_id);
                Err(Diagnostic::error(Code::Conflict, message).with_help(help).into())
            }
        }
    }

    /// The id of the newest run that a resume could go on with.
    ///
    /// # Errors
    /// If there is none.
    pub fn last_resumable(&self) -> Result<String, Refusal> {
        let mut runs = self.list_runs(&HistoryQuery::new())?.into_iter();
        let run = runs.find(|run| {
            !matches!(run.status, Status::Completed | Status::Running | Status::Damaged)
        });
        run.map(|run| run.run_id)
            .ok_or_else(|| Refusal::new(Code::NotFound, "no run is left to resume"))
    }

    /// The control of a run that is under way in this process.
    ///
    /// # Errors
    /// If it is not.
    pub fn control(&self, run_id: &str) -> Result<Control, Refusal> {
        self.0.journal.live.control(run_id).ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("no run {run_id} is under way in this process"))
        })
    }

    /// Why a plain [`resume`](Self::resume) would be refused, if [`Resume::from_step`] or
    /// [`Resume::keep`] mends that.
    pub async fn resume_obstacle(&self, run_id: &str) -> Option<Obstacle> {
        self.runner().resume_obstacle(&self.catalog(), run_id).await
    }

    /// Takes up a run where it stopped, as [`Runner::resume`](md2_actions_runner::Runner::resume) does.
    ///
    /// # Errors
    /// If the run cannot go on.
    pub async fn resume(&self, run_id: &str, how: impl Into<Resume>) -> Result<Run, Refusal> {
        self.runner().resume(&self.catalog(), run_id, how).await
    }

    /// Answers what a run asks: a question, an approval or a turn.
    ///
    /// A run that is under way takes the answer and goes on where it is, and the result is `None`.
    /// One that waits is taken up here, as by [`Runner::answer`](md2_actions_runner::Runner::answer), which also
    /// says when `question` can be left out.
    ///
    /// # Errors
    /// If no such question is open, or the run cannot go on.
    pub async fn answer(
        &self,
        run_id: &str,
        question: Option<&str>,
        answer: Answer,
        interactive: bool,
    ) -> Result<Option<Run>, Refusal> {
        if let Some((control, id)) = self.control(run_id).ok().zip(question)
            && control.reply(id, answer.clone())
        {
            return Ok(None);
        }
        while self.0.journal.is_live(run_id) {
            let record = self.bare_record(run_id)?;
            // With no question, it may be about to stop and wait, or to say what it has just asked.
            if record.questions.is_empty() && self.changes_soon(run_id).await {
                continue;
            }
            let question = choose_question(&record, &record.questions, question)?;
            let (answer, question) = (question.accept(answer.clone())?, &question.id);
            let command = Command::Answer {
                question: question.clone(),
                answer: answer.clone(),
                always: answer.always,
            };
            match self.deliver(run_id, command).await? {
                Delivery::Done => return Ok(None),
                Delivery::Missed => {}
                Delivery::Refused if self.has_stopped_to_wait(run_id).await => {}
                Delivery::Refused => {
                    return Err(Refusal::new(
                        Code::Conflict,
                        format!("the question {question} is no longer open"),
                    ));
                }
            }
        }
        let run =
            self.runner().answer(&self.catalog(), run_id, question, answer, interactive).await;
        run.map(Some).map_err(|refusal| self.naming_waiting_run(run_id, refusal))
    }

    /// Ends a run, with its `finally` unless that is stopped by `force`.
    ///
    /// If the run is under way, this waits for its end, and the result has only the report. If it
    /// waits or was killed, the result runs its `finally` here.
    ///
    /// # Errors
    /// If the run is unknown or has ended, or its process does not respond.
    pub async fn cancel(&self, run_id: &str, force: bool) -> Result<Run, Refusal> {
        while self.0.journal.is_live(run_id) {
            if self.deliver(run_id, Command::Cancel { force }).await? != Delivery::Done {
                continue;
            }
            while self.0.journal.is_live(run_id) {
                tokio::time::sleep(POLL).await;
            }
            let record = self.record(run_id)?;
            if !record.status.is_unfinished() {
                return Ok(Run::ended(record.into()));
            }
        }
        let run = match force {
            true => self.runner().force_cancel(run_id).await,
            false => self.runner().cancel(&self.catalog(), run_id).await,
        };
        run.map_err(|refusal| self.naming_waiting_run(run_id, refusal))
    }

    /// A card's id stands for its newest run, and the person may have meant an earlier one.
    fn naming_waiting_run(&self, run_id: &str, mut refusal: Refusal) -> Refusal {
        let waiting = || {
            let own =
                self.0.journal.summary(run_id).ok().filter(|run| !run.status.is_unfinished())?;
            let runs = self.list_runs(&HistoryQuery::new().status(Status::Waiting)).ok()?;
            let card = own.context.card_id()?;
            runs.into_iter().find(|run| run.context.card_id() == Some(card))
        };
        if let Some((problem, run)) = refusal.diagnostics.first_mut().zip(waiting()) {
            problem.help = Some(format!("the run {} of that card waits", run.run_id));
        }
        refusal
    }

    /// Hands a command to the process that has a run under way, and waits until that has taken it.
    async fn deliver(&self, run_id: &str, command: Command) -> Result<Delivery, Refusal> {
        let sent = self.0.journal.live.send(run_id, command);
        let sent = sent.map_err(|error| {
            io_refusal(format_args!("the run {run_id} cannot be reached"), &error)
        })?;
        let began = Instant::now();
        loop {
            tokio::time::sleep(POLL).await;
            // This is asked first, since a process replies before it lets go of the run.
            let is_live = self.0.journal.is_live(run_id);
            if let Some(delivery) = sent.reply().or((!is_live).then_some(Delivery::Missed)) {
                return Ok(delivery);
            }
            if began.elapsed() > PATIENCE {
                let problem = Diagnostic::error(
                    Code::Busy,
                    format!("the process of the run {run_id} does not respond"),
                );
                return Err(problem
                    .with_help("it may be suspended: continue it, or end it")
                    .into());
            }
        }
    }

    /// Whether a run that asks nothing stops, or asks something, within a moment.
    async fn changes_soon(&self, run_id: &str) -> bool {
        const POLLS: usize = 15;
        for _ in 0..POLLS {
            tokio::time::sleep(POLL).await;
            if !self.0.journal.is_live(run_id) || !self.0.journal.live.questions(run_id).is_empty()
            {
                return true;
            }
        }
        false
    }

    async fn has_stopped_to_wait(&self, run_id: &str) -> bool {
        self.changes_soon(run_id).await
            && self.bare_record(run_id).is_ok_and(|record| record.status == Status::Waiting)
    }
}
