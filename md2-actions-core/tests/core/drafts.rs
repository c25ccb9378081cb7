//! Editing, and catalogs with one file changed.

use std::collections::BTreeMap;

use md2_actions_core::{Catalog, Code, Draft};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use crate::support::{agent, entries, load, markdown, seeded, usable};

fn refusal(catalog: &Catalog, draft: &Draft) -> Code {
    catalog.apply(draft).unwrap_err().diagnostics[0].code
}

#[test]
fn an_edit_leaves_the_rest_of_the_text() {
    let header = "---\n# Why\nname: a\nonAfter:\n  - x\n\n# Shown\nlabel: A # short\n---\n\nBody\n";
    let object = "{\n\t\"label\":  \"A\",\n\t\"id\": \"a\"\n}\n";
    let rows = [
        ("a.md", header, "label", Some(json!("B: c")), header.replace("A # short", "'B: c'")),
        ("a.md", header, "label", Some(json!("A")), header.into()),
        (
            "a.md",
            header,
            "hidden",
            Some(json!(true)),
            header.replace("short\n", "short\nhidden: true\n"),
        ),
        ("a.md", header, "onAfter", None, header.replace("onAfter:\n  - x\n", "")),
        ("a.md", header, "prompt", Some(json!("Body")), header.into()),
        ("a.md", header, "prompt", Some(json!("1\n2")), header.replace("\nBody", "1\n2")),
        ("a.json", object, "label", Some(json!("B")), object.replace('A', "B")),
        (
            "a.json",
            object,
            "icon",
            Some(json!("i")),
            object.replace("\"a\"", "\"a\",\n\t\"icon\": \"i\""),
        ),
        ("a.json", object, "id", None, object.replace(",\n\t\"id\": \"a\"", "")),
        ("a.json", object, "absent", None, object.into()),
    ];
    for (path, text, field, value, expected) in rows {
        for newline in ["\n", "\r\n"] {
            let mut draft = Draft::create(path, text.replace('\n', newline));
            match value.clone() {
                Some(value) => draft.set(field, value).unwrap(),
                None => draft.remove(field).unwrap(),
            }
            assert_eq!(draft.text().unwrap(), expected.replace('\n', newline));
        }
    }
}

#[test]
fn a_field_that_cannot_change_alone_is_refused() {
    for header in ["name: a\nlabel: &text A\ndescription: *text", "{name: a, label: A}"] {
        let mut draft = Draft::create("a.md", format!("---\n{header}\n---\np"));
        assert!(draft.set("label", "B").unwrap_err().has(Code::Conflict), "{header}");
    }
}

#[test]
fn a_change_may_break_neither_its_action_nor_another() {
    let catalog = load([
        agent("a", json!({ "onAfter": ["b"] })),
        agent("b", json!({})),
        agent("bad", json!({ "x": 1 })),
    ]);
    let rows = [
        ("label", json!(""), Code::InvalidValue),
        ("id", json!("renamed"), Code::UnknownAction),
        ("onAfter", json!(["a"]), Code::Cycle),
        ("onAfter", json!(["bad"]), Code::Disabled),
    ];
    for (field, value, code) in rows {
        let mut draft = catalog.edit("b").unwrap();
        draft.set(field, value).unwrap();
        assert_eq!(refusal(&catalog, &draft), code);
    }
    let [mut linker, mut linked, mut bad] = ["a", "b", "bad"].map(|id| catalog.edit(id).unwrap());
    linker.delete();
    linked.delete();
    bad.remove("x").unwrap();
    assert_eq!(usable(&catalog.apply(&linker).unwrap()), ["b"]);
    assert_eq!(refusal(&catalog, &linked), Code::UnknownAction);
    assert_eq!(usable(&catalog.apply(&bad).unwrap()), ["a", "b", "bad"]);
}

#[test]
fn a_new_file_must_be_a_new_definition() {
    let catalog = load([markdown("b", "", "p")]);
    let text = |name| markdown(name, "", "p").1;
    let rows = [
        ("b.md", text("c"), Code::ChangedOnDisk),
        ("a.md", text("b"), Code::DuplicateId),
        ("c.md", "Only a body.".into(), Code::NoFrontMatter),
        ("c.txt", text("c"), Code::ReadOnly),
        ("../c.md", text("c"), Code::ReadOnly),
        ("/c.md", text("c"), Code::ReadOnly),
        ("x\\..\\c.md", text("c"), Code::ReadOnly),
        ("filer-plugin.json", "{}".into(), Code::ReadOnly),
    ];
    for (path, text, code) in rows {
        assert_eq!(refusal(&catalog, &Draft::create(path, text)), code, "{path}");
    }
    assert!(catalog.edit("md2.custom-prompt").unwrap_err().has(Code::ReadOnly));
}

#[test]
fn a_stale_draft_is_refused() {
    let catalog = load([markdown("a", "", "p")]);
    let changed = catalog.with_file("a.md", Some(&markdown("a", "", "q").1));
    assert_eq!(refusal(&changed, &catalog.edit("a").unwrap()), Code::ChangedOnDisk);
}

#[test]
fn a_typed_prompt_becomes_an_action_with_a_free_id() {
    let mut catalog = load([]);
    for (label, id) in [("Tidy up!", "tidy-up"), ("Tidy up!", "tidy-up-2"), ("?", "prompt")] {
        catalog = catalog.apply(&catalog.draft_prompt(label, "Say \"hi\".")).unwrap();
        let action = catalog.get(id).unwrap();
        assert_eq!((&*action.label, action.template().unwrap().as_str()), (label, "Say \"hi\"."));
    }
}

/// Optional fields that both formats have, with text that is awkward in one of them.
fn fields() -> impl Strategy<Value = Vec<(&'static str, Value)>> {
    let words = [
        "no",
        "1.10",
        "null",
        "",
        "a: b",
        "# x",
        "---",
        "a\n---\nb\n\n",
        " \n#",
        "a\r\nb",
        "\u{85}\u{2028}",
    ];
    let text = || prop_oneof![select(words.to_vec()).prop_map(String::from), "(?s).{0,12}"];
    (text(), text(), text(), any::<i32>()).prop_flat_map(|(icon, phrase, default, number)| {
        let args = json!([
            { "name": "s", "type": "string", "default": default },
            { "name": "n", "type": "number", "default": f64::from(number) / 4.0 },
        ]);
        let all = vec![
            ("icon", json!(icon)),
            ("phrases", json!([{ "title": "", "text": phrase }])),
            ("args", args),
            ("hidden", json!(false)),
            ("onBefore", json!([])),
            ("on", json!([{ "condition": "^\\d+: #", "actionId": "md2.custom-prompt" }])),
            ("retry", json!({ "attempts": 2 })),
        ];
        subsequence(all, 0..=7).prop_shuffle()
    })
}

/// The top-level fields of a file, as an independent parser reads them.
fn written_fields(path: &str, text: &str) -> Value {
    match path {
        "a.json" => serde_json::from_str(text).unwrap(),
        _ => serde_yaml::from_str(&text[..text.find("\n---\n").unwrap() + 1]).unwrap(),
    }
}

/// A path and what to put there, from so few that the changes run into each other.
fn changes() -> impl Strategy<Value = (String, Option<String>)> {
    let manifest = |prompt| {
        let actions = [json!({ "id": "x", "title": "X", "prompt": prompt })];
        (
            "filer-plugin.json".into(),
            json!({ "name": "p", "contributes": { "actions": actions } }).to_string(),
        )
    };
    let files = vec![
        agent("a", json!({ "onAfter": ["b"] })),
        agent("a", json!({ "id": "B" })),
        agent("c", json!({ "onAfter": ["p/x"] })),
        markdown("b", "", "p"),
        markdown("b", "onAfter: [a]", "q"),
        ("b.md".into(), "Plain {{card-fil}}".into()),
        ("ask.txt".into(), "Ask.".into()),
        ("MDLANG.md".into(), "Be brief.".into()),
        manifest("b.md"),
        manifest("ask.txt"),
    ];
    (select(files), prop::bool::weighted(0.8))
        .prop_map(|((path, text), keep)| (path, keep.then_some(text)))
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn saving_and_loading_loses_nothing_and_adds_nothing(fields in fields()) {
        for (path, text) in [agent("a", json!({})), markdown("a", "# Note", "p")] {
            let catalog = load([(path.clone(), text.clone())]);
            let (mut draft, mut expected) = (catalog.edit("a")?, written_fields(&path, &text));
            for (field, value) in &fields {
                draft.set(field, value.clone())?;
                expected[field] = value.clone();
            }
            prop_assert_eq!(written_fields(&path, draft.text().unwrap()), expected);

            let saved = load([(path.clone(), draft.text().unwrap().into())]);
            let applied = catalog.apply(&draft)?;
            prop_assert_eq!(saved.find("a")?, applied.find("a")?);

            let mut again = saved.edit("a")?;
            fields.iter().try_for_each(|(field, value)| again.set(field, value.clone()))?;
            prop_assert_eq!(again.text(), draft.text());

            fields.iter().try_for_each(|(field, _)| again.remove(field))?;
            let restored = saved.apply(&again)?;
            prop_assert_eq!(restored.find("a")?, catalog.find("a")?);
        }
    }

    #[test]
    fn changing_one_file_equals_loading_them_all(changes in prop::collection::vec(changes(), 1..10)) {
        let (mut catalog, mut files) = (load([]), BTreeMap::new());
        for (path, text) in changes {
            catalog = catalog.with_file(&path, text.as_deref());
            files.remove(&path);
            files.extend(text.map(|text| (path, text)));
            let whole = load(files.clone());
            prop_assert_eq!(catalog.diagnostics(), whole.diagnostics());
            prop_assert_eq!(catalog.system_prompt(), whole.system_prompt());
            prop_assert_eq!(entries(&catalog), entries(&whole));
        }
    }
}
