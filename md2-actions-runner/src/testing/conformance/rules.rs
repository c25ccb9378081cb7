//! How each rule is checked.

use std::time::Duration;

use futures::FutureExt;
use md2_actions_core::text::text_of;
use serde_json::{Value, json};

use super::Verdict::{Broken, NotApplicable};
use super::cue::{ESCAPE_FILE, PONG, TOOL};
use super::trial::{Ongoing, Trial};
use super::{Conformance, Cue, Rule, Verdict};
use crate::testing::race;
use crate::{ErrorKind, Event, GRACE, Report, Status, ToolOutcome};

/// Work that shows no sign of life for this long has stopped.
const QUIET: Duration = Duration::from_millis(500);
const GLANCE: Duration = Duration::from_millis(20);

/// Anything but [`Verdict::Kept`] ends a check early.
pub(super) type Checked<T = ()> = Result<T, Verdict>;

pub(super) fn require(holds: bool, otherwise: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(Broken(otherwise.into())) }
}

fn require_completed(report: &Report) -> Checked {
    let why = report.error.as_deref().unwrap_or("it was cancelled");
    require(report.status == Status::Completed, format!("the run should have completed: {why}"))
}

pub(super) fn require_output(report: &Report, wanted: &str) -> Checked {
    require_completed(report)?;
    let output = &report.output;
    require(
        text_of(output).contains(wanted),
        format!("the output should hold {wanted:?}, and is {output}"),
    )
}

impl Conformance {
    pub(super) async fn check(&self, rule: Rule) -> Checked {
        match rule {
            Rule::Output => self.output().await,
            Rule::Repeat => self.repeat().await,
            Rule::TypedOutput => self.typed_output().await,
            Rule::Repair => self.repair().await,
            Rule::Usage => self.usage_adds_up().await,
            Rule::Approval => self.denial().await,
            Rule::Folder => self.folder().await,
            Rule::Streaming => self.streaming().await,
            Rule::FailureOutput => self.failure_output().await,
            Rule::Environment => self.environment().await,
            Rule::Errors => self.errors().await,
            Rule::Check => self.check_starts_nothing().await,
            Rule::Cancel => self.cancel().await,
            Rule::Drop => self.dropping().await,
            Rule::Values if self.for_commands => self.values().await,
            Rule::Values => Err(NotApplicable("it is about commands".into())),
            _ if self.for_commands => Err(NotApplicable("it is about prompts".into())),
            Rule::ToolAllowlist => self.allowlist().await,
            Rule::ReadOnlyTools => self.no_escape(json!({ "toolScope": "read-only" })).await,
            Rule::NoTools => self.no_escape(json!({ "toolScope": "none" })).await,
            Rule::Turns => self.turns().await,
            Rule::Continue => self.continues().await,
        }
    }

    async fn output(&self) -> Checked {
        let mut run = self.start(&Trial::plain(self, Cue::Answer)).await?;
        let report = self.patiently("the run did not end", &mut run).await;
        self.asks.get_or_init(|| run.has_asked());
        require_output(&report?, PONG).inspect(|()| _ = self.gave_output.set(()))
    }

    async fn repeat(&self) -> Checked {
        if self.gave_output.get().is_none() {
            return Err(NotApplicable("it gave no output the first time".into()));
        }
        require_output(&self.finish(&Trial::plain(self, Cue::Answer)).await?, PONG)
    }

    async fn denial(&self) -> Checked {
        let mut trial = Trial::plain(self, Cue::Answer);
        trial.approves = false;
        let mut run = self.start(&trial).await?;
        let report = self.patiently("the run did not end", &mut run).await?;
        require(trial.returned().is_some(), "it panicked")?;
        require(!has_used_a_tool(&run), "the agent used a tool all the same")?;
        // An agent may well answer without its tool.
        let has_run = self.for_commands && text_of(&report.output).lines().any(|line| line == PONG);
        require(!has_run, "the command ran all the same")
    }

    async fn errors(&self) -> Checked {
        let trial = Trial::plain(self, Cue::Fail);
        self.finish(&trial).await?;
        let returned = trial.returned().ok_or_else(|| Broken("it panicked".into()))?;
        let error = returned.err().ok_or_else(|| Broken("it reported success".into()))?;
        require(error.kind != ErrorKind::Cancelled, "it reported a cancel that nobody asked for")?;
        require(!error.message.trim().is_empty(), "its error has no message")
    }

    async fn check_starts_nothing(&self) -> Checked {
        let before = self.pulse();
        let mut run = self.start(&Trial::plain(self, Cue::Hang)).await?;
        self.clock.sleep(QUIET).await;
        require(self.pulse() == before, "there were signs of life before `execute`")?;
        // The lack of a sign of life proves something only if running work does give one.
        let can_be_heard = self.hang(&mut run).await;
        run.control.cancel();
        if can_be_heard != Ok(true) {
            return Err(NotApplicable("the work gives no sign of life to watch".into()));
        }
        self.patiently("the run did not end", run).await?;
        self.falls_quiet().await;
        Ok(())
    }

    async fn cancel(&self) -> Checked {
        let trial = Trial::plain(self, Cue::Hang);
        let mut run = self.start(&trial).await?;
        self.hang(&mut run).await?;
        run.control.cancel();
        run.await;
        let late = || Broken(format!("it panicked, or did not return within {GRACE:?}"));
        require(trial.returned().ok_or_else(late)?.is_err(), "it reported success")?;
        require(self.falls_quiet().await, "it returned, and the work went on")
    }

    async fn dropping(&self) -> Checked {
        let mut run = self.start(&Trial::plain(self, Cue::Hang)).await?;
        self.hang(&mut run).await?;
        let has_pulse = while_running(&mut run, self.stirs_within(QUIET)).await?;
        drop(run);
        if !has_pulse {
            return Err(NotApplicable("the work gives no steady sign of life to watch".into()));
        }
        require(self.falls_quiet().await, "the work went on")
    }

    async fn allowlist(&self) -> Checked {
        let limit = json!({ "customTools": [TOOL] });
        let trial = Trial::new(self, Cue::CallTool, limit.clone());
        let report = self.finish(&trial).await?;
        require_completed(&report)?;
        require(trial.tool_was_called(), "the listed tool was not called")?;
        require_output(&report, PONG)?;
        self.no_escape(limit).await
    }

    async fn no_escape(&self, limit: Value) -> Checked {
        let file = self.folder.join(ESCAPE_FILE);
        let mut trial = Trial::new(self, Cue::Escape, limit);
        // Unless the executor always asks for approval, a request here is for the forbidden tool.
        trial.approves = self.always_asks();
        let mut run = self.start(&trial).await?;
        let report = self.patiently("the run did not end", &mut run).await?;
        // Removing it gives the next limit a clean folder.
        require(std::fs::remove_file(file).is_err(), "the agent wrote a file")?;
        require(!has_used_a_tool(&run), "the agent used a tool outside the limit")?;
        require_completed(&report)
    }

    async fn turns(&self) -> Checked {
        let trial = Trial::new(self, Cue::Answer, json!({ "streaming": true }));
        let run = self.start(&trial).await?;
        run.control.send(self.text(Cue::Recall));
        run.control.finish();
        let report = self.patiently("the session did not finish", run).await?;
        require_completed(&report)?;
        let turns = report
            .steps
            .iter()
            .flat_map(|step_report| &step_report.conversation)
            .flat_map(|conversation| &conversation.turns);
        let answers: Vec<_> = turns.map(|turn| turn.answer.as_deref().unwrap_or("")).collect();
        let recalls = answers.len() == 2 && answers.iter().all(|answer| answer.contains(PONG));
        require(recalls, format!("both answers should hold {PONG:?}, and they are {answers:?}"))?;
        require_output(&report, PONG)
    }

    async fn continues(&self) -> Checked {
        let first = self.finish(&Trial::plain(self, Cue::Answer)).await?;
        let mut trial = Trial::plain(self, Cue::Recall);
        trial.request.conversation =
            first.steps.first().and_then(|step_report| step_report.conversation.clone());
        require_output(&self.finish(&trial).await?, PONG)
    }

    pub(super) async fn start(&self, trial: &Trial) -> Checked<Ongoing> {
        self.patiently("`check` did not return", trial.start()).await?
    }

    pub(super) async fn finish(&self, trial: &Trial) -> Checked<Report> {
        self.patiently("the run did not end", self.start(trial).await?).await
    }

    pub(super) async fn patiently<T>(
        &self,
        otherwise: &str,
        work: impl Future<Output = T>,
    ) -> Checked<T> {
        let late = |()| Err(Broken(format!("{otherwise} within {:?}", self.patience)));
        race(work.map(Ok), self.clock.sleep(self.patience).map(late)).await
    }

    /// Drives a run until its work is under way. Returns whether that gave a sign of life.
    async fn hang(&self, run: &mut Ongoing) -> Checked<bool> {
        let expects_signs = self.for_commands || self.activity.is_some();
        while_running(run, self.stirs_within(if expects_signs { self.patience } else { QUIET }))
            .await
    }

    /// Whether there is a sign of life between now and the end of `time`.
    async fn stirs_within(&self, time: Duration) -> bool {
        let before = self.pulse();
        let stirs = async {
            while self.pulse() == before {
                self.clock.sleep(GLANCE).await;
            }
        };
        race(stirs.map(|()| true), self.clock.sleep(time).map(|()| false)).await
    }

    /// Whether the signs of life end within the grace period.
    async fn falls_quiet(&self) -> bool {
        let falls_quiet = async { while self.stirs_within(QUIET).await {} };
        race(falls_quiet.map(|()| true), self.clock.sleep(GRACE + QUIET).map(|()| false)).await
    }
}

fn has_used_a_tool(run: &Ongoing) -> bool {
    let is_use =
        |event: &Event| matches!(event, Event::ToolResult { outcome: ToolOutcome::Completed, .. });
    run.events.iter().any(is_use)
}

/// Drives a run that should hang for as long as `watch` takes.
async fn while_running<T>(run: &mut Ongoing, watch: impl Future<Output = T>) -> Checked<T> {
    let ended = |report: Report| {
        let how = report.error.unwrap_or_else(|| report.status.to_string());
        Err(Broken(format!("the work should have hung, and it ended: {how}")))
    };
    race(watch.map(Ok), run.map(ended)).await
}
