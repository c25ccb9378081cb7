//! Where journals and locks are kept.

use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::sandbox::{BINARY, Sandbox, column};

fn journals(sandbox: &Sandbox) -> usize {
    let entries = sandbox.root.join(".md2-actions/runs").read_dir().unwrap().flatten();
    entries.filter(|entry| entry.path().extension().is_some_and(|it| it == "jsonl")).count()
}

#[test]
fn git_clean_in_a_step_takes_neither_the_history_nor_the_lock() {
    let sandbox = Sandbox::new();
    let card = sandbox.card("F_1", "status: new");
    sandbox.command("other", "true");
    let other = format!("MD2_ACTIONS_STEPS= '{BINARY}' run other --card {card} --no-wait");
    sandbox.command("clean", &format!("git clean -fdxq && ! {other} && git clean -fdxq"));
    // This one is from before there was a repository.
    sandbox.run(&["run", "other"], 0);
    sandbox.commit_all();
    sandbox.run(&["run", "clean", "--card", &card], 0);
    assert_eq!(
        (journals(&sandbox), sandbox.shell("git status --porcelain", 0).stdout),
        (2, "".into())
    );

    sandbox.shell("git clean -fdxq", 0);
    assert_eq!(column(&sandbox.json(&["history"], 0)["runs"], "action"), json!(["clean", "other"]));
}

#[test]
fn a_copy_of_a_project_has_a_history_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "true");
    sandbox.commit_all();
    sandbox.run(&["run", "a"], 0);
    for (afterwards, runs) in [(":", 2), ("rm -rf .git", 1)] {
        let copy = Sandbox::new();
        copy.copy_from(&sandbox.root);
        copy.shell(afterwards, 0);
        copy.run(&["run", "a"], 0);
        assert_eq!((journals(&copy), journals(&sandbox)), (runs, 1));
    }
}

#[test]
fn locks_leave_nothing_behind_even_after_a_kill() {
    let sandbox = Sandbox::new();
    let card = sandbox.card("F_1", "status: new");
    sandbox.command("a", "test -f once || { touch once; kill -9 $PPID; }");
    sandbox.shell(&format!("\"$0\" run a --card {card}; \"$0\" run a --card {card} --no-wait"), 0);
    assert_eq!(sandbox.shell("cd .md2-actions/locks && find held owners -type f", 0).stdout, "");
}

#[test]
fn the_newest_runs_of_a_long_history_stay_right_as_it_changes() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "true");
    let journal = |id: &str, action| {
        let run = json!({ "runId": id, "startedAt": "2020-01-01T00:00:00Z", "request": { "action": action } });
        sandbox.write(
            &format!(".md2-actions/runs/{id}.jsonl"),
            format!("{}\n", json!({ "version": 1, "run": run })),
        );
    };
    (0..1100).for_each(|n| journal(&format!("2020-{n:04}"), if n == 0 { "rare" } else { "a" }));
    let runs = std::fs::File::open(sandbox.root.join(".md2-actions/runs")).unwrap();
    runs.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    let newest = |more: &[&str]| {
        column(&sandbox.json(&[&["history", "--limit", "2"], more].concat(), 0)["runs"], "runId")
    };
    for _ in 0..2 {
        assert_eq!(newest(&[]), json!(["2020-1099", "2020-1098"]));
    }
    assert_eq!(sandbox.shell("ls .md2-actions/notes | grep -c newest", 0).stdout, "1\n");
    assert_eq!(newest(&["--action", "rare"]), json!(["2020-0000"]));

    let run = sandbox.json(&["run", "a"], 0)["runId"].take();
    assert_eq!(newest(&[]), json!([run, "2020-1099"]));
    sandbox.shell("sleep 0.05; rm .md2-actions/runs/2020-1099.jsonl", 0);
    journal("2999-0000", "a");
    assert_eq!(newest(&[]), json!(["2999-0000", run]));
}
