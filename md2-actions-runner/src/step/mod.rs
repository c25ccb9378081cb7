//! An executor's link to the run.

mod approvals;
mod capture;
mod gate;
mod reporting;
mod turns;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use md2_actions_core::Limits;
use parking_lot::Mutex;

pub(crate) use capture::Capture;
pub use turns::Next;

use crate::run::{EventSender, JobContext, Shared, Stopwatch, TimeoutGuard};
use crate::watched::Watched;
use crate::{Conversation, Progress, StepError, Usage};

/// An executor's link to the run, for one attempt: progress, cancellation, tools, approvals, turns.
///
/// Clones are cheap, and can go to other tasks. Once the attempt has ended they report nothing,
/// and deny everything.
#[derive(Clone)]
pub struct Step(Arc<Inner>, Option<Arc<Observer>>);

type Observer = dyn Fn(&Progress) + Send + Sync;

struct Inner {
    job_context: Arc<JobContext>,
    limits: Limits,
    events: EventSender,
    stopped: Watched<bool>,
    /// Set once a policy has denied something.
    denial: Watched<Option<StepError>>,
    /// The stopwatch for the action's own timeout.
    stopwatch: Arc<Stopwatch>,
    timeout_guard: Arc<TimeoutGuard>,
    record: Mutex<Record>,
}

/// What a step has reported so far.
#[derive(Default)]
pub(crate) struct Record {
    pub(crate) capture: Capture,
    pub(crate) usage: Option<Usage>,
    pub(crate) conversation: Option<Conversation>,
    pub(crate) is_live: bool,
    /// Whether the executor has been told to finish.
    pub(crate) was_finished: bool,
    /// Set if the step's usage has exceeded a budget.
    pub(crate) exceeded: Option<StepError>,
    /// The files that a test kit's reply claims to have changed. Its workspace tracks none.
    pub(crate) changed_files: Option<Vec<String>>,
    /// Whether the agent was given `[hidden]` in place of a secret.
    pub(crate) has_masked_input: bool,
    held: reporting::Held,
    was_repaired: bool,
    /// The number of the last change that the host had reported when the conversation began.
    first_change: u64,
    tool_calls: u64,
}

impl Step {
    pub(crate) fn open(job_context: Arc<JobContext>, events: EventSender) -> Self {
        let limits = job_context.run.prepared.plan.catalog.host().limits();
        let runner = job_context.run.runner.clone();
        let stopwatch = Stopwatch::start(Duration::ZERO, runner.0.clock.now());
        let all = job_context.stopwatches.iter().chain([&stopwatch]).cloned().collect();
        let capture = Capture::new(limits.output_bytes, job_context.run.secrets().clone());
        let record = Record { capture, ..Record::default() };
        let inner = Inner {
            job_context,
            limits,
            events,
            stopped: Watched::default(),
            denial: Watched::new(None),
            stopwatch,
            timeout_guard: TimeoutGuard::working(runner, all).into(),
            record: Mutex::new(record),
        };
        Self(Arc::new(inner), None)
    }

    /// A clone of this step to pass to an inner executor. `observe` sees all that is reported to it.
    ///
    /// That includes the calls made through [`call_tool`](Self::call_tool). It sees them before
    /// secrets are hidden.
    #[must_use]
    pub fn observed(&self, observe: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        let outer = self.1.clone();
        let both = move |progress: &Progress| {
            observe(progress);
            outer.iter().for_each(|outer| outer(progress));
        };
        Self(self.0.clone(), Some(Arc::new(both)))
    }

    pub(crate) fn stopwatch(&self) -> &Stopwatch {
        &self.0.stopwatch
    }

    /// Awaits something that a person decides, for which no timeout counts the time.
    pub(crate) async fn for_person<T>(&self, decision: impl Future<Output = T>) -> T {
        let _pause = self.pause_timeouts();
        decision.await
    }

    #[cfg(feature = "testing")]
    pub(crate) fn location(&self) -> &crate::plan::Location {
        &self.0.job_context.location
    }

    #[cfg(feature = "testing")]
    pub(crate) fn note_changed(&self, files: Vec<String>) {
        self.0.record.lock().changed_files.get_or_insert_default().extend(files);
    }

    /// The attempt's id, for its events.
    pub(crate) fn id(&self) -> String {
        self.0.job_context.job.id.to_string()
    }

    pub(crate) fn run(&self) -> &Shared {
        &self.0.job_context.run
    }

    pub(crate) fn stop(&self) {
        self.0.stopped.update(|stopped| *stopped = true);
    }

    pub(crate) fn close(&self) -> Record {
        self.stop();
        self.0.timeout_guard.leave();
        let record = std::mem::take(&mut *self.0.record.lock());
        if record.is_live {
            self.run().control.discard_inputs();
        }
        record
    }

    /// Pauses the step's timeouts until the returned guard is dropped, for example when a program
    /// has exited and only its output is awaited.
    pub fn pause_timeouts(&self) -> Box<dyn Send + Sync> {
        Box::new(self.0.timeout_guard.clone().wait())
    }

    /// The name and value of each secret that this step names or inherits, for a program that
    /// inherits no environment.
    pub fn secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        let declared = self.run().prepared.secrets.declared.iter();
        let own = declared.filter(|(name, _)| self.0.job_context.job.secrets.contains(name));
        own.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The dollars that are left of the tightest budget around this step, if one limits cost.
    ///
    /// It is for an agent that reports its cost only at the end, and can stop by itself.
    pub fn usd_left(&self) -> Option<f64> {
        self.run().usage_tracker.usd_left(&self.0.job_context.job.budgets)
    }

    /// The host's limits.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// Whether the work should stop: the run was cancelled, the attempt timed out, or it is over.
    pub fn is_cancelled(&self) -> bool {
        self.0.stopped.read(|&stopped| stopped)
    }

    /// Waits until the work should stop.
    pub async fn cancelled(&self) {
        self.0.stopped.wait(|stopped| stopped.then_some(())).await;
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step")
            .field("action", &self.0.job_context.action().id)
            .finish_non_exhaustive()
    }
}
