//! Runs that start at a set time, kept in md²'s schedule file.

mod entry;

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use md2_actions_core::{Catalog, Code, Diagnostic, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::queue::Ticket;
use crate::runner::random_suffix;
use crate::{Request, Runner, Status, Timestamp};

/// Where the schedule file is kept. Several processes may share one.
pub trait ScheduleStore: Send + Sync {
    /// The file's text, which is empty if there is no file.
    ///
    /// # Errors
    /// If it cannot be read.
    fn read(&self) -> Result<String, Refusal>;

    /// Replaces the text by what `change` makes of it, whole or not at all, with no other update between.
    ///
    /// # Errors
    /// If `change` fails, or the file cannot be written.
    fn update(
        &self,
        change: &mut dyn FnMut(&str) -> Result<String, Refusal>,
    ) -> Result<(), Refusal>;

    /// The state of a run that a schedule was [left waiting](DueSchedule::leave_waiting) for.
    ///
    /// With `None`, the schedule stays running.
    fn run_status(&self, run_id: &str) -> Option<Status> {
        let _ = run_id;
        None
    }

    /// The moment that a time in the file stands for. The default reads only UTC.
    fn parse_time(&self, text: &str) -> Option<SystemTime> {
        let parse = |text: &str| humantime::parse_rfc3339_weak(text).ok();
        parse(text).or_else(|| parse(&format!("{}:00", text.trim_end_matches('Z'))))
    }
}

/// An entry of the schedule file that starts an action at a time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Schedule {
    /// Its id.
    pub id: String,
    /// The action to run.
    pub action_id: String,
    /// How far it has got.
    pub status: ScheduleStatus,
    /// When it is due.
    pub trigger: ScheduleTrigger,
    /// Its other keys: the context, the run's inputs, and whatever other programs keep there.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// When a [`Schedule`] is due.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ScheduleTrigger {
    /// At one moment.
    #[non_exhaustive]
    At {
        /// The moment, in ISO 8601.
        timestamp: String,
    },
}

/// How far a [`Schedule`] has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ScheduleStatus {
    /// It has not fired.
    Pending,
    /// Its run is under way, or waits for a person.
    Running,
    /// Its run completed.
    Completed,
    /// Its run was refused or failed, or its process died.
    Failed,
    /// It, or its run, was cancelled.
    Cancelled,
}

impl ScheduleStatus {
    fn after(run: Status) -> Self {
        match run {
            Status::Completed => Self::Completed,
            Status::Cancelled => Self::Cancelled,
            _ => Self::Failed,
        }
    }
}

impl fmt::Display for ScheduleStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Schedule {
    /// The schedule that an entry is, unless it is of another kind or trigger.
    fn of(entry: &Value) -> Option<Self> {
        let is_action = entry.get("kind").is_none_or(|kind| kind == "action");
        let mut schedule = is_action.then(|| Self::deserialize(entry).ok())??;
        entry::unpack(&mut schedule.rest);
        Some(schedule)
    }

    fn waiting_run(&self) -> Option<&str> {
        self.rest
            .get(entry::WAITING_RUN)?
            .as_str()
            .filter(|_| self.status == ScheduleStatus::Running)
    }

    /// When it is due, as the file has it.
    pub fn timestamp(&self) -> &str {
        let ScheduleTrigger::At { timestamp } = &self.trigger;
        timestamp
    }

    /// The run that it starts.
    ///
    /// # Errors
    /// If the entry's context or inputs are malformed.
    pub fn request(&self) -> Result<Request, Refusal> {
        let mut fields = self.rest.clone();
        fields.insert("action".into(), self.action_id.as_str().into());
        let request = entry::request(fields).map(|request| request.interactive(false).wait(true));
        request.map_err(|error| {
            Refusal::new(
                Code::InvalidValue,
                format!("the schedule {} is malformed: {error}", self.id),
            )
        })
    }
}

/// The schedules of a project. Each fires at most once, however many processes watch.
#[derive(Clone)]
pub struct Schedules {
    runner: Runner,
    store: Arc<dyn ScheduleStore>,
}

/// A schedule that this process has claimed. If it is dropped unfinished, it ends as failed.
#[must_use = "a claimed schedule never fires again"]
pub struct DueSchedule {
    schedule: Schedule,
    schedules: Schedules,
    /// Tells other processes that the run's process is alive.
    _ticket: Ticket,
}

impl Schedules {
    /// The schedules in `store`, on the runner's clock and locks.
    pub fn new(runner: &Runner, store: impl ScheduleStore + 'static) -> Self {
        Self { runner: runner.clone(), store: Arc::new(store) }
    }

    /// The schedules, in the file's order. Entries of other kinds or triggers are left out.
    ///
    /// # Errors
    /// If the file cannot be read, or does not parse.
    pub fn list(&self) -> Result<Vec<Schedule>, Refusal> {
        let now = |schedule: Schedule| Schedule {
            status: self.end_of_wait(&schedule).unwrap_or(schedule.status),
            ..schedule
        };
        Ok(self.stored()?.into_iter().map(now).collect())
    }

    fn stored(&self) -> Result<Vec<Schedule>, Refusal> {
        Ok(entries_of(&mut parse(&self.store.read()?)?)?.iter().filter_map(Schedule::of).collect())
    }

    /// The status of a schedule whose run has waited and ended. Any process may have ended it.
    fn end_of_wait(&self, schedule: &Schedule) -> Option<ScheduleStatus> {
        let run = self.store.run_status(schedule.waiting_run()?)?;
        (!matches!(run, Status::Waiting | Status::Running)).then(|| ScheduleStatus::after(run))
    }

    /// Checks a request as a run would, and adds it for an ISO 8601 time.
    ///
    /// # Errors
    /// If the time is not one, the run would be refused, or the file cannot be updated.
    pub async fn add(
        &self,
        catalog: &Catalog,
        request: impl Into<Request>,
        at: &str,
    ) -> Result<Schedule, Refusal> {
        let request = request.into().interactive(false);
        let due = self.store.parse_time(at).ok_or_else(|| {
            Diagnostic::error(Code::InvalidValue, format!("`{at}` is not a time"))
                .with_help("write it like `2030-01-31 09:00` or `2030-01-31T09:00:00Z`")
        })?;
        self.runner.check(catalog, request.clone()).await?;
        let now = Timestamp::from(self.runner.0.clock.now());
        let mut entry = json!({
            "id": format!("schedule-{}-{}", now.millis(), random_suffix(8)),
            "kind": "action",
            "actionId": catalog.find(&request.action)?.id,
            "createdAt": now,
            "status": ScheduleStatus::Pending,
            "trigger": { "type": "at", "timestamp": Timestamp::from(due) },
        });
        let is_input =
            |key: &str, value: &Value| !matches!(key, "action" | "wait") && *value != false;
        for (key, value) in
            json!(request).as_object().into_iter().flatten().filter(|it| is_input(it.0, it.1))
        {
            entry[key] = value.clone();
        }
        self.edit(|entries| {
            entries.push(entry.clone());
            find(entries, entry["id"].as_str().unwrap_or_default()).map(|found| found.1)
        })
    }

    /// Cancels a schedule that has not fired.
    ///
    /// # Errors
    /// If there is no such schedule, it is not pending, or the file cannot be updated.
    pub fn cancel(&self, id: &str) -> Result<Schedule, Refusal> {
        self.edit(|entries| match find(entries, id)? {
            (entry, schedule) if schedule.status == ScheduleStatus::Pending => {
                Ok(mark(entry, schedule, ScheduleStatus::Cancelled))
            }
            (_, schedule) => Err(Refusal::new(
                Code::Conflict,
                format!("the schedule {id} is {}, not pending", schedule.status),
            )),
        })
    }

    /// Claims what is due by the wall clock, and marks as failed what was running in a dead process.
    ///
    /// Call it every second or so: one long timer would not notice a laptop's sleep.
    ///
    /// # Errors
    /// If the file cannot be read or updated, or does not parse.
    pub fn claim_due(&self) -> Result<Vec<DueSchedule>, Refusal> {
        let (queue, now) = (&self.runner.0.queue, self.runner.0.clock.now());
        let lock_name = |schedule: &Schedule| format!("schedule:{}", schedule.id);
        let needs_care = |schedule: &Schedule| match schedule.status {
            ScheduleStatus::Pending => {
                self.store.parse_time(schedule.timestamp()).is_none_or(|due| due <= now)
            }
            ScheduleStatus::Running if schedule.waiting_run().is_some() => {
                self.end_of_wait(schedule).is_some()
            }
            ScheduleStatus::Running => {
                !entry::is_run_by_md2(&schedule.rest) && !queue.is_held(&lock_name(schedule))
            }
            _ => false,
        };
        if !self.stored()?.iter().any(needs_care) {
            return Ok(Vec::new());
        }
        self.edit(|entries| {
            let mut claimed = Vec::new();
            for entry in entries {
                let Some(schedule) = Schedule::of(entry).filter(needs_care) else { continue };
                let mut ticket = queue.join(lock_name(&schedule), None);
                if schedule.status == ScheduleStatus::Running {
                    let status = self.end_of_wait(&schedule).unwrap_or(ScheduleStatus::Failed);
                    mark(entry, schedule, status);
                } else if ticket
                    .try_acquire()
                    .map_err(|error| Refusal::new(Code::Io, error.to_string()))?
                {
                    let schedule = mark(entry, schedule, ScheduleStatus::Running);
                    entry::note_claim(entry);
                    claimed.push(DueSchedule {
                        schedule,
                        schedules: self.clone(),
                        _ticket: ticket,
                    });
                }
            }
            Ok(claimed)
        })
    }

    fn edit<T>(
        &self,
        mut change: impl FnMut(&mut Vec<Value>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let mut result = None;
        self.store.update(&mut |text| {
            let mut file = parse(text)?;
            let entries = entries_of(&mut file)?;
            result = Some(change(entries)?);
            entries.iter_mut().filter(|entry| Schedule::of(entry).is_some()).for_each(entry::tidy);
            Ok(format!("{file:#}\n"))
        })?;
        result.ok_or_else(|| Refusal::new(Code::Io, "the schedule store made no update"))
    }
}

impl DueSchedule {
    /// The schedule.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// The run to start.
    ///
    /// # Errors
    /// If the entry's time, context or inputs are malformed. Such an entry is claimed at once, so
    /// that it is reported and does not stay pending for ever.
    pub fn request(&self) -> Result<Request, Refusal> {
        let (id, time) = (&self.schedule.id, self.schedule.timestamp());
        if self.schedules.store.parse_time(time).is_none() {
            let message = format!("the schedule {id} is for `{time}`, which is not a time");
            return Err(Refusal::new(Code::InvalidValue, message));
        }
        self.schedule.request()
    }

    /// Records how its run ended. A refused run counts as [`Status::Failed`].
    ///
    /// # Errors
    /// If the file cannot be updated.
    pub fn finish(self, status: Status) -> Result<(), Refusal> {
        self.note("status", json!(ScheduleStatus::after(status)))
    }

    /// Records that its run waits for a person. The schedule stays running until that run ends.
    ///
    /// # Errors
    /// If the file cannot be updated.
    pub fn leave_waiting(self, run_id: &str) -> Result<(), Refusal> {
        self.note(entry::WAITING_RUN, run_id.into())
    }

    fn note(&self, key: &str, value: Value) -> Result<(), Refusal> {
        self.schedules.edit(|entries| {
            // Someone may have deleted or reset the entry meanwhile, and a pasted copy has its id.
            let same_id = entries.iter_mut().filter(|entry| entry["id"] == self.schedule.id);
            if let Some(entry) = same_id.min_by_key(|entry| entry["status"] != "running") {
                entry[key] = value.clone();
            }
            Ok(())
        })
    }
}

fn parse(text: &str) -> Result<Value, Refusal> {
    if text.trim().is_empty() {
        return Ok(json!({}));
    }
    serde_json::from_str(text).map_err(|error| malformed(&error))
}

fn entries_of(file: &mut Value) -> Result<&mut Vec<Value>, Refusal> {
    let entries = file
        .as_object_mut()
        .and_then(|file| file.entry("schedules").or_insert(json!([])).as_array_mut());
    entries.ok_or_else(|| malformed(&"it needs a list of `schedules`"))
}

fn malformed(why: &dyn fmt::Display) -> Refusal {
    Refusal::new(
        Code::Syntax,
        format!("the schedule file does not parse, and is left as it is: {why}"),
    )
}

fn find<'a>(entries: &'a mut [Value], id: &str) -> Result<(&'a mut Value, Schedule), Refusal> {
    let found = entries
        .iter_mut()
        .filter(|entry| entry["id"] == id)
        .find_map(|entry| Schedule::of(entry).map(|it| (entry, it)));
    found.ok_or_else(|| Refusal::new(Code::NotFound, format!("there is no schedule {id}")))
}

fn mark(entry: &mut Value, schedule: Schedule, status: ScheduleStatus) -> Schedule {
    entry["status"] = json!(status);
    Schedule { status, ..schedule }
}

impl fmt::Debug for Schedules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schedules").finish_non_exhaustive()
    }
}

impl fmt::Debug for DueSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DueSchedule").field(&self.schedule).finish()
    }
}
