use std::fs;
use std::time::Duration;

use md2_actions_core::Context;
use md2_actions_runner::testing::{FakeClock, Kit, Reply};
use tempfile::TempDir;

use super::*;

const SECOND: Duration = Duration::from_secs(1);

/// One minute after the fake clock's start.
const SOON: &str = "2030-01-01T00:01:00Z";

/// What processes share: the schedule file, the locks and the notes.
#[derive(Clone)]
struct Disk(Arc<TempDir>);

impl Default for Disk {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap().into())
    }
}

impl Disk {
    fn read(&self) -> std::io::Result<String> {
        fs::read_to_string(self.0.path().join(schedule_file_name("")))
    }

    fn write(&self, text: &str) {
        fs::write(self.0.path().join(schedule_file_name("")), text).unwrap();
    }
}

fn card(state: &str) -> Context {
    Context::card("active/F_1.md").with("title", "Dark mode").with("state", state)
}

struct Process {
    clock: FakeClock,
    schedules: Schedules,
    _disk: Disk,
}

impl Process {
    fn on(disk: &Disk) -> Self {
        let root = disk.0.path();
        let clock = FakeClock::new();
        let schedules = Schedules::new(root, "", StateFolder::new(root), clock.clone());
        Self { clock, schedules, _disk: disk.clone() }
    }

    fn add(&self, request: impl Into<Request>, at: &str) -> Result<Schedule, Refusal> {
        self.schedules.add(&request.into(), at)
    }

    /// How many schedules it claims and begins once this many more seconds have passed.
    fn claims_after(&self, seconds: u32) -> usize {
        self.clock.advance(seconds * SECOND);
        self.schedules.claim_due().unwrap().iter().map(|due| due.beginning()().unwrap()).count()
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
    process.add(with_inputs("a"), SOON).unwrap();
    assert_eq!(process.claims_after(59), 0);
    process.clock.advance(SECOND);
    let due = process.schedules.claim_due().unwrap().remove(0);
    assert_eq!(due.schedule().request().unwrap(), with_inputs("a"));
    assert_eq!((process.claims_after(1), process.status()), (0, ScheduleStatus::Running));
    due.finish(Status::Completed).unwrap();
    assert_eq!((process.claims_after(1), process.status()), (0, ScheduleStatus::Completed));
}

#[test]
fn it_goes_by_the_wall_clock_and_fires_once_when_that_jumps_back() {
    let process = Process::on(&Disk::default());
    let (clock, start) = (&process.clock, process.clock.now());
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
    claimed[0].beginning()().unwrap();
    assert_eq!((claimed.len(), second.claims_after(1)), (1, 0));
    assert_eq!(second.status(), ScheduleStatus::Running);
    drop((claimed, first));
    assert_eq!((second.claims_after(1), second.status()), (0, ScheduleStatus::Failed));
}

#[test]
fn a_schedule_that_was_claimed_and_never_begun_is_pending_again() {
    let process = Process::on(&Disk::default());
    process.add("a", "2020-01-01 09:00").unwrap();
    assert_eq!(process.schedules.claim_due().unwrap().len(), 1);
    assert_eq!((process.status(), process.claims_after(1)), (ScheduleStatus::Pending, 1));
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
fn a_bad_time_adds_nothing() {
    let disk = Disk::default();
    assert!(Process::on(&disk).add("a", "tomorrow").unwrap_err().has(Code::InvalidValue));
    assert!(disk.read().is_err());
}

#[test]
fn foreign_entries_and_unknown_keys_are_kept() {
    let at = json!({ "type": "at", "timestamp": SOON, "zone": "UTC" });
    let entry = |kind, trigger: &Value| {
        json!({ "id": kind, "kind": kind, "actionId": "a", "status": "pending", "trigger": trigger,
                "context": { "kind": "project" }, "colour": "red" })
    };
    let entries = [
        entry("action", &at),
        entry("sequence", &at),
        entry("action", &json!({ "type": "reset" })),
        json!(7),
    ];
    let mut file = json!({ "version": 3, "schedules": entries });
    let disk = Disk::with_text(&file.to_string());
    let process = Process::on(&disk);
    process.clock.advance(60 * SECOND);
    for due in process.schedules.claim_due().unwrap() {
        assert_eq!(due.schedule().request().unwrap(), Request::new("a"));
        due.finish(Status::OkButNotAfter).unwrap();
    }
    process.schedules.settle().unwrap();
    file["schedules"][0]["status"] = "failed".into();
    assert_eq!(disk.read().unwrap().parse::<Value>().unwrap(), file);
}

#[test]
fn a_file_that_does_not_parse_is_reported_and_never_overwritten() {
    for text in ["{ \"schedules\": [", "[]", "{ \"schedules\": 1 }"] {
        let disk = Disk::with_text(text);
        let process = Process::on(&disk);
        assert!(process.add("a", SOON).unwrap_err().has(Code::Syntax));
        assert!(process.schedules.claim_due().unwrap_err().has(Code::Syntax));
        assert_eq!(disk.read().unwrap(), text);
    }
}

impl Disk {
    fn with_text(text: &str) -> Self {
        let disk = Self::default();
        disk.write(text);
        disk
    }

    fn with_entry(more: Value) -> Self {
        let mut entry = json!({ "id": "s", "kind": "action", "actionId": "a", "status": "pending",
            "context": { "kind": "project" }, "trigger": { "type": "at", "timestamp": SOON } });
        entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        Self::with_text(&json!({ "schedules": [entry] }).to_string())
    }

    /// Reads and writes the file as md² does, which fails on what md² refuses.
    fn save_in_md2(&self) {
        const KEPT: &str = "id kind actionId createdAt status trigger context prompt failure";
        let mut file: Value = self.read().unwrap().parse().unwrap();
        for entry in file["schedules"].as_array_mut().unwrap() {
            let context = entry["context"].as_object().unwrap();
            assert!(context.values().all(Value::is_string), "{entry}");
            assert!(["project", "card", "file"].contains(&context["kind"].as_str().unwrap()));
            entry.as_object_mut().unwrap().retain(|key, _| KEPT.split(' ').any(|kept| kept == key));
        }
        self.write(&file.to_string());
    }
}

#[test]
fn a_schedule_keeps_its_inputs_when_md2_saves_the_file() {
    for context in
        [card("new"), Context::files(["a", "b\nc"]), Context::new("symbol").with("at", "1")]
    {
        let (disk, request) = (Disk::default(), Request::new("a").context(context));
        let request = request.arg("n", 1).prompt("go").agent("codex");
        let process = Process::on(&disk);
        process.add(request.clone(), SOON).unwrap();
        disk.save_in_md2();
        assert!(!disk.read().unwrap().contains("\"prompt\":\""), "md² would send only this");
        assert_eq!(process.schedules.list().unwrap()[0].request().unwrap(), request);
    }
}

#[test]
fn an_entry_of_the_first_release_is_repaired_with_the_next_write() {
    let context = json!({ "kind": "card", "file": "a.md", "paths": ["a.md"] });
    let disk = Disk::with_entry(json!({ "context": context, "args": { "n": 1 }, "prompt": "go" }));
    let process = Process::on(&disk);
    let before = process.schedules.list().unwrap().remove(0);
    process.add("a", SOON).unwrap();
    disk.save_in_md2();
    assert_eq!(process.schedules.list().unwrap()[0], before);
    let expected = Request::new("a").context(Context::card("a.md")).arg("n", 1).prompt("go");
    assert_eq!(before.request().unwrap(), expected);
}

#[test]
fn damaged_inputs_are_reported() {
    let disk =
        Disk::with_entry(json!({ "context": { "kind": "project", "md2ActionsRequest": "{" } }));
    let refusal = Process::on(&disk).schedules.list().unwrap()[0].request().unwrap_err();
    assert!(refusal.to_string().contains("its inputs"), "{refusal}");
}

#[test]
fn the_prompt_of_an_entry_of_md2_is_the_whole_prompt() {
    let disk = Disk::with_entry(json!({ "prompt": "Only {{project-folder}}", "failure": null }));
    let process = Process::on(&disk);
    let kit = Kit::from_texts([("a.action.yaml", "prompt: Its own.")]);
    kit.always("a", Reply::ok(""));
    let run = kit.run(process.schedules.list().unwrap()[0].request().unwrap());
    assert_eq!(run.calls()[0].text(), "Only /project");
}

#[test]
fn an_entry_that_md2_is_running_is_left_alone_and_one_that_we_claimed_is_not() {
    let theirs =
        Process::on(&Disk::with_entry(json!({ "status": "running", "conversationId": "c" })));
    assert_eq!((theirs.claims_after(60), theirs.status()), (0, ScheduleStatus::Running));

    let ours = Process::on(&Disk::with_entry(json!({ "conversationId": null })));
    assert_eq!(ours.claims_after(60), 1);
    assert_eq!((ours.claims_after(1), ours.status()), (0, ScheduleStatus::Failed));
}

#[test]
fn no_client_can_replace_a_prompt_as_such_an_entry_does() {
    let given = serde_json::from_value::<Request>(json!({ "action": "a", "wholePrompt": "Other" }));
    assert!(
        given.ok().is_none_or(
            |request| request == serde_json::from_value(json!({ "action": "a" })).unwrap()
        )
    );
}
