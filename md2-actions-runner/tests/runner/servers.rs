//! What the servers for editors and agents share.

use md2_actions_runner::testing::Reply;
use md2_actions_runner::{Event, Form};
use md2_actions_schema::signature::Signature;
use serde_json::json;

use crate::support::*;

#[test]
fn a_form_and_a_signature_ask_for_the_same() {
    let arg = |name, required| json!({ "name": name, "type": "string", "required": required });
    let param = |id, required| json!({ "id": id, "type": "text", "required": required });
    let kit = kit([
        command(
            "a",
            json!({ "onAfter": ["b"], "args": [arg("x", false)], "params": [param("p", false)] }),
        ),
        command("b", json!({ "onBefore": ["f"], "args": [arg("x", true), arg("y", false)] })),
        command(
            "c",
            json!({ "args": [arg("z", false)], "params": [param("p", true), param("q", false)] }),
        ),
        json!({ "id": "f", "label": "f", "description": "f", "type": "flow", "steps": ["c"] }),
    ]);
    let (form, root) = (Form::new(kit.catalog(), "a").unwrap(), kit.catalog().find("a").unwrap());
    let Signature { args, params, .. } = &Signature::of_all(kit.catalog(), &[root])["a"];
    let of_signature: Vec<_> =
        args.iter().chain(params).map(|it| (&*it.name, it.required)).collect();
    let of_form = form.args.iter().map(|arg| (&*arg.name, arg.required));
    let of_form: Vec<_> =
        of_form.chain(form.params.iter().map(|it| (&*it.id, it.required))).collect();
    assert_eq!(of_form, [("x", true), ("y", false), ("p", true), ("q", false)]);
    assert_eq!(of_signature, of_form);
}

#[test]
fn an_approval_shows_a_command_or_a_diff_and_leaves_nothing_out() {
    let added = json!({ "path": "new", "kind": { "type": "add" }, "diff": "a\n" });
    let moved = json!({ "path": "a", "kind": { "type": "update", "move_path": "b" }, "diff": "@@\n-x\n+y" });
    for (input, wanted) in [
        (
            json!({ "command": "ls \"a\"", "cwd": "/", "reason": null }),
            ["command", "ls \"a\"", "cwd: /"],
        ),
        (
            json!({ "file_path": "f", "old_string": "a\nb", "new_string": "c", "replace_all": true }),
            ["diff", "--- f\n+++ f\n-a\n-b\n+c\n", "replace_all: true"],
        ),
        (
            json!({ "changes": [added, moved] }),
            ["diff", "--- /dev/null\n+++ new\n+a\n--- a\n+++ b\n@@\n-x\n+y\n", ""],
        ),
        (json!({ "path": "f", "changes": [7] }), ["text", "changes: [7]\npath: f", ""]),
    ] {
        let kit = kit([agent("a", json!({}))]);
        kit.always("a", Reply::ok("done").asking("Tool", input));
        let mut shown = Vec::new();
        kit.run_with("a", |event, control| {
            if let Event::ApprovalAsked { id, preview, .. } = event {
                shown.push(json!(preview));
                control.answer(*id, true);
            }
        });
        assert_eq!(shown, [json!({ "kind": wanted[0], "text": wanted[1], "details": wanted[2] })]);
    }
}
