//! The plugin in a kit, and in its program.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use md2_actions::testing::{Kit, Suite, check_store};
use md2_actions::{Folders, Request, Status};
use serde_json::{Value, json};
use sqlite_actions::{RunStore, Sqlite};

const NOTE: &str = r#"
database: notes.db
steps:
  - sql: create table if not exists notes (text)
  - { id: add, sql: { query: "insert into notes values (?)", values: ["{{card-prompt}}"] } }
  - sql: select text from notes
"#;

#[test]
fn its_own_tests_pass() {
    let report = Suite::from_plugin(Sqlite::new()).run();
    report.assert_passed();
    assert_eq!(report.tests.len(), 1);
}

#[test]
fn its_store_conforms() {
    let folder = tempfile::tempdir().unwrap();
    check_store(|| RunStore::new(folder.path().join("runs.sqlite"))).unwrap();
}

#[test]
fn typed_text_stays_a_value() {
    let (folder, text) = (tempfile::tempdir().unwrap(), "'); drop table notes; --");
    let kit = Kit::from_plugin(Sqlite::new(), [("note.action.yaml", NOTE)]);
    let kit = kit.with_runner(|runner| runner.workspace(Folders::new(folder.path())));
    kit.run(Request::new("note").prompt(text))
        .assert_status(Status::Completed)
        .assert_sent("note#add", text)
        .assert_output(json!({ "rows": [{ "text": text }], "changed": 0 }));
    assert!(folder.path().join("notes.db").exists());
}

fn project(actions: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("actions")).unwrap();
    for (id, text) in actions {
        std::fs::write(folder.path().join(format!("actions/{id}.action.yaml")), text).unwrap();
    }
    folder
}

fn start(root: &Path, args: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sqlite-actions"));
    command.arg("-C").arg(root).args(args).arg("--json");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap()
}

fn program(root: &Path, args: &[&str]) -> Value {
    serde_json::from_slice(&start(root, args).wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn check_refuses_a_placeholder_in_a_query() {
    let folder =
        project(&[("find", "steps:\n  - sql: select * from notes where text = '{{card-prompt}}'")]);
    let problem = &program(folder.path(), &["check"])["diagnostics"][0];
    assert_eq!((&problem["code"], &problem["line"]), (&json!("unsafe-placeholder"), &json!(2)));
    assert!(!folder.path().join(".md2-actions").exists());
}

#[test]
fn a_run_in_the_store_waits_is_answered_listed_and_pruned() {
    let folder = project(&[("gate", "steps: [{ ask: Go on? }, { sql: select 7 as n }]")]);
    let root = folder.path();
    assert_eq!(program(root, &["run", "gate"])["status"], "waiting");
    program(root, &["history", "--prune", "0s"]);
    assert_eq!(program(root, &["answer", "last", "--yes"])["output"]["rows"], json!([{ "n": 7 }]));
    assert_eq!(program(root, &["history"])["runs"][0]["status"], "completed");

    let is_journal =
        |entry: std::fs::DirEntry| entry.path().extension().is_some_and(|it| it == "jsonl");
    assert!(!root.join(".md2-actions/runs").read_dir().unwrap().flatten().any(is_journal));
    program(root, &["history", "--prune", "0s"]);
    assert_eq!(program(root, &["history"])["runs"], json!([]));
}

#[test]
fn another_process_cancels_an_endless_query() {
    let endless =
        "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n";
    let folder = project(&[("count", &format!("steps:\n  - sql: {endless}"))]);
    let run = start(folder.path(), &["run", "count"]);
    while program(folder.path(), &["history"])["runs"][0]["status"] != "running" {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(program(folder.path(), &["cancel", "last"])["status"], "cancelled");
    let report: Value = serde_json::from_slice(&run.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(report["status"], "cancelled");
}
