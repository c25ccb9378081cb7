//! Contexts, menus, and why an action is absent.

use md2_actions_core::{Absence, Catalog, Context, ContextKind, Host};
use serde_json::json;

use crate::support::{agent, load, markdown, problems};

fn menu<'a>(catalog: &'a Catalog, context: &'a Context) -> Vec<&'a str> {
    catalog.menu(context).map(|action| &*action.id).collect()
}

#[test]
fn what_applies_where() {
    let bug = || Context::card("B-1.md").with("type", "bug");
    let rows = [
        ("appliesTo: {}", Context::project(), true),
        ("appliesTo: {kind: card, type: bug}", bug(), true),
        ("appliesTo: {kind: card, type: Bug}", bug(), false),
        ("appliesTo: {type: bug, state: new}", bug(), false),
        ("scope: single-file", Context::files(["a"]), true),
        ("scope: single-file", Context::files(["a", "b"]), false),
        ("scope: single-file", bug(), false),
        ("scope: multi-file", Context::files(["a"]), false),
        ("scope: [folder, multi-file]", Context::files(["a", "b"]), true),
        ("scope: folder\nfileTypes: [code]", Context::folder("src"), true),
        ("fileTypes: [code]", Context::folder("src"), false),
        ("fileTypes: [code]", Context::project(), false),
        ("fileTypes: [image, video]", Context::files(["a.PNG", "b.mp4"]), true),
        ("fileTypes: [image]", Context::files(["a.png", "png"]), false),
        ("fileTypes: [image]\nfileExtensions: [.png, .rs]", Context::files(["a.gif"]), false),
        ("fileTypes: [image]\nfileExtensions: [.png, .rs]", Context::files(["a.rs"]), false),
        ("fileExtensions: [TAR.GZ]", Context::files(["a.tar.gz"]), true),
    ];
    for (header, context, applies) in rows {
        let catalog = load([markdown("a", header, "p")]);
        assert_eq!(menu(&catalog, &context).contains(&"a"), applies, "{header} in {context:?}");
    }
}

#[test]
fn a_menu_is_by_path_with_the_custom_prompt_last() {
    let catalog = load([agent("z", json!({ "id": "a" })), markdown("m", "", "p")]);
    assert_eq!(menu(&catalog, &Context::project()), ["m", "a", "md2.custom-prompt"]);
    assert!(catalog.get("md2.convert-remarkable-images-to-text").is_some());
}

#[test]
fn every_absence_has_a_reason() {
    let rows = [
        ("", None),
        ("hidden: true", Some("hidden")),
        (
            "hidden: 1",
            Some("disabled: a.md has an error: hidden: must be true or false, not the number 1"),
        ),
        (
            "appliesTo: {file: x, kind: card}",
            Some("does not apply: it needs kind `card`, and this is `file`"),
        ),
        (
            "appliesTo: {state: new}",
            Some("does not apply: it needs state `new`, and this has no state"),
        ),
        ("scope: folder", Some("does not apply: it needs a selection of a folder")),
        ("fileTypes: [image]", Some("does not apply: it needs image files, and `a.rs` is not one")),
    ];
    for (header, expected) in rows {
        let (catalog, context) = (load([markdown("a", header, "p")]), Context::files(["a.rs"]));
        let absence = catalog.absence(catalog.entry("a").unwrap(), &context);
        assert_eq!(absence.as_ref().map(Absence::to_string).as_deref(), expected);
        assert_eq!(menu(&catalog, &context).contains(&"a"), expected.is_none());
    }
}

#[test]
fn a_hosts_context_kind_works_like_a_stock_one() {
    let file = markdown("a", "appliesTo: {kind: cell, sheet: Q1}", "Explain {{formula}}");
    assert_eq!(
        problems(&load([file.clone()])),
        "?unknown-context-kind appliesTo.kind, unknown-field appliesTo.sheet"
    );
    let kind = ContextKind::new("cell").filter("sheet").placeholder("formula");
    let catalog = Catalog::from_texts(Host::new().context_kind(kind), [file]);
    assert_eq!(catalog.diagnostics(), []);
    assert!(menu(&catalog, &Context::new("cell").with("sheet", "Q1")).contains(&"a"));
    assert!(!menu(&catalog, &Context::new("cell").with("sheet", "Q2")).contains(&"a"));
    let prompt = catalog.get("a").unwrap().template().unwrap();
    assert_eq!(prompt.render(|_| vec!["=A1".into()]), "Explain =A1");
}

#[test]
fn a_host_can_replace_a_file_type() {
    let host = Host::new().file_type("image", ["RAW"]);
    let catalog = Catalog::from_texts(host, [markdown("a", "fileTypes: [image]", "p")]);
    assert!(menu(&catalog, &Context::files(["x.raw"])).contains(&"a"));
    assert!(!menu(&catalog, &Context::files(["x.png"])).contains(&"a"));
}

#[test]
fn a_context_is_one_flat_object() {
    let context = Context::card("F-1.md").with("state", "new");
    let wire = json!({ "kind": "card", "paths": ["F-1.md"], "file": "F-1.md", "state": "new" });
    assert_eq!(json!(context), wire);
    assert_eq!(serde_json::from_value::<Context>(wire).unwrap(), context);
}

#[test]
fn a_card_is_known_by_its_internal_id_or_else_its_path() {
    assert_eq!(Context::card("a.md").with("cardInternalId", "7").card_id(), Some("7"));
    assert_eq!(Context::card("a.md").card_id(), Some("a.md"));
    assert_eq!(Context::files(["a.md"]).card_id(), None);
}
