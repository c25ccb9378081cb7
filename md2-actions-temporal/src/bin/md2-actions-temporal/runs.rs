//! Waits for runs, and shows their reports.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::io::{IsTerminal, stdout};
use std::time::Duration;

use futures::future::{join_all, select};
use futures::{FutureExt, StreamExt, stream};
use md2_actions::flow::Question;
use md2_actions::journal::JournalEntry;
use md2_actions::run::StepReport;
use md2_actions::{Project, Refusal, Report, Request, Status};
use md2_actions_temporal::Client;
use md2_actions_terminal::{self as terminal, BatchView, DIM, Exit, Signals, paint};
use serde_json::{Value, json};

/// How many runs are started at once.
const CALLS: usize = 16;
/// How many runs are waited for at once. Temporal limits the polls that a namespace has open.
const WAITS: usize = 100;
const LOOK: Duration = Duration::from_secs(5);

/// The ids of the runs that have neither ended nor stopped to wait for an answer.
type Open = RefCell<BTreeSet<String>>;

pub(crate) struct Runs<'a> {
    pub(crate) client: &'a Client,
    pub(crate) json: bool,
}

impl Runs<'_> {
    pub(crate) async fn one(
        &self,
        project: &Project,
        request: Request,
        detach: bool,
    ) -> Result<Exit, Refusal> {
        let signals = terminal::signals()?;
        let run_id = self.client.start(project, request).await?;
        if detach {
            self.print(&json!({ "runId": run_id, "status": Status::Running }), &run_id);
            return Ok(Exit::Success);
        }
        let open = Open::new([run_id.clone()].into());
        let (report, _) = self.attend(&open, signals, self.client.wait(&run_id)).await;
        Ok(self.conclude(&report?))
    }

    pub(crate) async fn show(
        &self,
        run_id: &str,
        report: impl Future<Output = Result<Report, Refusal>>,
    ) -> Result<Exit, Refusal> {
        let open = Open::new([run_id.into()].into());
        let (report, _) = self.attend(&open, terminal::signals()?, report).await;
        let report = report?;
        let exit = self.conclude(&report);
        // A run that is under way has taken an answer.
        Ok(if report.status == Status::Running { Exit::Success } else { exit })
    }

    pub(crate) async fn follow(&self, run_id: &str) -> Result<Exit, Refusal> {
        let show = |entry: &JournalEntry| match entry {
            _ if self.json => {}
            JournalEntry::Step(step) => show_step(step),
            JournalEntry::Asked { id, text, options } => {
                let question = Question::of_step(id.to_string(), text.clone(), options.clone());
                terminal::note(&terminal::open_questions(run_id, &[question]));
            }
            _ => {}
        };
        let mut signals = terminal::signals()?;
        let report = tokio::select! {
            report = self.client.follow(run_id, show) => report?,
            _ = signals.next() => return Ok(Exit::Cancelled),
        };
        Ok(self.conclude_after_steps(&report))
    }

    pub(crate) async fn status(&self, run_id: &str) -> Result<Exit, Refusal> {
        self.conclude(&self.client.status(run_id).await?);
        if let Some(why) = self.client.hindrance(run_id).await? {
            terminal::note(&paint(DIM, &why));
        }
        Ok(Exit::Success)
    }

    pub(crate) async fn each(
        &self,
        project: &Project,
        request: Request,
        records: &[Value],
        detach: bool,
    ) -> Result<Exit, Refusal> {
        project.catalog().find(&request.action)?;
        let signals = terminal::signals()?;
        let start =
            |record: &Value| self.client.start(project, request.clone().data(record.clone()));
        let started: Vec<_> = stream::iter(records).map(start).buffered(CALLS).collect().await;
        if detach {
            return Ok(self.list_ids(&started));
        }
        let open = Open::new(started.iter().flatten().cloned().collect());
        let wait = async |(index, started): (usize, Result<String, Refusal>)| match started {
            Ok(run_id) => {
                let report = self.client.wait(&run_id).await;
                open.borrow_mut().remove(&run_id);
                (index, report)
            }
            Err(refusal) => (index, Err(refusal)),
        };
        let mut ends =
            stream::iter(started.into_iter().enumerate()).map(wait).buffer_unordered(WAITS);
        let mut view = BatchView::new(project.catalog(), records.len(), self.json);
        let (mut runs, mut status) = (BTreeMap::new(), Status::Completed);
        let gather = async {
            while let Some((index, ended)) = ends.next().await {
                status = terminal::status_after(status, ended.as_ref());
                if self.json {
                    runs.insert(
                        index,
                        ended.map_or_else(
                            |refusal| terminal::refusal_json(&refusal),
                            |report| json!(report),
                        ),
                    );
                } else {
                    view.record_ended(index, ended.as_ref());
                }
            }
        };
        let ((), was_cancelled) = self.attend(&open, signals, gather).await;
        let status = if was_cancelled { Status::Cancelled } else { status };
        if self.json {
            terminal::json(&json!({ "status": status, "runs": Vec::from_iter(runs.values()) }));
        } else {
            view.conclude(was_cancelled);
        }
        Ok(status.into())
    }

    fn list_ids(&self, started: &[Result<String, Refusal>]) -> Exit {
        let entry = |started: &Result<String, Refusal>| match started {
            Ok(run_id) => json!({ "runId": run_id }),
            Err(refusal) => terminal::refusal_json(refusal),
        };
        let line = |started: &Result<String, Refusal>| match started {
            Ok(run_id) => run_id.clone(),
            Err(refusal) => format!("refused: {}", terminal::clean(&refusal.to_string())),
        };
        self.print(
            &json!({ "runs": Vec::from_iter(started.iter().map(entry)) }),
            &Vec::from_iter(started.iter().map(line)).join("\n"),
        );
        if started.iter().all(Result::is_ok) { Exit::Success } else { Exit::Failure }
    }

    /// Awaits `work`. A signal cancels the open runs, and the flag tells whether one came.
    async fn attend<T>(
        &self,
        open: &Open,
        mut signals: Signals,
        work: impl Future<Output = T>,
    ) -> (T, bool) {
        let mut was_cancelled = false;
        let cancel_all = async {
            signals.next().await;
            was_cancelled = true;
            terminal::note("cancelling, which takes a free worker; another Ctrl-C stops waiting");
            let run_ids = open.borrow().clone();
            let cancels = join_all(run_ids.iter().map(|run_id| self.client.cancel(run_id)));
            // `work` reports how the cancelled runs ended, so this waits only for a second signal.
            select(Box::pin(cancels.then(|_| std::future::pending::<()>())), signals.next()).await;
            terminal::note(&format!("still open: {}", Vec::from_iter(open.take()).join(" ")));
        };
        let done = tokio::select! {
            done = work => done,
            () = cancel_all => std::process::exit(Exit::Cancelled as i32),
            never = self.tell_hindrances(open) => match never {},
        };
        (done, was_cancelled)
    }

    async fn tell_hindrances(&self, open: &Open) -> Infallible {
        let mut told = BTreeSet::new();
        loop {
            tokio::time::sleep(LOOK).await;
            let Some(oldest) = open.borrow().first().cloned() else { continue };
            if let Ok(Some(why)) = self.client.hindrance(&oldest).await
                && told.insert(why.clone())
            {
                terminal::note(&paint(DIM, &format!("{oldest}: {why}")));
            }
        }
    }

    fn conclude(&self, report: &Report) -> Exit {
        if !self.json {
            report.steps.iter().for_each(|step| show_step(step));
        }
        self.conclude_after_steps(report)
    }

    fn conclude_after_steps(&self, report: &Report) -> Exit {
        if self.json {
            terminal::json(report);
            return report.status.into();
        }
        for warning in &report.warnings {
            terminal::note(terminal::diagnostic(warning, None).trim_end());
        }

        if report.steps.iter().all(|step| step.output != report.output) {
            print_output(&report.output);
        }
        terminal::note(&terminal::outcome(report));
        report.status.into()
    }

    fn print(&self, json: &Value, text: &str) {
        if self.json { terminal::json(json) } else { terminal::line(text) }
    }
}

fn show_step(step: &StepReport) {
    print_output(&step.output);
    terminal::note(&terminal::step_line(&step.action, step));
}

fn print_output(output: &Value) {
    if !output.is_null() && output != "" {
        let text = format!("{}\n", terminal::output_text(output).trim_end_matches('\n'));
        terminal::raw(&if stdout().is_terminal() { terminal::clean_lines(&text) } else { text });
    }
}
