//! `run` and `resume`.

use std::collections::BTreeMap;
use std::pin::{Pin, pin};

use futures::future::Fuse;
use futures::{FutureExt, StreamExt};
use md2_actions::internal::read_text;
use md2_actions::{
    Code, Control, Diagnostic, Event, ForEach, Form, Project, Refusal, Report, Request, Run,
    RunError, Status,
};
use serde_json::{Value, json};

use super::{Outcome, ask, interrupted};
use crate::Exit;
use crate::arguments::{ForEachArgs, RunArgs};
use crate::view::{self, BatchView, RunView};

const MAX_DATA_BYTES: usize = 256 << 20;

pub(super) async fn run(project: &Project, args: RunArgs, json: bool) -> Outcome {
    let (runner, catalog) = (project.runner(), project.catalog());
    let mut request = request_of(project, &args).await?;
    if args.dry_run {
        let steps = runner.dry_run(&catalog, request).await?;
        if json {
            view::json(&json!({ "steps": steps }))
        } else {
            view::dry_run(&steps)
        }
        return Ok(Exit::Success);
    }
    let mut stop = pin!(interrupted()?.fuse());
    if args.generate {
        request = tokio::select! {
            () = &mut stop => return Ok(Exit::Cancelled),
            generated = runner.generate(&catalog, request) => match generated {
                Ok(request) => request,
                Err(RunError::Refused(refusal)) => return Err(refusal),
                Err(RunError::Failed(report)) => return Ok(conclude(&report, &mut RunView::new(json, false), json)),
                Err(error) => return Err(Refusal::new(Code::InvalidParam, error.to_string())),
            },
        };
    }
    if ask::is_terminal() && !json {
        ask::missing_values(&Form::new(&catalog, &request.action)?, &mut request)?;
    }
    match &args.each.for_each {
        Some(_) => for_each(project, request, &args.each, stop, json).await,
        None => Ok(follow(project.start(request.interactive(true)).await?, stop, json).await),
    }
}

pub(super) async fn resume(project: &Project, run_id: &str, json: bool) -> Outcome {
    let stop = pin!(interrupted()?.fuse());
    Ok(follow(project.runner().resume(&project.catalog(), run_id, true).await?, stop, json).await)
}

async fn request_of(project: &Project, args: &RunArgs) -> Result<Request, Refusal> {
    let Some(run_id) = &args.follow_up else {
        return Ok(args.request.resolve(project)?.wait(!args.no_wait));
    };
    let earlier = project.runner().follow_up(run_id, "").await?;
    let agent_differs =
        args.request.agent.is_some() && args.request.agent != earlier.overrides.agent;
    if project.catalog().find(&args.request.action)?.id != earlier.action || agent_differs {
        let agent = earlier.overrides.agent.unwrap_or_default();
        return Err(Refusal::new(
            Code::CannotResume,
            format!("the run {run_id} was of `{}`, with the agent `{agent}`", earlier.action),
        ));
    }
    Ok(args.request.add_to(earlier, project)?.wait(!args.no_wait))
}

/// Shows a run as it goes, and passes on what the person says.
async fn follow(run: Run, mut stop: Pin<&mut Fuse<impl Future<Output = ()>>>, json: bool) -> Exit {
    let (control, mut events, mut view) = (run.control(), run.events(), RunView::new(json, true));
    // One reader at most, or an abandoned one would take the next session's line.
    let mut reader = futures::future::pending().boxed();
    let mut is_reading = false;
    loop {
        let event = tokio::select! {
            biased;
            () = &mut stop => { control.cancel(); continue }
            () = &mut reader, if is_reading => { is_reading = false; continue }
            event = events.next() => event,
        };
        let Some(event) = event else { return Exit::Failure };
        view.show(&event);
        match event {
            Event::RunEnded { report, .. } => return conclude(&report, &mut view, json),
            Event::WaitingForInput if !is_reading => {
                (reader, is_reading) = (take_turn(control.clone()).boxed(), true)
            }
            Event::ApprovalAsked { id, tool, input, .. } => {
                approve(control.clone(), id, tool, input)
            }
            _ => {}
        }
    }
}

async fn take_turn(control: Control) {
    match tokio::task::spawn_blocking(ask::turn).await {
        Ok(Some(line)) => control.send(line),
        _ => control.finish(),
    }
}

fn approve(control: Control, id: u64, tool: String, input: Value) {
    static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    tokio::task::spawn_blocking(move || {
        let _turn = ONE_AT_A_TIME.lock();
        match ask::approval(&tool, &input) {
            Some(allow) => drop(control.answer(id, allow)),
            None => control.cancel(),
        }
    });
}

fn conclude(report: &Report, view: &mut RunView, json: bool) -> Exit {
    if json {
        view::json(report)
    } else {
        view.conclude(report)
    }
    report.status.into()
}

fn records(project: &Project, args: &ForEachArgs) -> Result<ForEach, Refusal> {
    let file = args.for_each.clone().unwrap_or_default();
    let read = || {
        let text = read_text(&project.root().join(&file), MAX_DATA_BYTES)?;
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
    args: &ForEachArgs,
    mut stop: Pin<&mut Fuse<impl Future<Output = ()>>>,
    json: bool,
) -> Outcome {
    let (catalog, each) = (project.catalog(), records(project, args)?);
    catalog.find(&request.action)?;
    let mut view = BatchView::new(each.count(), json);
    let mut batch = project.runner().for_each(&catalog, request, each);
    let (control, mut runs, mut status) = (batch.control(), BTreeMap::new(), Status::Completed);
    loop {
        let record = tokio::select! {
            biased;
            () = &mut stop => { control.cancel(); continue }
            record = batch.next() => record,
        };
        let Some(record) = record else { break };
        let ended = match record.event {
            Ok(Event::RunEnded { report, .. }) => Ok(report),
            Ok(_) => continue,
            Err(refusal) => Err(refusal),
        };
        if !ended.as_ref().is_ok_and(|report| report.status == Status::Completed) {
            status = Status::Failed;
        }
        view.record_ended(record.index, ended.as_deref());
        if json {
            runs.insert(
                record.index,
                ended.map_or_else(|refusal| view::refusal_json(&refusal), |report| json!(report)),
            );
        }
    }
    let status = if control.is_cancelled() { Status::Cancelled } else { status };
    if json {
        view::json(&json!({ "status": status, "runs": runs.values().collect::<Vec<_>>() }))
    } else {
        view.conclude(status)
    }
    Ok(status.into())
}
