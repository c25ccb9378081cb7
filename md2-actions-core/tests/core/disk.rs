//! Loading a folder.

use std::fs;

use md2_actions_core::Catalog;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{agent, host, markdown, problems, usable};

const MANIFEST: &str =
    r#"{"name": "p", "contributes": {"actions": [{"id": "a", "title": "A", "prompt": "ask.md"}]}}"#;

fn project(files: impl IntoIterator<Item = (&'static str, impl AsRef<[u8]>)>) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, bytes) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    root
}

fn load(root: &TempDir) -> Catalog {
    Catalog::load(host(), root.path(), "actions")
}

#[test]
fn which_files_are_read() {
    let root = project([
        ("actions/One.JSON", agent("one", json!({})).1),
        ("actions/deep/er/two.Md", markdown("two", "", "p").1),
        ("actions/.hidden.json", "{".into()),
        ("actions/.cache/x.json", "{".into()),
        ("actions/notes.txt", "{".into()),
        ("elsewhere/x.json", "{".into()),
        ("filer-plugin.json", MANIFEST.into()),
        ("ask.md", "Ask.".into()),
        ("plugins/x/filer-plugin.json", MANIFEST.replace("\"p\"", "\"q\"")),
        ("plugins/x/ask.md", "Ask.".into()),
        ("plugins/.off/filer-plugin.json", "{".into()),
    ]);
    let catalog = load(&root);
    assert_eq!((&*problems(&catalog), usable(&catalog)), ("", vec!["one", "two", "p/a", "q/a"]));
}

#[test]
fn a_missing_actions_folder_is_reported_unless_something_else_is_there() {
    let catalog = load(&project([("README.md", "")]));
    assert_eq!((&*problems(&catalog), catalog.actions().count()), ("?not-found", 2));
    assert_eq!(problems(&load(&project([("filer-plugin.json", r#"{ "name": "p" }"#)]))), "");
}

#[test]
fn encodings() {
    let text = markdown("a", "label: Grüße", "p").1.replace('\n', "\r\n");
    let marked = format!("\u{feff}{text}");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let rows: [(Vec<u8>, _); 6] = [
        (text.clone().into(), ""),
        (marked.clone().into(), ""),
        (utf16(&marked, u16::to_le_bytes), ""),
        (utf16(&marked, u16::to_be_bytes), ""),
        (utf16("---\nname: a\n---\np", u16::to_le_bytes), "encoding"),
        (text.chars().map(|latin1| latin1 as u8).collect(), "encoding"),
    ];
    for (bytes, expected) in rows {
        let catalog = load(&project([("actions/a.md", bytes)]));
        assert_eq!(problems(&catalog), expected);
        assert_eq!(catalog.get("a").map(|it| &*it.label), expected.is_empty().then_some("Grüße"));
    }
}

#[test]
fn an_unreadable_system_prompt_disables_markdown_actions() {
    let catalog = load(&project([
        ("MDLANG.md", vec![0xE9]),
        ("actions/a.md", markdown("a", "", "p").1.into()),
        ("actions/b.json", agent("b", json!({})).1.into()),
    ]));
    assert!(catalog.diagnostics()[0].to_string().starts_with("MDLANG.md:1:1: error[encoding]"));
    assert_eq!(usable(&catalog), ["b"]);
}

#[cfg(unix)]
#[test]
fn links_neither_loop_nor_lead_out_of_a_plugin() {
    let root = project([
        ("actions/a.md", &*markdown("a", "", "p").1),
        ("plugins/p/filer-plugin.json", MANIFEST),
        ("private.md", "Private."),
    ]);
    std::os::unix::fs::symlink(".", root.path().join("actions/again")).unwrap();
    std::os::unix::fs::symlink("../../private.md", root.path().join("plugins/p/ask.md")).unwrap();
    let catalog = load(&root);
    assert_eq!(problems(&catalog), "path-escape contributes.actions[0].prompt");
    assert_eq!(usable(&catalog), ["a"]);
}
