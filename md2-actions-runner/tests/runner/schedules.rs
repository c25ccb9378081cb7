//! Runs that start at a set time.

use std::sync::{Arc, Mutex};

use md2_actions_core::{Code, Refusal};
use md2_actions_runner::testing::Kit;
use md2_actions_runner::{
    Clock, Request, Schedule, ScheduleStatus, ScheduleStore, Schedules, Status,
};
use serde_json::{Value, json};

use crate::support::*;

/// One minute after the fake clock's start.
const SOON: &str = "2030-01-01T00:01:00Z";

/// What processes share: the schedule file, and locks.
#[derive(Clone, Default)]
struct Disk(Arc<Mutex<String>>, SharedLocks);

impl ScheduleStore for Disk {
    fn read(&self) -> Result<String, Refusal> {
        Ok(self.0.lock().unwrap().clone())
    }

    fn update(
        &self,
        change: &mut dyn FnMut(&str) -> Result<String, Refusal>,
    ) -> Result<(), Refusal> {
        let mut text = self.0.lock().unwrap();
        *text = change(&text)?;
        Ok(())
    }
}

struct Process {
    kit: Kit,
    schedules: Schedules,
}

impl Process {
    fn on(disk: &Disk) -> Self {
        let args = json!([{ "name": "n", "type": "number" }]);
        let kit = kit([agent("a", json!({ "args": args, "label": "Build" }))])
            .with_runner(|runner| runner.locks(disk.1.clone()));
        Self { schedules: Schedules::new(kit.runner(), disk.clone()), kit }
    }

    fn add(&self, request: impl Into<Request>, at: &str) -> Result<Schedule, Refusal> {
        self.kit.block_on(self.schedules.add(self.kit.catalog(), request, at))
    }

    /// How many schedules it claims once this many more seconds have passed.
    fn claims_after(&self, seconds: u32) -> usize {
        self.kit.clock().advance(seconds * SECOND);
        self.schedules.claim_due().unwrap().len()
    }

    fn status(&self) -> ScheduleStatus {
        self.schedules.list().unwrap()[0].status
    }
}

#[test]
fn a_schedule_fires_when_it_is_due_with_the_inputs_that_it_was_given() {
    let process = Process::on(&Disk::default());
    let with_inputs =
        |name| Request::new(name).context(card("new")).arg("n", 1).prompt("go").agent("codex");
    process.add(with_inputs("Build"), SOON).unwrap();
    assert_eq!(process.claims_after(59), 0);
    process.kit.clock().advance(SECOND);
    let due = process.schedules.claim_due().unwrap().remove(0);
    assert_eq!(due.schedule().request().unwrap(), with_inputs("a"));
    assert_eq!((process.claims_after(1), process.status()), (0, ScheduleStatus::Running));
    due.finish(Status::Completed).unwrap();
    assert_eq!((process.claims_after(1), process.status()), (0, ScheduleStatus::Completed));
}

#[test]
fn it_goes_by_the_wall_clock_and_fires_once_when_that_jumps_back() {
    let process = Process::on(&Disk::default());
    let (clock, start) = (process.kit.clock(), process.kit.clock().now());
    process.add("a", SOON).unwrap();
    clock.set(start + 3600 * SECOND);
    assert_eq!(process.claims_after(0), 1);
    clock.set(start);
    assert_eq!(process.claims_after(3600), 0);
}

#[test]
fn two_watchers_fire_it_once_and_the_survivor_marks_it_failed() {
    let disk = Disk::default();
    Process::on(&disk).add("a", "2020-01-01 09:00").unwrap();
    let (first, second) = (Process::on(&disk), Process::on(&disk));
    let claimed = first.schedules.claim_due().unwrap();
    assert_eq!((claimed.len(), second.claims_after(1)), (1, 0));
    assert_eq!(second.status(), ScheduleStatus::Running);
    drop((claimed, first));
    assert_eq!((second.claims_after(1), second.status()), (0, ScheduleStatus::Failed));
}

#[test]
fn only_a_pending_schedule_can_be_cancelled() {
    let process = Process::on(&Disk::default());
    let id = process.add("a", SOON).unwrap().id;
    process.schedules.cancel(&id).unwrap();
    assert_eq!((process.claims_after(60), process.status()), (0, ScheduleStatus::Cancelled));
    assert!(process.schedules.cancel(&id).unwrap_err().has(Code::Conflict));
    assert!(process.schedules.cancel("other").unwrap_err().has(Code::NotFound));
}

#[test]
fn a_bad_time_or_request_adds_nothing() {
    let disk = Disk::default();
    let process = Process::on(&disk);
    assert!(process.add("a", "tomorrow").unwrap_err().has(Code::InvalidValue));
    assert!(
        process.add(Request::new("a").arg("n", "x"), SOON).unwrap_err().has(Code::InvalidArgument)
    );
    assert_eq!(disk.read().unwrap(), "");
}

#[test]
fn foreign_entries_and_unknown_keys_are_kept() {
    let at = json!({ "type": "at", "timestamp": SOON, "zone": "UTC" });
    let entry = |kind, trigger: &Value| {
        json!({ "id": kind, "kind": kind, "actionId": "a", "status": "pending", "trigger": trigger,
                "context": { "kind": "project", "depth": 2 }, "colour": "red" })
    };
    let entries = [
        entry("action", &at),
        entry("sequence", &at),
        entry("action", &json!({ "type": "reset" })),
        json!(7),
    ];
    let mut file = json!({ "version": 3, "schedules": entries });
    let disk = Disk(Arc::new(file.to_string().into()), SharedLocks::default());
    let process = Process::on(&disk);
    process.kit.clock().advance(60 * SECOND);
    for due in process.schedules.claim_due().unwrap() {
        assert_eq!(due.schedule().request().unwrap(), Request::new("a"));
        due.finish(Status::OkButNotAfter).unwrap();
    }
    file["schedules"][0]["status"] = "failed".into();
    assert_eq!(disk.read().unwrap().parse::<Value>().unwrap(), file);
}

#[test]
fn a_file_that_does_not_parse_is_reported_and_never_overwritten() {
    for text in ["{ \"schedules\": [", "[]", "{ \"schedules\": 1 }"] {
        let disk = Disk(Arc::new(text.to_owned().into()), SharedLocks::default());
        let process = Process::on(&disk);
        assert!(process.add("a", SOON).unwrap_err().has(Code::Syntax));
        assert!(process.schedules.claim_due().unwrap_err().has(Code::Syntax));
        assert_eq!(disk.read().unwrap(), text);
    }
}
