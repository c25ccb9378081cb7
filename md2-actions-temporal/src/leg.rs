//! The activity: one leg of a run, on the stock runner.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use md2_actions::run::Resume;
use md2_actions::{Catalog, Code, Control, Project, Refusal, Report, Run, Status};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, Semaphore, mpsc, oneshot};
use tokio::task::JoinError;

use crate::cards::CardLock;
use crate::definitions::digest;
use crate::journal::{self, Author, CLAIMED, Claimed, PageWriter};
use crate::messages::{ANSWER, CANCEL, FORCE, Leg, LegEnd, PATIENCE, Reply};
use crate::server::{Attributes, History, Server, decode};

pub(crate) const HEARTBEAT: Duration = Duration::from_secs(2);
/// The most diagnostics in a leg's result, which must stay a small payload.
const MAX_DIAGNOSTICS: usize = 100;

pub(crate) struct Legs {
    pub(crate) server: Server,
    pub(crate) project: Project,
    pub(crate) home: String,
    /// Shared by the worker's two task queues.
    pub(crate) jobs: Arc<Semaphore>,
}

/// Why this try at a leg ends, and Temporal makes another.
enum RetryReason {
    OtherDefinitions,
    /// This worker cannot go on with a run that is half done.
    Unfit(Refusal),
    CardIsBusy,
    Lost(&'static str),
    Server(tonic::Status),
}

impl From<tonic::Status> for RetryReason {
    fn from(status: tonic::Status) -> Self {
        Self::Server(status)
    }
}

#[activities]
impl Legs {
    #[activity(name = "md2-actions.leg")]
    pub(crate) async fn play(
        self: Arc<Self>,
        ctx: ActivityContext,
        leg: Leg,
    ) -> Result<LegEnd, ActivityError> {
        let run_id = ctx.info().workflow_id.clone().unwrap_or_default();
        let author =
            Author { leg: leg.number, has_left_home: !leg.is_at_home, attempt: ctx.info().attempt };
        // Dropping the run stops its steps, and leaves it for the next try to resume.
        let result = tokio::select! {
            biased;
            () = ctx.cancelled() => Err(RetryReason::Lost("its worker was stopped")),
            () = beat(&ctx) => Err(RetryReason::Lost("its worker was paused")),
            result = on_own_thread({
                let (legs, leg) = (self.clone(), leg.clone());
                async move { legs.take_turn(&run_id, author, &leg).await }
            }) => result,
        };
        result.map_err(|reason| {
            let leaves_home = leg.is_at_home
                && matches!(reason, RetryReason::OtherDefinitions | RetryReason::Unfit(_));
            let message = match reason {
                RetryReason::OtherDefinitions => {
                    format!("the worker {} has other definitions", self.home)
                }
                RetryReason::Unfit(why) => format!("the worker {} cannot go on: {why}", self.home),
                RetryReason::CardIsBusy => "another run has its card".into(),
                RetryReason::Lost(why) => why.into(),
                RetryReason::Server(status) => status.message().into(),
            };
            ApplicationFailure::builder(message).non_retryable(leaves_home).build().into()
        })
    }
}

/// Drives `work` on a thread of its own, and drops it there if the result is dropped.
///
/// A run may be busy with a large output for seconds on end. On the heartbeats' thread it would then
/// pass for lost, and so would each later try at it.
async fn on_own_thread<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (_is_wanted, dropped) = oneshot::channel::<Infallible>();
    let thread = tokio::task::spawn_blocking(move || {
        Handle::current().block_on(async {
            tokio::select! {
                biased;
                _ = dropped => None,
                result = work => Some(result),
            }
        })
    });
    match thread.await.map_err(JoinError::try_into_panic) {
        Ok(Some(result)) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        _ => std::future::pending().await,
    }
}

/// Sends heartbeats. Returns if this process was paused for so long that another worker may have
/// taken the leg.
async fn beat(ctx: &ActivityContext) {
    loop {
        let last = SystemTime::now();
        tokio::time::sleep(HEARTBEAT).await;
        if last.elapsed().is_ok_and(|gap| gap > PATIENCE) {
            return;
        }
        let _ = ctx.record_heartbeat(()).await;
    }
}

impl Legs {
    async fn take_turn(
        &self,
        run_id: &str,
        author: Author,
        leg: &Leg,
    ) -> Result<LegEnd, RetryReason> {
        let _job = self.jobs.acquire().await;
        let events = self.server.events(run_id).await?;
        let cancels = events.iter().filter(|event| is_cancel(event)).count();
        // Any worker may end a cancelled run. Otherwise a run whose definitions no worker has could
        // never be ended.
        let fitting =
            if cancels > 0 { Some(self.project.catalog()) } else { self.catalog_for(leg) };
        let Some(catalog) = fitting else { return self.give_way(run_id, leg, &events).await };
        let turn = leg.order.card.as_ref().map(|card| CardLock::new(&self.server, card, run_id));
        if let Some(turn) = &turn
            && !turn.take().await?
            && (cancels == 0 || leg.number > 0)
        {
            return Err(RetryReason::CardIsBusy);
        }
        let end = self.run_claimed(run_id, author, leg, &catalog, cancels).await?;
        if let Some(turn) = turn {
            turn.give_back().await?;
        }
        if !end.is_waiting {
            journal::close(&self.server, run_id).await?;
        }
        Ok(end)
    }

    /// Handles a leg whose definitions this worker lacks. It is left for another worker, unless it
    /// has not begun and a later answer is waiting behind it: then it is refused.
    async fn give_way(
        &self,
        run_id: &str,
        leg: &Leg,
        events: &[Attributes],
    ) -> Result<LegEnd, RetryReason> {
        let newest = events.iter().rev().find_map(reply_in).map(|reply| reply.token);
        if leg.reply.is_none()
            || newest == leg.token
            || journal::read(&self.server, run_id, u32::MAX).await?.last_leg == Some(leg.number)
        {
            return Err(RetryReason::OtherDefinitions);
        }
        let refusal =
            Refusal::new(Code::Conflict, "a later answer has taken the place of this one");
        Ok(LegEnd { refusal: Some(refusal), ..self.end_of(leg, Some(Status::Waiting)) })
    }

    fn end_of(&self, leg: &Leg, status: Option<Status>) -> LegEnd {
        LegEnd {
            number: leg.number,
            token: leg.token.clone(),
            is_waiting: status == Some(Status::Waiting),
            refusal: None,

            home: self.home.clone(),
        }
    }

    fn catalog_for(&self, Leg { order, reply, .. }: &Leg) -> Option<Catalog> {
        let wanted = reply.as_ref().map_or(&order.definitions, |reply| &reply.definitions);
        let fitting = |catalog: Catalog| {
            digest(&catalog, &order.request.action)
                .is_ok_and(|own| own == *wanted)
                .then_some(catalog)
        };
        fitting(self.project.catalog()).or_else(|| fitting(self.project.reload()))
    }

    async fn run_claimed(
        &self,
        run_id: &str,
        author: Author,
        leg: &Leg,
        catalog: &Catalog,
        cancels: usize,
    ) -> Result<LegEnd, RetryReason> {
        let (mut writer, contents) = PageWriter::claim(&self.server, run_id, author).await?;
        let has_begun = contents.last_leg == Some(leg.number);
        let record = contents.into_record(false);
        let status = record.as_ref().map(|record| record.status);
        let mut end = self.end_of(leg, status);
        // The last try finished the leg, but its worker was lost before it could report that.
        if has_begun && status != Some(Status::Interrupted) {
            return Ok(end);
        }
        if status.is_none() && cancels > 0 {
            writer.write_cancelled(&leg.order.request).await?;
            return Ok(end);
        }
        let (faults, mut fault) = mpsc::unbounded_channel();
        let claimed = Claimed { writer: Arc::new(Mutex::new(writer)), record, faults };
        let result = CLAIMED.scope(claimed, async {
            let run = self.take_up(run_id, leg, catalog, status, cancels > 0).await?;
            Ok::<_, Refusal>(self.finish(run).await)
        });
        tokio::select! {
            Some(fault) = fault.recv() => return Err(fault.into()),
            result = result => match result {
                Ok(report) => end.is_waiting = report.status == Status::Waiting,
                Err(refusal) if status == Some(Status::Interrupted) => return Err(RetryReason::Unfit(refusal)),
                Err(refusal) => end.refusal = Some(refusal),
            },
        }

        if let Some(refusal) = &mut end.refusal {
            refusal.diagnostics.truncate(MAX_DIAGNOSTICS);
        }
        Ok(end)
    }

    async fn take_up(
        &self,
        run_id: &str,
        leg: &Leg,
        catalog: &Catalog,
        status: Option<Status>,
        is_cancelled: bool,
    ) -> Result<Run, Refusal> {
        let runner = self.project.runner();
        if status.is_none() {
            let mut request = leg.order.request.clone();
            request.context = self.project.complete(request.context)?;
            return runner.start_as(catalog, request, run_id).await;
        }
        if is_cancelled {
            return runner.cancel(catalog, run_id).await;
        }
        if let Some(reply) = &leg.reply {
            let answered = runner
                .answer(catalog, run_id, reply.question.as_deref(), reply.answer.clone(), false)
                .await;
            // If the answer is refused and the run is not waiting, an earlier try gave the answer
            // and was then lost. The run is resumed below.
            if answered.is_ok() || status == Some(Status::Waiting) {
                return answered;
            }
        }
        runner.resume(catalog, run_id, Resume::new().as_recorded()).await
    }

    /// Runs the leg to its end, and passes cancels and answers on.
    async fn finish(&self, run: Run) -> Report {
        let (history, control) = (self.server.follow(run.id()), run.control());
        tokio::select! {
            report = run => report,
            never = pass_on_signals(history, control) => match never {},
        }
    }
}

/// Passes on each answer to an open question, and each cancel, in the workflow's history. Temporal's
/// own cancellation will not do: an activity can be cancelled only once, and is then not tried again.
async fn pass_on_signals(mut history: History, control: Control) -> Infallible {
    loop {
        let Ok(Some(events)) = history.next().await else {
            tokio::time::sleep(HEARTBEAT).await;
            continue;
        };
        for reply in events.iter().filter_map(reply_in) {
            if let Some(question) = &reply.question {
                control.reply(question, reply.answer);
            }
        }
        for event in events.iter().filter(|event| is_cancel(event)) {
            if is_forced(event) { control.force_cancel() } else { control.cancel() }
        }
    }
}

fn is_forced(cancel: &Attributes) -> bool {
    let Attributes::WorkflowExecutionSignaledEventAttributes(signal) = cancel else { return false };
    decode::<String>(signal.input.as_ref()).is_ok_and(|token| token.starts_with(FORCE))
}

fn is_cancel(event: &Attributes) -> bool {
    match event {
        Attributes::WorkflowExecutionSignaledEventAttributes(signal) => {
            signal.signal_name == CANCEL
        }
        other => matches!(other, Attributes::WorkflowExecutionCancelRequestedEventAttributes(_)),
    }
}

fn reply_in(event: &Attributes) -> Option<Reply> {
    let Attributes::WorkflowExecutionSignaledEventAttributes(signal) = event else { return None };
    decode(signal.input.as_ref()).ok().filter(|_| signal.signal_name == ANSWER)
}
