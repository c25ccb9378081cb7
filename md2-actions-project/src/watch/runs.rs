//! The runs that a watcher starts.

use async_channel::Sender;
use md2_actions_core::Refusal;
use md2_actions_runner::{Event, Request, Run, Status};

use super::{Cause, WatchEvent};
use crate::timetable::{Claim, Ending};
use crate::{Backpressure, Followed, Project, Runs};

/// A run that is yet to be started.
pub(super) enum Due {
    Trigger(Box<Request>),
    Schedule(Box<Claim>),
}

/// Starts a watcher's runs, and passes their events on. Dropping it cancels them.
pub(super) struct Starter {
    pub(super) project: Project,
    pub(super) runs: Runs,
    pub(super) events: Sender<WatchEvent>,
}

impl Starter {
    pub(super) async fn run_to_end(&self, due: Due) {
        match due {
            Due::Trigger(request) => {
                let subject = request.context.paths().join(", ");
                if let Some(run) = self.start(Ok(*request), Cause::Trigger, &subject).await {
                    self.follow(run, None).await;
                }
            }
            Due::Schedule(mut claim) => {
                let request = self.request_of(&claim).await;
                let ending = match self.start(request, Cause::Schedule, &claim.subject()).await {
                    Some(run) => {
                        self.report(claim.started(run.id())).await;
                        self.follow(run, Some(&claim)).await
                    }
                    None => Ending::Ran(Status::Failed),
                };
                self.report(claim.end(ending)).await;
            }
        }
    }

    async fn request_of(&self, claim: &Claim) -> Result<Request, Refusal> {
        let mut request = claim.request().await?;
        if let Claim::Once { at, .. } = claim {
            request.context = self.project.current(request.context, *at)?;
        }
        Ok(request)
    }

    /// Starts a run and announces it, or else reports its refusal.
    async fn start(
        &self,
        request: Result<Request, Refusal>,
        cause: Cause,
        subject: &str,
    ) -> Option<Run> {
        let started = async {
            let request = request?;
            Ok::<_, Refusal>((self.project.start(request.clone()).await?, request))
        };
        match started.await {
            Ok((run, Request { action, context, .. })) => {
                let run_id = run.id().into();
                self.emit(WatchEvent::Started {
                    run_id,
                    action,
                    context,
                    cause,
                    control: run.control(),
                })
                .await;
                Some(run)
            }
            Err(mut refusal) => {
                for problem in
                    refusal.diagnostics.iter_mut().filter(|it| !it.message.contains(subject))
                {
                    problem.message = format!("{subject}: {}", problem.message);
                }
                self.report(Err(refusal)).await;
                None
            }
        }
    }

    async fn follow(&self, run: Run, claim: Option<&Claim>) -> Ending {
        let run_id = run.id().to_owned();
        let (fault, mut faults) = tokio::sync::oneshot::channel();
        let control = run.control();
        let beginning = claim.and_then(Claim::beginning);
        let on_start = move || {
            // A run whose start cannot be noted is cancelled, or its schedule could fire again.
            if let Some(Err(refusal)) = beginning.map(|begin| begin()) {
                control.cancel();
                let _ = fault.send(refusal);
            }
        };
        let mut follower = self.runs.spawn_with(run, Backpressure::Wait, Box::new(on_start));
        let mut has_begun = false;
        let mut status = Status::Failed;
        while let Ok(Some(news)) = follower.next().await {
            let Followed::Event(event) = news else { continue };
            match &event {
                Event::Started { .. } => has_begun = true,
                Event::RunEnded { report, .. } => status = report.status,
                _ => {}
            }
            self.emit(WatchEvent::Run { run_id: run_id.clone(), event }).await;
        }
        if let Ok(refusal) = faults.try_recv() {
            self.report(Err(refusal)).await;
        }
        match status {
            Status::Waiting => Ending::Waits(run_id),
            Status::Cancelled if self.runs.is_cancelled() && !has_begun => Ending::Unbegun,
            status => Ending::Ran(status),
        }
    }

    async fn report(&self, result: Result<(), Refusal>) {
        if let Err(refusal) = result {
            self.emit(WatchEvent::Problem(refusal)).await;
        }
    }

    async fn emit(&self, event: WatchEvent) {
        // This cannot fail: the receiver is part of the stream that polls this.
        let _ = self.events.send(event).await;
    }
}

impl Drop for Starter {
    fn drop(&mut self) {
        self.runs.cancel_all(false);
    }
}
