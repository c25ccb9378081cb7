//! Runs that start at a set time, kept in md²'s schedule file.

mod due;
mod entry;
mod file;
mod model;
mod store;
#[cfg(test)]
mod tests;
mod times;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use md2_actions_core::{Code, Diagnostic, Refusal};
use md2_actions_runner::{Clock, Locks, Request, Status, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub(super) use due::DueSchedule;
pub use model::{Schedule, ScheduleStatus, ScheduleTrigger};
pub(crate) use store::schedule_file_name;

use crate::state::StateFolder;
use file::{Contents, Found, entries_of, find, parse};
use store::ScheduleFile;
use times::local_time;

/// The schedules of a project. Each fires at most once, however many processes watch.
#[derive(Clone)]
pub struct Schedules {
    clock: Arc<dyn Clock>,
    store: Arc<ScheduleFile>,
    /// A cache of the parsed file, which is read twice a second and seldom changes.
    last_read: Arc<Mutex<Arc<Contents>>>,
}

impl Schedules {
    pub(crate) fn new(
        root: &Path,
        actions_folder: &str,
        state: StateFolder,
        clock: impl Clock + 'static,
    ) -> Self {
        let store = ScheduleFile::new(root, actions_folder, state).into();
        Self { clock: Arc::new(clock), store, last_read: Arc::default() }
    }

    /// The schedules, in the file's order. Entries of other kinds or triggers are left out.
    ///
    /// # Errors
    /// If the file cannot be read, or does not parse.
    pub fn list(&self) -> Result<Vec<Schedule>, Refusal> {
        let now = |found: &Found| Schedule {
            // If the store has no status for it, its run may have completed since the file was read.
            status: self.real_status(found).unwrap_or(ScheduleStatus::Running),
            ..found.schedule.clone()
        };
        Ok(self.contents()?.schedules.iter().map(now).collect())
    }

    /// Warnings about entries that will not fire as their writer expects.
    ///
    /// # Errors
    /// If the file cannot be read, or does not parse.
    pub fn warnings(&self) -> Result<Vec<Diagnostic>, Refusal> {
        let contents = self.contents()?;
        let doubt = |found: &Found| {
            let Found { schedule, .. } = found;
            let (id, time) = (&schedule.id, schedule.timestamp());
            if schedule.status == ScheduleStatus::Pending && local_time(time).is_none() {
                return Some(Diagnostic::warning(Code::InvalidValue, due::no_time(schedule)));
            }
            if schedule.status != ScheduleStatus::Pending || !self.is_due(schedule) {
                return None;
            }
            let status = self.real_status(found)?;
            let message = format!("the schedule {id} was {status} before, and does not fire again");
            let warning = Diagnostic::warning(Code::Conflict, message);
            (status != ScheduleStatus::Pending)
                .then(|| warning.with_help("to run it again, give it another time or id"))
        };
        let doubt = contents.schedules.iter().filter_map(doubt);
        Ok(contents.slips.iter().cloned().chain(doubt).collect())
    }

    /// The warnings, or the reason why the file cannot be read, each with the file's name.
    pub(crate) fn all_warnings(&self) -> Vec<Diagnostic> {
        let as_warning = |problem: Diagnostic| Diagnostic::warning(problem.code, problem.message);
        let warnings = self
            .warnings()
            .unwrap_or_else(|refusal| refusal.diagnostics.into_iter().map(as_warning).collect());
        warnings.into_iter().map(|warning| warning.in_file(&self.store.name)).collect()
    }

    /// Adds a request that has been checked, and has its action's exact id.
    pub(crate) fn add(&self, request: &Request, at: &str) -> Result<Schedule, Refusal> {
        let due = local_time(at).ok_or_else(|| {
            Diagnostic::error(Code::InvalidValue, format!("`{at}` is not a time"))
                .with_help("write it like `2030-01-31 09:00`, and add `UTC`, `+01:00` or `Europe/Paris` if it is not local")
        })?;
        let suffix: String = std::iter::repeat_with(|| fastrand::digit(36)).take(8).collect();
        let now = Timestamp::from(self.clock.now());
        let mut entry = json!({
            "id": format!("schedule-{}-{suffix}", now.millis()),
            "kind": "action",
            "actionId": request.action,
            "createdAt": now,
            "status": ScheduleStatus::Pending,
            "trigger": { "type": "at", "timestamp": Timestamp::from(due) },
        });
        let is_input =
            |key: &str, value: &Value| !matches!(key, "action" | "wait") && *value != false;
        for (key, value) in json!(request)
            .as_object()
            .into_iter()
            .flatten()
            .filter(|input| is_input(input.0, input.1))
        {
            entry[key] = value.clone();
        }
        self.edit(|entries| {
            entries.push(entry.clone());
            find(entries, entry["id"].as_str().unwrap_or_default()).map(|found| found.schedule)
        })
    }

    /// Cancels a schedule that has not fired.
    ///
    /// # Errors
    /// If there is no such schedule, it is not pending, or the file cannot be updated.
    pub fn cancel(&self, id: &str) -> Result<Schedule, Refusal> {
        let status = ScheduleStatus::Cancelled;
        let found = self.edit(|entries| {
            let found = find(entries, id)?;
            let real = self.real_status(&found).unwrap_or(found.schedule.status);
            if real != ScheduleStatus::Pending {
                let message = format!("the schedule {id} is {real}, not pending");
                return Err(Refusal::new(Code::Conflict, message));
            }
            entries[found.index]["status"] = json!(status);
            Ok(found)
        })?;
        self.store.remember(&found.key, status)?;
        Ok(Schedule { status, ..found.schedule })
    }

    fn contents(&self) -> Result<Arc<Contents>, Refusal> {
        let (text, mut last) = (self.store.read()?, self.last_read.lock());
        if last.text != text {
            *last = Arc::new(Contents::of(text)?);
        }
        Ok(last.clone())
    }

    /// Whether a schedule is due. One with an invalid time counts as due, so that it gets reported.
    fn is_due(&self, schedule: &Schedule) -> bool {
        let now = self.clock.now();
        local_time(schedule.timestamp()).is_none_or(|due| due <= now)
    }

    /// A schedule's actual status: the file may lag behind, or have been restored by git. It is
    /// `None` if the file says running, but no process holds the schedule and the store has no
    /// status for it.
    fn real_status(&self, Found { schedule, key, .. }: &Found) -> Option<ScheduleStatus> {
        use ScheduleStatus::{Failed, Pending, Running};

        let is_claimed = || self.store.state.is_locked(&due::lock_name(schedule));
        if let Some(run_id) = schedule.waiting_run() {
            return Some(match self.store.run_status(run_id) {
                None | Some(Status::Waiting | Status::Running) => Running,
                Some(ended) => ScheduleStatus::after(ended),
            });
        }
        let noted = match schedule.status {
            Running if entry::is_run_by_md2(&schedule.rest) || is_claimed() => {
                return Some(Running);
            }
            Running => self.store.recall(key)?,
            Pending => self.store.recall(key).unwrap_or(Pending),
            ended => return Some(ended),
        };
        Some(if noted == Running && !is_claimed() { Failed } else { noted })
    }

    fn edit<T>(
        &self,
        mut change: impl FnMut(&mut Vec<Value>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let mut result = None;
        self.store.update(&mut |text| {
            // A store may call this again, so release the schedules that the previous call claimed.
            result = None;
            let mut file = parse(text)?;
            let entries = entries_of(&mut file)?;
            result = Some(change(entries)?);
            entries.iter_mut().filter(|entry| Schedule::of(entry).is_some()).for_each(entry::tidy);
            Ok(format!("{file:#}\n"))
        })?;
        result.ok_or_else(|| Refusal::new(Code::Io, "the schedule store made no update"))
    }
}

impl fmt::Debug for Schedules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schedules").finish_non_exhaustive()
    }
}
