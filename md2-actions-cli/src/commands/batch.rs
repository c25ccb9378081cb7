//! `run --for-each`.

use std::collections::BTreeMap;

use futures::StreamExt;
use md2_actions_project::Project;
use md2_actions_runner::{Event, ForEach, RecordEvent, Request, Status};
use serde_json::json;

use super::CommandResult;
use super::stopping::{BACKLOG, Signals, drive};
use crate::view::{self, BatchView, status_after};

pub(super) async fn for_each(
    project: &Project,
    request: Request,
    each: ForEach,
    is_parallel: bool,
    signals: Signals,
    json: bool,
) -> CommandResult {
    let (catalog, count) = (project.catalog(), each.records().len());
    catalog.find(&request.action)?;
    let mut batch = project.for_each(request, each);
    let (control, mut runs, mut status) = (batch.control(), BTreeMap::new(), Status::Completed);
    let mut note = |record: RecordEvent| {
        let ended = match record.event {
            Ok(Event::RunEnded { report, .. }) => Ok(report),
            Ok(_) => return None,
            Err(refusal) => Err(refusal),
        };
        status = status_after(status, ended.as_deref());
        if !json {
            return Some((record.index, ended));
        }
        runs.insert(
            record.index,
            ended.map_or_else(|refusal| view::refusal_json(&refusal), |report| json!(report)),
        );
        None
    };
    let watched = control.clone();
    drive(
        // In parallel the backlog is unbounded: waiting for a slow reader would stall the timeouts
        // of the other records.
        (!is_parallel).then_some(BACKLOG),
        async |screen| {
            while let Some(record) = batch.next().await {
                if let Some(ended) = note(record) {
                    let _ = screen.send(ended).await;
                }
            }
        },
        signals,
        |stop| stop.apply(&control),
        move |records| {
            let mut view = BatchView::new(catalog, count, json);
            records.for_each(|(index, ended)| view.record_ended(index, ended.as_deref()));
            if !json {
                view.conclude(watched.is_cancelled());
            }
        },
    )
    .await;
    let status = if control.is_cancelled() { Status::Cancelled } else { status };
    if json {
        view::json(&json!({ "status": status, "runs": runs.values().collect::<Vec<_>>() }))
    }
    Ok(status.into())
}
