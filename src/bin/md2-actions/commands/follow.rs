//! Shows a run as it goes, and passes on what the person says.

use std::io::IsTerminal;
use std::time::Duration;

use async_channel::Sender;
use futures::StreamExt;
use md2_actions::flow::LiveEvent;
use md2_actions::{Context, Event, Project, Refusal, Report, Run, Status};
use serde_json::json;

use super::Outcome;
use super::desk::Desk;
use super::stopping::{BACKLOG, Signals, drive};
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
) -> Outcome {
    // The checks start tool servers, which can take long.
    let run = tokio::select! {
        _ = signals.next() => return Ok(stopped_early(json)),
        run = start => run?,
    };
    let (control, desk) = (run.control(), Desk::new(run.control(), json));
    if !can_ask() {
        control.postpone_questions();
    }
    let (mut exit, mut unshown) = (Exit::Failure, None);
    let feed = async |screen: &Sender<LiveEvent>| {
        let mut events = run.live_events();
        while let Some(live) = events.next().await {
            if let Event::RunEnded { report, .. } = &live.event {
                exit = report.status.into();
            }
            match live.event {
                Event::RunEnded { report, .. } if json => unshown = Some(report),
                _ if json && !Desk::minds(&live.event) => {}
                // `tend` keeps the run's timeouts working while the screen is not taking events.
                _ => tokio::select! {
                    biased;
                    _ = screen.send(live) => {}
                    never = events.tend() => match never {},
                },
            }
        }
    };
    let attend = move |events: &mut dyn Iterator<Item = LiveEvent>| {
        let mut view = (!json).then(|| RunView::new(style, true));
        for live in events {
            if let Some(view) = &mut view {
                view.show(live.step.as_deref(), &live.event);
            }
            desk.heed(&live);
            if let Some(view) = &mut view {
                view.animate(!desk.is_occupied());
            }
        }
    };
    // No file watcher runs here, so the runner is told at intervals to look for changes.
    let look_for_changes = async {
        loop {
            tokio::time::sleep(LOOK).await;
            project.runner().changed(&Context::project());
        }
    };
    tokio::select! {
        () = drive(Some(BACKLOG), feed, signals, || control.cancel(), attend) => {}
        () = look_for_changes => {}
    }
    Ok(unshown.map_or(exit, |report| conclude(&report, json)))
}

pub(super) fn conclude(report: &Report, json: bool) -> Exit {
    if json {
        view::json(report)
    } else {
        view::note(&view::conclusion(report))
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
