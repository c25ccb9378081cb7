use std::fmt;

use md2_actions_core::{Code, Refusal};
use md2_actions_runner::{Request, Status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::entry;

/// An entry of the schedule file that starts an action at a time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Schedule {
    /// Its id.
    pub id: String,
    /// The action to run.
    pub action_id: String,
    /// The schedule's status.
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

/// The status of a [`Schedule`].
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
    pub(super) fn after(run: Status) -> Self {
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
    pub(super) fn of(entry: &Value) -> Option<Self> {
        if entry.get("kind").is_some_and(|kind| kind != "action") {
            return None;
        }
        let mut schedule = Self::deserialize(entry).ok()?;
        entry::unpack(&mut schedule.rest);
        Some(schedule)
    }

    pub(super) fn waiting_run(&self) -> Option<&str> {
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

    /// When it is due, unless its [`timestamp`](Self::timestamp) is not a time.
    pub fn time(&self) -> Option<std::time::SystemTime> {
        super::times::local_time(self.timestamp())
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
