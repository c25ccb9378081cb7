//! Shows a run as it goes, and passes on what the person says.

use std::convert::Infallible;
use std::future::pending;
use std::io::IsTerminal;
use std::time::Duration;

use async_channel::Sender;
use futures::{FutureExt, StreamExt};

use md2_actions_core::{Context, Refusal};
use md2_actions_project::Project;
use md2_actions_runner::{Event, Report, Run, Status};
use serde_json::json;

use super::input_queue::InputQueue;
use super::stopping::{BACKLOG, Signals, drive};
use super::{CommandResult, detach};
use crate::Exit;
use crate::view::{self, RunStyle, RunView};

/// How often a live session looks whether its card or diagram is done.
const LOOK: Duration = Duration::from_millis(500);

/// Whether someone is there to answer a flow's questions.
pub(super) fn can_ask() -> bool {
    std::io::stdin().is_terminal()
}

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
    let (control, input_queue) = (run.control(), InputQueue::new(run.control(), json));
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
    let (mut exit, mut unshown) = (Exit::Failure, None);
    let feed = async |screen: &Sender<Event>| {
        let mut events = run.events();
        while let Some(event) = events.next().await {
            if let Event::RunEnded { report, .. } = &event {
                exit = report.status.into();
            }
            match event {
                Event::RunEnded { report, .. } if json => unshown = Some(report),
                _ if json && !InputQueue::needs(&event) => {}
                // The run's timeouts must work while the screen is not taking events.
                _ => tokio::select! {
                    biased;
                    _ = screen.send(event) => {}
                    never = events.keep_running() => match never {},
                },
            }
        }
    };
    let attend = move |events: &mut dyn Iterator<Item = Event>| {
        let mut view = (!json).then(|| RunView::new(style, true));
        for event in events {
            if let Some(view) = &mut view {
                view.show(&event);
            }
            input_queue.on_event(&event);
            if let Some(view) = &mut view {
                view.animate(!input_queue.is_occupied());
            }
        }
    };

    tokio::select! {
        () = drive(Some(BACKLOG), feed, signals, |stop| stop.apply(&control), attend) => {}
        never = look_for_changes(project) => match never {},
    }
    Ok(unshown.map_or(exit, |report| conclude(project, &report, json)))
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
