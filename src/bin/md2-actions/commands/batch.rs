//! `run --for-each`.

use std::collections::BTreeMap;
use std::future::ready;
use std::path::Path;

use futures::StreamExt;
use md2_actions::{
    Code, Diagnostic, Event, ForEach, Project, RecordEvent, Refusal, Request, Status,
};
use serde_json::json;

use super::stopping::{Signals, drive};
use super::{Outcome, io_refusal};
use crate::arguments::ForEachArgs;
use crate::view::{self, BatchView};

pub(super) fn records(
    project: &Project,
    file: &Path,
    args: &ForEachArgs,
) -> Result<ForEach, Refusal> {
    let read = || {
        let bytes =
            std::fs::read(project.root().join(file)).map_err(io_refusal("cannot be read"))?;
        let (text, _, false) = encoding_rs::UTF_8.decode(&bytes) else {
            return Err(Refusal::new(Code::Encoding, "its encoding is not UTF-8"));
        };
        let data = serde_json::from_str(&text)
            .map_err(|error| Diagnostic::error(Code::Syntax, format!("not valid JSON: {error}")))?;
        ForEach::at_path(&data, args.list_path.as_deref().unwrap_or_default())
    };
    let each = read().map_err(|it: Refusal| {
        it.diagnostics.into_iter().map(|it| it.in_file(file.to_string_lossy())).collect::<Vec<_>>()
    })?;
    Ok(each
        .start(args.start.unwrap_or(0))
        .stop_on_failure(args.stop_on_failure)
        .jobs(args.jobs.map_or(1, Into::into))
        .one_conversation(args.one_conversation))
}

pub(super) async fn for_each(
    project: &Project,
    request: Request,
    each: ForEach,
    signals: Signals,
    json: bool,
) -> Outcome {
    let (catalog, count) = (project.catalog(), each.records().len());
    catalog.find(&request.action)?;
    let batch = project.runner().for_each(&catalog, request, each);
    let (control, mut runs, mut status) = (batch.control(), BTreeMap::new(), Status::Completed);
    let mut note = |record: RecordEvent| {
        let ended = match record.event {
            Ok(Event::RunEnded { report, .. }) => Ok(report),
            Ok(_) => return None,
            Err(refusal) => Err(refusal),
        };
        status = match ended.as_ref().map(|report| report.status) {
            Ok(Status::Completed) => status,
            Ok(Status::Waiting) if status != Status::Failed => Status::Waiting,
            _ => Status::Failed,
        };
        if !json {
            return Some((record.index, ended));
        }
        runs.insert(record.index, ended.map_or_else(|it| view::refusal_json(&it), |it| json!(it)));
        None
    };
    let watched = control.clone();
    drive(
        batch.filter_map(|record| ready(note(record))),
        signals,
        || control.cancel(),
        move |records| {
            let mut view = BatchView::new(count, json);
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
