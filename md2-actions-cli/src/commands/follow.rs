//! Shows a run as it goes, and passes on what the person says.

use std::convert::Infallible;
use std::future::pending;
use std::io::IsTerminal;
use std::time::Duration;

use async_channel::{Receiver, Sender};
use futures::{FutureExt, StreamExt};
use md2_actions_core::{Context, Refusal};
use md2_actions_project::{Backpressure, Followed, Follower, Project, Runs};
use md2_actions_runner::{Answer, Control, Event, Question, QuestionKind, Report, Run, Status};
use serde_json::json;

use super::input_queue::InputQueue;
use super::stopping::{BACKLOG, Signals, Stop, drive, signals};
use super::{CommandResult, ask, detach};
use crate::Exit;
use crate::view::{self, RunStyle, RunView};

/// How often a live session looks whether its card or diagram is done.
const LOOK: Duration = Duration::from_millis(500);

/// Whether someone is there to answer a flow's questions.
fn can_ask() -> bool {
    std::io::stdin().is_terminal()
}

/// Takes a run to its end in this process. Ctrl-C cancels it.
pub(super) async fn follow(
    project: &Project,
    start: impl Future<Output = Result<Run, Refusal>>,
    style: RunStyle,
    mut signals: Signals,
    json: bool,
) -> CommandResult {
    // The checks start tool servers, which can take long.
    let run = tokio::select! {
        _ = signals.next() => return Ok(stopped_early(json)),
        run = start => run?,
    };
    let control = run.control();
    if !can_ask() {
        control.postpone_questions();
    }
    if detach::is_detached() {
        detach::announce(run.id());
        // Its approvals and turns stay open, for `answer`.
        let stops = signals.for_each(async |stop| stop.apply(&control)).then(|()| pending());
        return tokio::select! {
            report = run => Ok(report.status.into()),
            never = look_for_changes(project) => match never {},
            never = stops => never,
        };
    }
    let follower = Runs::new().spawn(run, Backpressure::Wait);
    tokio::select! {
        exit = show(project, follower, Some(control), style, signals, json) => exit,
        never = look_for_changes(project) => match never {},
    }
}

/// Shows a run that another process has. Ctrl-C only stops following.
pub(super) async fn attach(
    project: &Project,
    run_id: &str,
    style: RunStyle,
    json: bool,
) -> CommandResult {
    show(project, project.follow(run_id)?, None, style, signals()?, json).await
}

/// `control` is that of the run, if it is this process's.
async fn show(
    project: &Project,
    mut follower: Follower,
    control: Option<Control>,
    style: RunStyle,
    signals: Signals,
    json: bool,
) -> CommandResult {
    let (answers, answered) = async_channel::unbounded();
    let mut screen = Screen {
        run_id: follower.run_id().into(),
        view: (!json).then(|| RunView::new(style, true)),
        inputs: InputQueue::new(answers, json),
        control: control.clone(),
    };
    if control.is_some() {
        screen.inputs.accept_typed_input();
    }
    // A follower goes on past a question that it can answer.
    let outlasts_waits = control.is_none() && can_ask() && !json;
    let (leave, left) = async_channel::bounded::<()>(1);
    let mut unshown = None;
    let mut exit = Ok(Exit::Failure);

    let run_id = &screen.run_id.clone();
    let pass_news = async |to_screen: &Sender<Followed>| {
        while let Some(news) = follower.next().await? {
            let Followed::Event(Event::RunEnded { report, .. }) = &news else {
                if !json || !matches!(news, Followed::Event(_)) {
                    let _ = to_screen.send(news).await;
                }
                continue;
            };
            let status = report.status;
            if status == Status::Waiting && outlasts_waits {
                continue;
            } else if json {
                unshown = Some(news);
            } else {
                let _ = to_screen.send(news).await;
            }
            return Ok(status.into());
        }
        Ok(Exit::Failure)
    };
    let feed = async |to_screen: &Sender<Followed>| {
        let mut pass_news = pass_news;
        exit = tokio::select! {
            exit = pass_news(to_screen) => exit,
            () = pass_answers(project, run_id, control.as_ref(), answered) => Ok(Exit::Waiting),
            _ = left.recv() => Ok(Exit::Cancelled),
        };
    };
    let on_signal = |stop: Stop| match &control {
        Some(control) => stop.apply(control),
        None => _ = leave.close(),
    };
    drive(Some(BACKLOG), feed, signals, on_signal, move |news| news.for_each(|it| screen.show(it)))
        .await;
    if let Some(Followed::Event(Event::RunEnded { report, .. })) = unshown {
        view::json(&report);
    }
    exit
}

/// Gives the run what the person says. It returns if a follower's input ends.
async fn pass_answers(
    project: &Project,
    run_id: &str,
    control: Option<&Control>,
    answers: Receiver<(Question, Option<Answer>)>,
) {
    while let Ok((question, answer)) = answers.recv().await {
        match (control, answer) {
            (Some(control), Some(answer)) => {
                control.reply(&question.id, answer);
            }
            (Some(control), None) => control.dismiss(&question),
            (None, Some(answer)) => {
                if let Err(refusal) = detach::answer(project, run_id, &question, answer).await {
                    view::note(&view::clean_lines(&refusal.to_string()));
                }
            }
            (None, None) => return,
        }
    }
    pending().await
}

/// What the person sees of a run, and is asked.
struct Screen {
    run_id: String,
    /// There is none with `--json`.
    view: Option<RunView>,
    inputs: InputQueue,
    control: Option<Control>,
}

impl Screen {
    fn show(&mut self, news: Followed) {
        match news {
            Followed::Event(event) => {
                // A question that was answered elsewhere gives up its line before its step is shown.
                if let (Event::StepEnded { .. }, Some(id)) = (&event, event.step_id()) {
                    self.inputs.withdraw(id);
                }
                self.view.iter_mut().for_each(|view| view.show(&event));
            }
            Followed::Asked(question) => self.ask(question),
            Followed::Closed(id) => {
                if self.inputs.withdraw(&id) == Some(QuestionKind::Approval) {
                    self.say("the request needs no answer any more");
                }
            }
            _ => self.say("[… some output is left out …]"),
        }
        self.view.iter().for_each(|view| view.animate(!self.inputs.is_occupied()));
    }

    fn ask(&mut self, question: Question) {
        let is_asked_here = match (&self.control, question.kind) {
            // A script may pipe in the messages of a live session.
            (Some(_), QuestionKind::Turn) => true,
            (Some(_), QuestionKind::Approval) => ask::is_terminal(),
            (Some(_), QuestionKind::Question) => can_ask(),
            (None, _) => can_ask() && self.view.is_some(),
        };
        if is_asked_here {
            self.view.iter().for_each(|view| view.animate(false));
            self.inputs.add(question);
        } else if let Some(control) = &self.control {
            control.dismiss(&question);
        } else if question.kind != QuestionKind::Question {
            // Those of `ask` steps are listed when the run stops to wait.
            self.say(&view::open_questions(&self.run_id, &[question]));
        }
    }

    fn say(&mut self, text: &str) {
        self.view.iter_mut().for_each(|view| view.say(text));
    }
}

/// No file watcher runs here, so the runner is told at intervals to look for changes.
async fn look_for_changes(project: &Project) -> Infallible {
    loop {
        tokio::time::sleep(LOOK).await;
        project.runner().changed(&Context::project());
    }
}

pub(super) fn conclude(project: &Project, report: &Report, json: bool) -> Exit {
    if json {
        view::json(report)
    } else {
        view::note(&view::conclusion(project, report))
    }
    report.status.into()
}

/// Ends a command that was stopped before there was a run to report.
pub(super) fn stopped_early(json: bool) -> Exit {
    if json {
        view::json(&json!({ "status": Status::Cancelled, "steps": [] }));
    }
    Exit::Cancelled
}
