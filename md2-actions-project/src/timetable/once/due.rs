//! From a schedule that falls due to the end of its run.

use std::fmt;

use md2_actions_core::{Code, Refusal};
use md2_actions_runner::{LockGuard, Locks, Request, Status};
use serde_json::{Value, json};

use super::file::{Found, schedules_in};
use super::local_time;
use super::{Schedule, ScheduleStatus, Schedules, entry};

/// A schedule that this process has claimed. If it is dropped before its `beginning`, it is
/// pending again. If it is dropped after that, unfinished, it ends as failed.
#[must_use = "a claimed schedule runs only if its request is started"]
pub(crate) struct DueSchedule {
    schedule: Schedule,
    key: String,
    pub(crate) schedules: Schedules,
    /// Tells other processes that the run's process is alive.
    _lock: LockGuard,
}

enum Change {
    Claim,
    Mark(ScheduleStatus),
}

pub(super) fn lock_name(schedule: &Schedule) -> String {
    format!("schedule:{}", schedule.id)
}

pub(super) fn no_time(schedule: &Schedule) -> String {
    format!("the schedule {} is for `{}`, which is not a time", schedule.id, schedule.timestamp())
}

impl Schedules {
    /// Claims what is due by the wall clock, and marks as failed what was running in a dead process.
    pub(crate) fn claim_due(&self) -> Result<Vec<DueSchedule>, Refusal> {
        let claimed = self.bring_up_to_date(true)?;
        claimed.iter().try_for_each(|due| due.remember(ScheduleStatus::Pending))?;
        Ok(claimed)
    }

    /// Writes the current status of the claimed schedules to the file.
    pub(crate) fn settle(&self) -> Result<(), Refusal> {
        self.bring_up_to_date(false).map(drop)
    }

    fn change_for(&self, found: &Found, may_claim: bool) -> Option<Change> {
        let is_running = found.schedule.status == ScheduleStatus::Running;
        let is_open = is_running || found.schedule.status == ScheduleStatus::Pending;
        let is_wanted = is_open && may_claim && self.is_due(&found.schedule);
        if !is_running && !is_wanted {
            return None;
        }
        match self.real_status(found).unwrap_or(ScheduleStatus::Failed) {
            ScheduleStatus::Pending if is_wanted => Some(Change::Claim),
            ScheduleStatus::Running => None,
            // Leave a file that git has restored unchanged, or `git stash pop` would be refused.
            status => is_running.then_some(Change::Mark(status)),
        }
    }

    fn bring_up_to_date(&self, may_claim: bool) -> Result<Vec<DueSchedule>, Refusal> {
        if self
            .contents()?
            .schedules
            .iter()
            .all(|found| self.change_for(found, may_claim).is_none())
        {
            return Ok(Vec::new());
        }
        self.edit(|entries| {
            let mut claimed = Vec::new();
            for found in schedules_in(entries) {
                let entry = &mut entries[found.index];
                match self.change_for(&found, may_claim) {
                    None => {}
                    Some(Change::Claim) => claimed.extend(self.claim(found, entry)?),
                    Some(Change::Mark(status)) => {
                        self.store.remember(&found.key, status)?;
                        entry["status"] = json!(status);
                    }
                }
            }
            // When several are overdue, those on one card must still run in the order of their times.
            claimed.sort_by_cached_key(|due| local_time(due.schedule.timestamp()));
            Ok(claimed)
        })
    }

    fn claim(&self, found: Found, entry: &mut Value) -> Result<Option<DueSchedule>, Refusal> {
        let locked = self.store.state.try_lock(&lock_name(&found.schedule), None);
        let Some(lock) = locked.map_err(|error| Refusal::new(Code::Io, error.to_string()))? else {
            return Ok(None);
        };
        let schedule = Schedule { status: ScheduleStatus::Running, ..found.schedule };
        entry["status"] = json!(schedule.status);
        entry::note_claim(entry);
        Ok(Some(DueSchedule { schedule, key: found.key, schedules: self.clone(), _lock: lock }))
    }
}

impl DueSchedule {
    /// The schedule.
    pub(crate) fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// The run to start.
    ///
    /// # Errors
    /// If the entry's time, context or inputs are malformed. Such an entry is claimed at once, so
    /// that it is reported and does not stay pending for ever.
    pub(crate) fn request(&self) -> Result<Request, Refusal> {
        if local_time(self.schedule.timestamp()).is_none() {
            return Err(Refusal::new(Code::InvalidValue, no_time(&self.schedule)));
        }
        self.schedule.request()
    }

    /// What notes that its run's first step is about to start. From then on it never fires again.
    pub(crate) fn beginning(&self) -> impl FnOnce() -> Result<(), Refusal> + use<> {
        let store = self.schedules.store.clone();
        let key = self.key.clone();
        move || store.remember(&key, ScheduleStatus::Running)
    }

    /// Records how its run ended. A refused run counts as [`Status::Failed`].
    ///
    /// The file is updated for many schedules at once, at the next [`Schedules::claim_due`] or
    /// [`Schedules::settle`].
    pub(crate) fn finish(self, status: Status) -> Result<(), Refusal> {
        self.remember(ScheduleStatus::after(status))
    }

    /// Records that its run waits for a person. The schedule stays running until that run ends.
    pub(crate) fn leave_waiting(self, run_id: &str) -> Result<(), Refusal> {
        self.schedules.edit(|entries| {
            // Someone may have deleted or reset the entry meanwhile, and a pasted copy has its id.
            let same_id = entries.iter_mut().filter(|entry| entry["id"] == self.schedule.id);
            if let Some(entry) = same_id.min_by_key(|entry| entry["status"] != "running") {
                entry[entry::WAITING_RUN] = run_id.into();
            }
            Ok(())
        })
    }

    fn remember(&self, status: ScheduleStatus) -> Result<(), Refusal> {
        self.schedules.store.remember(&self.key, status)
    }
}

impl fmt::Debug for DueSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DueSchedule").field(&self.schedule).finish()
    }
}
