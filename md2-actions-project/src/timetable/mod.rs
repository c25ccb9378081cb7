//! Runs that start at a set time: once, from the schedule file, or again and again, by an action's
//! own `schedule`. Each fires at most once, however many processes watch.
//!
//! How far a schedule has got is noted beside the journals, since git could revert a tracked file.
//! A burst of schedules therefore rewrites their file only twice a second.

mod once;
mod recurring;

use std::sync::{Arc, Weak};
use std::time::{Instant, SystemTime};

use md2_actions_core::{Catalog, Diagnostic, Refusal};
use md2_actions_runner::{Request, Status};

pub(crate) use once::schedule_file_name;
pub use once::{Schedule, ScheduleStatus, ScheduleTrigger, Schedules};
pub use recurring::RecurringRun;

use crate::state::StateFolder;
use once::DueSchedule;
use recurring::{Occurrence, Recurring};

/// One watcher's view of both kinds of schedule.
pub(crate) struct Timetable {
    once: Schedules,
    recurring: Recurring,
    /// The claims of schedules in the file share this, so that the last one knows that it is.
    open: Weak<()>,
}

/// The right to start one run.
pub(crate) enum Claim {
    Once { schedule: DueSchedule, at: Instant, open: Arc<()> },
    Recurring(Occurrence),
}

/// What has become of a claimed run.
pub(crate) enum Ending {
    Ran(Status),
    /// The run with this id waits for a person.
    Waits(String),
    /// The watcher stopped before the run's turn came.
    Unbegun,
}

impl Timetable {
    pub(crate) fn new(once: Schedules, state: StateFolder) -> Self {
        Self { once, recurring: Recurring::new(state), open: Weak::new() }
    }

    /// Claims what is due by the wall clock, and says what is wrong with the schedules. Call it
    /// often: one long timer would not notice that the machine slept.
    pub(crate) fn claim_due(&mut self, catalog: &Catalog) -> (Vec<Claim>, Vec<Diagnostic>) {
        let mut claims = Vec::new();
        let mut problems = match self.once.claim_due() {
            Ok(due) => {
                let open = self.open.upgrade().unwrap_or_default();
                self.open = Arc::downgrade(&open);
                let claim =
                    |schedule| Claim::Once { schedule, at: Instant::now(), open: open.clone() };
                claims.extend(due.into_iter().map(claim));
                self.once.all_warnings()
            }
            Err(refusal) => refusal.diagnostics,
        };
        match self.recurring.claim(catalog, SystemTime::now()) {
            Ok(due) => claims.extend(due.into_iter().map(Claim::Recurring)),
            Err(refusal) => problems.extend(refusal.diagnostics),
        }
        (claims, problems)
    }
}

impl Claim {
    /// What a message calls it.
    pub(crate) fn subject(&self) -> String {
        match self {
            Self::Once { schedule, .. } => format!("the schedule {}", schedule.schedule().id),
            Self::Recurring(occurrence) => format!("the schedule of `{}`", occurrence.action),
        }
    }

    /// The run to start, once what an earlier one has left running is ended.
    pub(crate) async fn request(&self) -> Result<Request, Refusal> {
        match self {
            Self::Once { schedule, .. } => schedule.request(),
            Self::Recurring(occurrence) => {
                occurrence.stop_orphans().await;
                Ok(Request::new(&occurrence.action))
            }
        }
    }

    /// Notes that its run has passed the checks.
    pub(crate) fn started(&mut self, run_id: &str) -> Result<(), Refusal> {
        match self {
            Self::Once { .. } => Ok(()),
            Self::Recurring(occurrence) => occurrence.began(run_id),
        }
    }

    /// What must be called right before its run's first step, if anything.
    pub(crate) fn beginning(&self) -> Option<impl FnOnce() -> Result<(), Refusal> + use<>> {
        match self {
            Self::Once { schedule, .. } => Some(schedule.beginning()),
            Self::Recurring(_) => None,
        }
    }

    pub(crate) fn end(self, ending: Ending) -> Result<(), Refusal> {
        let Self::Once { schedule, open, .. } = self else { return Ok(()) };
        let schedules = schedule.schedules.clone();
        match ending {
            Ending::Ran(status) => schedule.finish(status)?,
            Ending::Waits(run_id) => schedule.leave_waiting(&run_id)?,
            Ending::Unbegun => drop(schedule),
        }
        // The file is settled only after the last claim, since rewriting it for each would take
        // quadratic time.
        if Arc::into_inner(open).is_some() { schedules.settle() } else { Ok(()) }
    }
}
