use md2_actions::{Code, Context};
use serde_json::json;

use crate::sandbox::{Sandbox, as_saved, until};

const CARD: &str = "\n---\nid: B-12\ntitle: Fix: the \"café\" bug\nStatus: new\n  status: nested\n---\n# Heading\nstatus: prose\n";

#[test]
fn a_card_reads_the_same_however_it_was_saved() {
    for saved in as_saved(CARD) {
        let sandbox = Sandbox::new();
        sandbox.write("active/b.MD", saved);
        let project = sandbox.open();
        let card = project.card("./active/../active/b.MD").unwrap();
        let values = ["file", "type", "state", "title"].map(|key| card.get(key).unwrap());
        assert_eq!(values, ["active/b.MD", "bug", "new", "Fix: the \"café\" bug"]);
        assert_eq!(project.cards(), [card]);
    }
}

#[test]
fn moving_a_card_changes_one_line() {
    for (before, after) in
        as_saved(CARD).into_iter().zip(as_saved(&CARD.replace("Status: new", "status: ready")))
    {
        let sandbox = Sandbox::new();
        sandbox.write("active/b.md", before);
        let (project, card) = (sandbox.open(), Context::card("active/b.md"));
        assert_eq!(project.move_card(&card, "ready").unwrap().get("state"), Some("ready"));
        assert_eq!(std::fs::read(sandbox.root.join("active/b.md")).unwrap(), after);
        assert!(project.move_card(&card, "nowhere").unwrap_err().has(Code::UnknownState));
    }
}

#[test]
fn a_card_in_another_encoding_names_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("active/b.md", b"---\ntitle: caf\xe9\n---\n");
    assert!(sandbox.open().card("active/b.md").unwrap_err().has(Code::Encoding));
}

#[test]
fn a_partial_context_is_completed_and_keeps_its_values() {
    let sandbox = Sandbox::new();
    let file = sandbox.card("F_1", "status: new");
    let partial = Context::new("card")
        .with("file", sandbox.root.join(&file).to_str().unwrap())
        .with("state", "ready");
    let card = sandbox.open().complete(partial).unwrap();
    assert_eq!(
        ["file", "state", "cardInternalId"].map(|key| card.get(key).unwrap()),
        [&file, "ready", "inner-F_1"]
    );
}

#[test]
fn files_in_linked_folders_are_named_from_the_root() {
    let sandbox = Sandbox::new();
    sandbox.shell(
        "mkdir cards ../notes && ln -s cards active && ln -s ../notes . && touch notes/a",
        0,
    );
    let (file, project) = (sandbox.card("F_1", ""), sandbox.open());
    for path in [&file, "cards/F_1.md"] {
        assert_eq!(project.cards(), [project.card(path).unwrap()]);
    }
    assert_eq!(project.files(["./notes/a"]).unwrap().paths(), ["notes/a"]);
    assert_eq!(project.folder("active").unwrap().paths(), ["active"]);
}

#[test]
fn a_run_follows_its_renamed_card_and_its_history_outlasts_it() {
    let sandbox = Sandbox::new();
    sandbox
        .command("a", "test -e active/new.md && printf '%s ' {{card-file}} && test -e {{paths}}");
    let card = sandbox.card("F_1", "");
    let run = sandbox.json(&["run", "a", "--card", &card], 1)["runId"].take();
    sandbox.shell("mv active/F_1.md active/new.md", 0);
    assert_eq!(sandbox.json(&["resume", run.as_str().unwrap()], 0)["output"], "active/new.md ");
    assert_eq!(sandbox.json(&["history", "--card", &card], 0)["runs"][0]["runId"], run);
}

#[test]
fn a_status_is_its_state_however_it_was_typed() {
    let sandbox = Sandbox::new();
    for status in ["\"to fix\"", "To Fix", "'TO FIX'"] {
        let card = sandbox.open().card(sandbox.card("F_1", &format!("status: {status}"))).unwrap();
        assert_eq!(card.get("state"), Some("to fix"));
    }
}

#[test]
fn a_worktree_without_a_branch_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "true");
    assert_eq!(
        sandbox.refused(&["run", "a", "--card", &sandbox.card("F_1", "worktree: 1")]),
        "worktree"
    );
}

#[test]
fn an_agent_is_told_of_the_cards_references() {
    let sandbox = Sandbox::new();
    sandbox.action("a", json!({ "prompt": "Do it." }));
    let card = sandbox.card("F_1", "references:\n  - docs/spec.pdf\n  - plan.png");
    let output = sandbox.json(&["run", "a", "--card", &card], 0)["output"].take();
    assert_eq!(output, "Do it.\n\nThe card refers to:\n- docs/spec.pdf\n- plan.png");
}

#[test]
fn a_conversation_goes_on_where_the_card_is_now_with_the_values_that_the_host_gave() {
    let sandbox = Sandbox::new();
    sandbox.agent_program("tail -n 1; echo; pwd -P");
    let phrases = json!([{ "title": "", "text": "{{card-title}}" }]);
    sandbox.action("a", json!({ "prompt": "Go", "phrases": phrases }));
    sandbox.shell(
        "git init -q && git -c user.name=t -c user.email=t@t commit -q --allow-empty -m 1",
        0,
    );
    sandbox.shell("git worktree add -q -b topic ../tree", 0);
    let card = sandbox.card("F_1", "worktree: 1\nbranch: topic");
    let first = sandbox.json(&["run", "a", "--card", &card, "--context", "title=Mine"], 0);
    assert!(first["output"].as_str().unwrap().ends_with("/tree\n"));

    sandbox.card("F_1", "");
    let run_id = first["runId"].as_str().unwrap();
    let next = sandbox.json(&["run", "a", "--continue", run_id, "--prompt", "{{card-title}}"], 0);
    assert_eq!(next["output"], format!("Mine\n{}\n", sandbox.root.display()));
}

#[test]
fn the_schedule_of_a_card_that_is_gone_fails() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "touch ran");
    let card = sandbox.card("F_1", "");
    sandbox.run(&["schedule", "add", "a", "--at", "2020-01-01 09:00", "--card", &card], 0);
    std::fs::remove_file(sandbox.root.join(card)).unwrap();
    let _watch = sandbox.start(&["watch"]);
    until(|| sandbox.read("actions/.md2-schedules.json").contains("failed"));
    assert!(!sandbox.root.join("ran").exists());
}

#[test]
fn a_run_keeps_to_its_card_when_another_takes_its_file() {
    for (edit, moved) in [
        ("mv a.md b.md; sed s/F_1/F_9/ b.md >a.md", "active/b.md\n"),
        ("sed s/One/Twin/ a.md >b.md; sed s/F_1/F_9/ a.md >b; mv b a.md", "active/a.md\n"),
        ("sed 's/F_1/F_9/; s/One/Nine/' a.md >b; mv b a.md", ""),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("active/a.md", "---\nid: F_1\ntitle: One\nstatus: new\n---\n");
        sandbox.yaml("f", &format!("steps: [command: \"cd active; {edit}\", moveTo: ready]"));
        sandbox.run(&["run", "f", "--card", "active/a.md"], moved.is_empty().into());
        assert_eq!(sandbox.shell("grep -l ready active/* || true", 0).stdout, moved, "{edit}");
    }
}
