//! Other products' prompt files.

/// Compiled here, the imports can use nothing but the public API.
#[path = "../../src/format/import.rs"]
#[allow(unreachable_pub)]
mod import;

use md2_actions_core::{Body, Catalog, Host, ToolLimit};
use serde_json::json;

use crate::support::{problems, usable};
use import::Import;

fn load<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Catalog {
    let all = [Import::ClaudeCommands, Import::Skills, Import::VscodePrompts];
    Catalog::from_texts(all.into_iter().fold(Host::new(), Host::format), files)
}

/// An action's prompt, with each placeholder as this library writes it.
fn prompt(catalog: &Catalog, name: &str) -> String {
    catalog
        .find(name)
        .unwrap()
        .template()
        .unwrap()
        .render(|placeholder| vec![format!("<{placeholder}>")])
}

#[test]
fn each_file_has_an_id_from_its_path() {
    let catalog = load([
        (".agents/skills/ship/SKILL.md", "Second."),
        (".claude/commands/git-tidy.md", "Go."),
        (".claude/commands/git/tidy.MD", "Go."),
        (".claude/skills/ship/SKILL.md", "First, in ${CLAUDE_SKILL_DIR}/x."),
        (".github/prompts/Plan it.prompt.md", "Go."),
        (".github/skills/draw/skill.md", "Go."),
    ]);
    assert_eq!(problems(&catalog), "");
    let ids =
        ["command/git-tidy", "command/git/tidy", "skill/ship", "prompt/Plan it", "skill/draw"];
    assert_eq!(usable(&catalog), ids);
    assert_eq!(catalog.find("tidy").unwrap().id, "command/git/tidy");
    let folder = "<{{repository-folder}}>/.claude/skills/ship";
    assert!(prompt(&catalog, "ship").ends_with(&format!("{folder}\n\nFirst, in {folder}/x.")));
    assert!(
        prompt(&catalog.with_file(".claude/skills/ship/SKILL.md", None), "ship")
            .ends_with("Second.")
    );
}

#[test]
fn only_its_own_products_variables_are_filled_in() {
    let text = "$ARGUMENTS, $1.50, {{card-file}}, ${input:a:Why?} ${input:a} ${input:b c:(optional)} ${file} ${selection} ${x}";
    let catalog = load([(".claude/commands/a.md", text), (".github/prompts/b.prompt.md", text)]);
    assert_eq!(prompt(&catalog, "a"), text.replace("$ARGUMENTS", "<{{card-prompt}}>"));
    let filled = "<{{card-prompt}}>, $1.50, {{card-file}}, <{{params.a}}> <{{params.a}}> <{{params.b c}}> <{{card-file}}> <{{selection}}> ${x}";
    assert_eq!(prompt(&catalog, "b"), filled);
    let params = catalog.find("b").unwrap().params.iter();
    let params: Vec<_> =
        params.map(|it| (&*it.id, it.placeholder.as_deref(), it.required)).collect();
    assert_eq!(params, [("a", Some("Why?"), true), ("b c", Some("(optional)"), false)]);
}

#[test]
fn a_header_describes_and_chooses_nothing() {
    let text = "\u{feff}---\r\ndescription: Tidies.\r\nmodel: x\r\nagent: y\r\nhidden: true\r\n---\r\nOne.\r\nTwo.\r\n";
    let catalog = load([(".claude/commands/a.md", text)]);
    let action = catalog.find("a").unwrap();
    assert_eq!(json!(action.extra), json!({ "model": "x", "agent": "y", "hidden": true }));
    assert_eq!(
        (&*action.description, action.agent.agent.as_deref(), action.hidden),
        ("Tidies.", None, false)
    );
    assert!(matches!(&action.body, Body::Agent(agent) if agent.tools == ToolLimit::Default));
    assert_eq!(prompt(&catalog, "a"), "One.\nTwo.");
}

#[test]
fn what_is_odd_is_a_warning_and_the_body_still_loads() {
    for (text, warning, line, sent) in [
        ("---\ndescription: Hi\nargument-hint: [a] [b]\n---\nGo.", "?syntax", 3, "Go."),
        ("---\nJust a rule.\n---\nGo.", "?syntax", 1, "Go."),
        ("---\nGo.", "?syntax", 1, "---\nGo."),
        ("---\ndescription: Hi\n---\n", "?missing-field", 1, "Hi <{{card-prompt}}>"),
        ("Use `!`.\nNow: !`git status`", "?unsupported", 2, "Use `!`.\nNow: !`git status`"),
    ] {
        let catalog = load([(".claude/commands/a.md", text)]);
        assert_eq!(
            (&*problems(&catalog), catalog.diagnostics()[0].line),
            (warning, Some(line)),
            "{text}"
        );
        assert_eq!(prompt(&catalog, "a"), sent);
        assert_eq!(catalog.find("a").unwrap().description == "Hi", text.contains("Hi"));
    }
}
