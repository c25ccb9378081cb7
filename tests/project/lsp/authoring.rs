use super::*;

const FLOW: &str = "actions/f.action.yaml";
const LINT: &str = "actions/lint.action.yaml";

fn first_edit(edit: &Value) -> &Value {
    &edit["documentChanges"][0]["edits"][0]
}

#[test]
fn an_edit_shows_what_it_breaks_in_other_files_until_it_is_given_up() {
    let sandbox = Sandbox::new();
    sandbox.yaml("lint", "command: lint");
    sandbox.write("actions/my é.action.yaml", "steps: [lint]");
    sandbox.write("actions/a.test.yaml", "tests: [{ name: n, run: { action: lint } }]");
    let (mut editor, others) =
        (Editor::new(&sandbox), ["actions/my%20%C3%A9.action.yaml", "actions/a.test.yaml"]);
    editor.open(LINT, "id: other\ncommand: lint");
    for file in others {
        editor.problems(file, &["unknown-action"]);
    }
    editor.tell("didClose", LINT);
    for file in others {
        editor.problems(file, &[]);
    }
    std::fs::remove_file(sandbox.root.join(LINT)).unwrap();
    editor.problems(others[0], &["unknown-action"]);
}

#[test]
fn a_fix_counts_as_the_editor_does_however_the_text_is_saved() {
    let sandbox = Sandbox::new();
    sandbox.yaml("lint", "command: lint");
    let mut editor = Editor::new(&sandbox);
    editor.open(FLOW, "");
    for (text, place) in [
        ("{ label: 😀, steps: [lnit] }", [0, 21, 0, 25]),
        ("\u{feff}steps: [lnit]", [0, 9, 0, 13]),
        ("\u{feff}\r\nsteps: [lnit]\r\n", [1, 8, 1, 12]),
    ] {
        editor.change(FLOW, text);
        assert_eq!(editor.problems(FLOW, &["unknown-action"])[0]["range"], range(place));
        let fix = editor.offer(FLOW, place, "Change to `lint`");
        assert_eq!(first_edit(&fix["edit"]), &json!({ "range": range(place), "newText": "lint" }));
    }
}

#[test]
fn settings_are_checked_as_typed_and_used_once_saved() {
    let (sandbox, file) = (Sandbox::new(), "md2-actions.json");
    sandbox.write(file, "{");
    sandbox.yaml("f", "prompt: p\nagent: mine");
    let mut editor = Editor::new(&sandbox);
    editor.assert_told("No action can run");
    editor.problems(file, &["syntax"]);

    editor.open(file, r#"{ "agnets": [] }"#);
    assert_eq!(editor.problems(file, &["invalid-settings"])[0]["range"], range([0, 3, 0, 9]));
    editor.offer(file, [0, 4, 0, 4], "Change to `agents`");
    editor.change(file, r#"{ "agents": [{ "protocol": "" }] }"#);
    let place = json!({ "textDocument": editor.document(file), "position": { "line": 0, "character": 28 } });
    let labels = column(&editor.peer.call("textDocument/completion", place)["items"], "label");
    assert!(labels.as_array().unwrap().contains(&json!("codex")), "{labels}");

    sandbox.write(file, "{}");
    editor.problems(FLOW, &["unknown-agent"]);
    sandbox
        .write(file, r#"{ "agents": [{ "name": "mine", "command": ["cat"], "models": ["m"] }] }"#);
    editor.tell("didSave", file);
    editor.problems(FLOW, &[]);
}

#[test]
fn a_rename_names_the_version_of_each_open_file() {
    let sandbox = Sandbox::new();
    sandbox.yaml("lint", "command: lint");
    let mut editor = Editor::new(&sandbox);
    editor.open(FLOW, "steps: [lint]");
    let mut params = json!({ "textDocument": editor.document(FLOW), "position": { "line": 0, "character": 9 }, "newName": "check" });
    assert_eq!(
        editor.peer.call("textDocument/prepareRename", params.clone())["placeholder"],
        "lint"
    );
    let edit = editor.peer.call("textDocument/rename", params.clone());
    let documents = column(&edit["documentChanges"], "textDocument");
    assert_eq!(column(&documents, "version"), json!([1, null]));
    assert_eq!(documents[1]["uri"], editor.document(LINT)["uri"]);
    params["newName"] = "f".into();
    assert!(
        editor.peer.call("textDocument/rename", params)["message"].to_string().contains("collides")
    );
}

#[test]
fn every_request_is_answered_in_any_buffer_and_at_any_place() {
    let sandbox = Sandbox::new();
    let mut editor = Editor::new(&sandbox);
    let files = [FLOW, "md2-actions.json", "md2.config.json", "actions/a.test.yaml", "notes.txt"];
    let text = "{\"steps\": [\"é😀\",\n \"agents\": [{";
    for file in files {
        for end in (0..=text.len()).filter(|&end| text.is_char_boundary(end)) {
            editor.open(file, &text[..end]);
            for method in [
                "completion",
                "hover",
                "definition",
                "references",
                "prepareRename",
                "rename",
                "codeAction",
            ] {
                let params = json!({
                    "textDocument": editor.document(file), "newName": "n", "range": range([9, 9, 0, 14]),
                    "position": { "line": end % 3, "character": end },
                    "context": { "includeDeclaration": true, "diagnostics": [], "triggerKind": 1 },
                });
                let answer = editor.peer.call(&format!("textDocument/{method}"), params);
                assert!(answer["code"].is_null() || answer["code"] == -32803, "{method}: {answer}");
            }
            editor.peer.unread.clear();
        }
    }
    editor.peer.send_text("{ not JSON");
    assert_eq!(editor.peer.call("textDocument/hover", json!({}))["code"], -32602);
    assert_eq!(editor.peer.call("nothing", json!({}))["code"], -32601);
    assert_eq!(editor.peer.call("shutdown", Value::Null), Value::Null);
    assert_eq!(editor.peer.hang_up(), Some(0));
}

#[tokio::test]
async fn a_host_starts_it_with_its_own_fields_and_kinds() {
    use md2_actions::{ContextKind, Project, schema};

    let (sandbox, (input, mut feed), (mut drain, output)) =
        (Sandbox::new(), std::io::pipe().unwrap(), std::io::pipe().unwrap());
    let document = json!({ "uri": format!("file://{}/{FLOW}", sandbox.root.display()) });
    let text = "{ command: x, appliesTo: { kind: symbol }, keys: 7 }";
    let item = json!({ "uri": document["uri"], "languageId": "yaml", "version": 1, "text": text });
    for message in [
        json!({ "id": 1, "method": "initialize", "params": { "capabilities": {} } }),
        json!({ "method": "textDocument/didOpen", "params": { "textDocument": item } }),
        json!({ "id": 2, "method": "shutdown" }),
        json!({ "method": "exit" }),
    ] {
        let body = message.to_string();
        std::io::Write::write_all(
            &mut feed,
            format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
        )
        .unwrap();
    }
    let project = |root: &std::path::Path| {
        let field = schema::field("keys", json!({ "type": "string" })).unwrap();
        Project::builder(root)
            .context_kind(ContextKind::new("symbol"))
            .host(|host| host.field(field))
    };
    md2_actions::lsp::serve(project, &sandbox.root, input, output, std::future::pending())
        .await
        .unwrap();
    let said = std::io::read_to_string(&mut drain).unwrap();
    assert!(said.contains("invalid-value") && !said.contains("unknown-"), "{said}");
}

#[test]
fn a_definition_behind_a_link_is_known_by_either_path() {
    let sandbox = Sandbox::new();
    sandbox.yaml("lint", "command: lint");
    sandbox.write("team/g.action.yaml", "steps: [lint]");
    sandbox.shell("ln -s ../team actions/team", 0);
    for file in ["team/g.action.yaml", "actions/team/g.action.yaml"] {
        let mut editor = Editor::new(&sandbox);
        editor.open(file, "label: Unsaved\nsteps: [lint]");
        let params = json!({ "textDocument": editor.document(LINT), "position": { "line": 0, "character": 0 }, "newName": "n" });
        let change = editor.peer.call("textDocument/rename", params)["documentChanges"][1].take();
        assert_eq!(
            (&change["textDocument"]["uri"], &change["edits"][0]["range"]),
            (&editor.document(file)["uri"], &range([1, 8, 1, 12]))
        );
    }
}
