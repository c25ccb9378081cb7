use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use md2_actions::{Code, Draft};
use serde_json::json;

use crate::sandbox::{Sandbox, as_saved};

#[test]
fn saving_keeps_the_encoding_the_layout_and_the_mode() {
    let text = "---\n# Keep me.\nname: a\ndescription: old\n---\nDo it.\n";
    for (before, after) in as_saved(text).into_iter().zip(as_saved(&text.replace("old", "café"))) {
        let sandbox = Sandbox::new();
        let path = sandbox.root.join("actions/a.md");
        sandbox.write("actions/a.md", before);
        fs::set_permissions(&path, Permissions::from_mode(0o664)).unwrap();
        let project = sandbox.open();
        let mut draft = project.catalog().edit("a").unwrap();
        draft.set("description", "café").unwrap();
        project.save(&draft).unwrap();
        assert_eq!(fs::read(&path).unwrap(), after);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o664);
        assert_eq!(project.catalog().find("a").unwrap().description, "café");
    }
}

#[test]
fn a_change_is_checked_against_the_disk_as_it_is_now() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "true");
    let project = sandbox.open();
    let mut draft = project.catalog().edit("a").unwrap();
    draft.delete();

    sandbox.action("linker", json!({ "command": "true", "onAfter": ["a"] }));
    assert!(project.save(&draft).unwrap_err().has(Code::UnknownAction));
    fs::remove_file(sandbox.root.join("actions/linker.json")).unwrap();
    sandbox.command("a", "echo edited elsewhere");
    assert!(project.save(&draft).unwrap_err().has(Code::ChangedOnDisk));
    sandbox.command("a", "true");
    project.save(&draft).unwrap();
    assert!(!sandbox.root.join("actions/a.json").exists());
}

#[test]
fn a_prompt_becomes_an_action_and_no_draft_leaves_the_actions_folder() {
    let sandbox = Sandbox::new();
    let project = sandbox.open();
    let draft = project.catalog().draft_prompt("Tidy up", "Tidy \"everything\".");
    project.save(&draft).unwrap();
    assert_eq!(sandbox.json(&["run", "Tidy up"], 0)["output"], "Tidy \"everything\".");
    for path in ["actions/../x.json", "x.json", "/tmp/x.json", "actions/x.sh"] {
        assert!(
            project
                .save(&Draft::create(path, draft.text().unwrap()))
                .unwrap_err()
                .has(Code::ReadOnly),
            "{path}"
        );
    }
}
