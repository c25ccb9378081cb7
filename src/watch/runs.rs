//! The runs that a watcher starts.

use std::sync::Arc;

use async_channel::Sender;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::sync::watch;

use super::{Cause, WatchEvent};
use crate::{DueSchedule, Event, Project, Request, Run, Status};

/// A run that is yet to be started.
pub(super) struct Due {
    pub(super) request: Request,
    pub(super) schedule: Option<DueSchedule>,
    pub(super) has_live_events: bool,
}

/// A run's events: live and each with its step, or else one step at a time.
pub(crate) fn events_of(run: Run, is_live: bool) -> BoxStream<'static, (Option<Arc<str>>, Event)> {
    if is_live {
        run.live_events().map(|live| (live.step, live.event)).boxed()
    } else {
        run.events().map(|event| (None, event)).boxed()
    }
}

/// `stops` counts how often the watcher has been told to stop. Each time is a cancel.
pub(super) async fn run_to_end(
    project: Project,
    Due { request, schedule, has_live_events }: Due,
    events: Sender<WatchEvent>,
    mut stops: watch::Receiver<u32>,
) {
    let emit = async |event| drop(events.send(event).await);
    let cause = if schedule.is_some() { Cause::Schedule } else { Cause::Trigger };
    let (action, mut context) = (request.action.clone(), request.context.clone());
    let started = async {
        if cause == Cause::Schedule {
            context = project.current(context.clone())?;
        }
        project.start(request.context(context.clone())).await
    };
    let (mut status, mut run_id) = (Status::Failed, String::new());
    match started.await {
        Err(refusal) => emit(WatchEvent::Problem(refusal)).await,
        Ok(run) => {
            let (control, mut cancels) = (run.control(), 0);
            run_id = run.id().into();
            emit(WatchEvent::Started {
                run_id: run_id.clone(),
                action,
                context,
                cause,
                control: control.clone(),
            })
            .await;
            let mut run = events_of(run, has_live_events);
            loop {
                let next = tokio::select! {
                    biased;
                    true = async { stops.wait_for(|&stops| stops > cancels).await.is_ok() } => {
                        // A run that someone has cancelled already may still do its `finally`.
                        if cancels > 0 || !control.is_cancelled() {
                            control.cancel();
                        }
                        cancels += 1;
                        continue;
                    }
                    next = run.next() => next,
                };
                let Some((step, event)) = next else { break };
                if let Event::RunEnded { report, .. } = &event {
                    status = report.status;
                }
                emit(WatchEvent::Run { run_id: run_id.clone(), step, event }).await;
            }
        }
    }
    let noted = schedule.map(|schedule| match status {
        Status::Waiting => schedule.leave_waiting(&run_id),
        _ => schedule.finish(status),
    });
    if let Some(Err(refusal)) = noted {
        emit(WatchEvent::Problem(refusal)).await;
    }
}
