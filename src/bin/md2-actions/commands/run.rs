//! `run` and `resume`.

use std::collections::BTreeMap;
use std::future::ready;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::StreamExt;
use inquire::InquireError;
use md2_actions::{
    Code, Control, Diagnostic, Event, ForEach, Form, Project, RecordEvent, Refusal, Report,
    Request, Run, RunError, Status,
};
use serde_json::{Value, json};

use super::stopping::{drive, interrupted};
use super::{Outcome, ask, io_refusal};
use crate::Exit;
use crate::arguments::{ForEachArgs, RunArgs};
use crate::view::{self, BatchView, RunView};

pub(super) async fn run(project: &Project, args: RunArgs, json: bool) -> Outcome {
    let (runner, catalog) = (project.runner(), project.catalog());
    let mut request = request_of(project, &args).await?;
    let each =
        args.each.for_each.as_ref().map(|file| records(project, file, &args.each)).transpose()?;
    if args.dry_run {
        return dry_run(project, request, each, json).await;
    }
    let mut stop = pin!(interrupted()?);
    if args.generate {
        request = tokio::select! {
            () = &mut stop => return Ok(stopped_early(json)),
            generated = runner.generate(&catalog, request) => match generated {
                Ok(request) => request,
                Err(RunError::Refused(refusal)) => return Err(refusal),
                Err(RunError::Failed(report)) => return Ok(conclude(&report, json)),
                Err(error) => return Err(Refusal::new(Code::InvalidParam, error.to_string())),
            },
        };
    }
    if ask::is_terminal() && !json {
        // After any other error, the run's checks name what is still missing.
        let asked = ask::missing_values(&Form::new(&catalog, &request.action)?, &mut request);
        if matches!(asked, Err(InquireError::OperationInterrupted)) {
            return Ok(Exit::Cancelled);
        }
    }
    match each {
        Some(each) => for_each(project, request, each, stop, json).await,
        None => follow(project.start(request.interactive(true)), stop, json).await,
    }
}

pub(super) async fn resume(project: &Project, run_id: &str, json: bool) -> Outcome {
    follow(project.runner().resume(&project.catalog(), run_id, true), interrupted()?, json).await
}

async fn dry_run(
    project: &Project,
    request: Request,
    each: Option<ForEach>,
    json: bool,
) -> Outcome {
    let requests = match each {
        Some(each) => each.records().iter().map(|it| request.clone().data(it.clone())).collect(),
        None => vec![request],
    };
    let mut steps = Vec::new();
    for request in requests {
        steps.extend(project.runner().dry_run(&project.catalog(), request).await?);
    }
    if json {
        view::json(&json!({ "steps": steps }))
    } else {
        view::dry_run(&steps)
    }
    Ok(Exit::Success)
}

async fn request_of(project: &Project, args: &RunArgs) -> Result<Request, Refusal> {
    let Some(run_id) = &args.follow_up else {
        return Ok(args.request.resolve(project)?.wait(!args.no_wait));
    };
    let earlier = project.runner().follow_up(run_id, "").await?;
    if project.catalog().find(&args.request.action)?.id != earlier.action {
        let message = format!("the run {run_id} was of `{}`", earlier.action);
        return Err(Refusal::new(Code::CannotResume, message));
    }
    Ok(args.request.add_to(earlier, project)?.wait(!args.no_wait))
}

/// Starts a run, shows it as it goes, and passes on what the person says.
async fn follow(
    start: impl Future<Output = Result<Run, Refusal>>,
    stop: impl Future<Output = ()>,
    json: bool,
) -> Outcome {
    let mut stop = pin!(stop);
    // The checks start tool servers, which can take long.
    let run = tokio::select! {
        () = &mut stop => return Ok(stopped_early(json)),
        run = start => run?,
    };
    let (control, steering, mut exit, mut unshown) =
        (run.control(), run.control(), Exit::Failure, None);
    let events = run.events().filter_map(|event| {
        if let Event::RunEnded { report, .. } = &event {
            exit = report.status.into();
        }
        ready(match event {
            Event::RunEnded { report, .. } if json => unshown.replace(report).and(None),
            Event::WaitingForInput | Event::ApprovalAsked { .. } => Some(event),
            _ => (!json).then_some(event),
        })
    });
    drive(events, stop, || control.cancel(), move |events| attend(events, &steering, json)).await;
    Ok(unshown.map_or(exit, |report| conclude(&report, json)))
}

fn attend(events: &mut dyn Iterator<Item = Event>, control: &Control, json: bool) {
    let mut view = RunView::new(json, true);
    // One reader at most, or an abandoned one would take the next session's line.
    let is_reading = Arc::new(AtomicBool::new(false));
    for event in events {
        view.show(&event);
        match event {
            Event::RunEnded { report, .. } => view.conclude(&report),
            Event::WaitingForInput if !is_reading.swap(true, Ordering::SeqCst) => {
                take_turn(control.clone(), is_reading.clone())
            }
            Event::ApprovalAsked { id, tool, input, .. } => {
                approve(control.clone(), id, tool, input)
            }
            _ => {}
        }
    }
}

fn take_turn(control: Control, is_reading: Arc<AtomicBool>) {
    std::thread::spawn(move || {
        let line = ask::turn();
        is_reading.store(false, Ordering::SeqCst);
        line.map_or_else(|| control.finish(), |line| control.send(line));
    });
}

fn approve(control: Control, id: u64, tool: String, input: Value) {
    static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    std::thread::spawn(move || {
        let _turn = ONE_AT_A_TIME.lock();
        match ask::approval(&tool, &input) {
            Some(allow) => drop(control.answer(id, allow)),
            None => control.cancel(),
        }
    });
}

fn conclude(report: &Report, json: bool) -> Exit {
    if json {
        view::json(report)
    } else {
        RunView::new(false, false).conclude(report)
    }
    report.status.into()
}

/// Ends a command that was stopped before there was a run to report.
fn stopped_early(json: bool) -> Exit {
    if json {
        view::json(&json!({ "status": Status::Cancelled, "steps": [] }));
    }
    Exit::Cancelled
}

fn records(project: &Project, file: &Path, args: &ForEachArgs) -> Result<ForEach, Refusal> {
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

async fn for_each(
    project: &Project,
    request: Request,
    each: ForEach,
    stop: impl Future<Output = ()>,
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
        if !ended.as_ref().is_ok_and(|report| report.status == Status::Completed) {
            status = Status::Failed;
        }
        if !json {
            return Some((record.index, ended));
        }
        runs.insert(record.index, ended.map_or_else(|it| view::refusal_json(&it), |it| json!(it)));
        None
    };
    let watched = control.clone();
    drive(
        batch.filter_map(|record| ready(note(record))),
        stop,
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
