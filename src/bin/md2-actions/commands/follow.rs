//! Shows a run as it goes, and passes on what the person says.

use std::future::ready;
use std::io::IsTerminal;

use futures::StreamExt;
use md2_actions::flow::LiveEvent;
use md2_actions::{Event, Refusal, Report, Run, Status};
use serde_json::json;

use super::Outcome;
use super::desk::Desk;
use super::stopping::{Signals, drive};
use crate::Exit;
use crate::view::{self, RunStyle, RunView};

/// Whether someone is there to answer a flow's questions.
pub(super) fn can_ask() -> bool {
    std::io::stdin().is_terminal()
}

pub(super) async fn follow(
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
    let events = run.live_events().filter_map(|live| {
        if let Event::RunEnded { report, .. } = &live.event {
            exit = report.status.into();
        }
        ready(match live.event {
            Event::RunEnded { report, .. } if json => unshown.replace(report).and(None),
            _ => (!json || Desk::minds(&live.event)).then_some(live),
        })
    });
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
    drive(events, signals, || control.cancel(), attend).await;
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
