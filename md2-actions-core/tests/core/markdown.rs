//! Markdown actions, typed args and output, and tool limits.

use md2_actions_core::{Body, Catalog, ToolLimit, Type};
use serde_json::json;

use crate::support::{agent, clean, host, load, markdown, problems};

#[test]
fn header_rules() {
    let table = "
        description: no                                             =>
        on: []                                                      =>
        label: 1.10                                                 => invalid-value label
        label: {{card-title}}                                       => syntax
        label: [draft]                                              => invalid-value label
        label: Fix: it                                              => syntax
        label: !tagged x                                            => syntax
        name: b                                                     => duplicate-key name
        id: b                                                       => unknown-field id
        prompt: p                                                   => unknown-field prompt
        mcpTools: [{Wiki: [read]}]                                  => unknown-tool mcpTools[0].Wiki
        mcpTools: [{Db: read}]                                      => invalid-value mcpTools[0].Db
        customTools: [post]                                         => unknown-tool customTools[0]
        args: [{name: x}]                                           => missing-field args[0].type
        args: [{name: x, type: int, default: 1}]                    => invalid-value args[0].type
        args: [{name: x, type: string, default: 1.10}]              => invalid-value args[0].default
        args: [{name: x, type: number, default: '1'}]               => invalid-value args[0].default
        args: [{name: x, type: number, default: .inf}]              => syntax
        args: [{name: x, type: number, default: 99999999999999999999}] =>
        args: [{name: x, type: string, enum: [a], default: b}]      => invalid-value args[0].default
        args: [{name: x, type: string, enum: [], default: b}]       => invalid-value args[0].enum
        args: [{name: x, type: number, enum: [a]}]                  => conflict args[0].enum
        args: [{name: x, type: string}, {name: x, type: string}]    => duplicate-id args[1].name
        output: {type: string, items: []}                           => conflict output.items
        output: {type: object, items: string}                       => conflict output.items
        output: {type: array, items: [{type: string}]}              => missing-field output.items[0].name
    ";
    for row in table.trim().lines() {
        let (header, expected) = row.split_once("=>").unwrap();
        assert_eq!(problems(&load([markdown("a", header.trim(), "p")])), expected.trim(), "{row}");
    }
}

#[test]
fn file_rules() {
    let rows = [
        ("a.md", "Just notes.", "?no-front-matter"),
        ("sub/ReadMe.md", "Just notes.", ""),
        ("a.md", "---\nname: a\nDo it.", "syntax"),
        ("a.md", "---\n---\nDo it.", "missing-field name"),
        ("a.md", "---\n- a\n---\nDo it.", "invalid-value"),
        ("a.md", "---\nname: 2nd\n---\nDo it.", "invalid-value name"),
        ("a.md", "---\nname: a b\n---\nDo it.", "invalid-value name"),
        ("a.md", "---\nname: a\n---\n \n", "missing-field prompt"),
    ];
    for (path, text, expected) in rows {
        assert_eq!(problems(&load([(path.into(), text.into())])), expected, "{text}");
    }
}

#[test]
fn the_body_follows_the_first_unindented_fence() {
    let text = "\n\n---\nname: a\ndescription: |\n  ---\n---\nAbove\n---\nBelow\n";
    for text in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let action = clean(("other.MD".into(), text));
        assert_eq!((&*action.id, &*action.label, &*action.description), ("a", "a", "---\n"));
        assert_eq!(action.template().unwrap().as_str(), "Above\n---\nBelow");
    }
}

#[test]
fn a_number_where_text_belongs_says_to_quote_it() {
    for header in ["label: 1.10", "args: [{name: v, type: string, default: true}]"] {
        let catalog = load([markdown("a", header, "p")]);
        assert_eq!(catalog.diagnostics()[0].help.as_deref(), Some("quote it"), "{header}");
    }
}

#[test]
fn args_are_optional_unless_required_and_without_a_default() {
    let rows = [
        ("type: string", false, None),
        ("type: string, required: true", true, None),
        ("type: string, required: true, default: ''", false, Some(json!(""))),
        ("type: string, default: off", false, Some(json!("off"))),
        ("type: number, default: 0", false, Some(json!(0))),
        ("type: boolean, default: false", false, Some(json!(false))),
    ];
    for (fields, required, default) in rows {
        let action = clean(markdown("a", &format!("args: [{{name: x, {fields}}}]"), "p"));
        assert_eq!((action.args[0].required, &action.args[0].default), (required, &default));
    }
}

#[test]
fn output_types() {
    let rows = [
        ("type: boolean", "boolean"),
        ("type: string, enum: [a, b, a]", r#""a" | "b""#),
        ("type: object", "object"),
        ("type: array", "any[]"),
        ("type: array, items: number", "number[]"),
        ("type: array, items: [{name: n, type: number}]", "{ n: number }[]"),
        (
            "type: object, items: [{name: t, type: array, items: string, required: false}]",
            "{ t?: string[] }",
        ),
    ];
    for (output, expected) in rows {
        let action = clean(markdown("a", &format!("output: {{{output}}}"), "p"));
        assert_eq!(action.output.as_ref().unwrap().to_string(), expected);
    }
}

#[test]
fn typed_text_is_read_as_its_type() {
    let rows = [
        (Type::String, "12", json!("12")),
        (Type::Number, "12", json!(12)),
        (Type::Number, "many", json!("many")),
        (Type::Boolean, "True", json!(true)),
        (Type::Map, r#"{"a": 1}"#, json!({ "a": 1 })),
    ];
    for (ty, text, expected) in rows {
        assert_eq!(ty.parse(text), expected);
    }
}

#[test]
fn tool_limits() {
    let rows = [
        (markdown("a", "", "p"), "None"),
        (markdown("a", "toolScope: read-only", "p"), "ReadOnly"),
        (markdown("a", "mcpTools: [{Db: [get, get]}]\ncustomTools: [mail]", "p"), "Db/get mail"),
        (agent("a", json!({})), "Default"),
        (agent("a", json!({ "customTools": [] })), "None"),
        (agent("a", json!({ "toolScope": "none" })), "None"),
    ];
    for (file, expected) in rows {
        let Body::Agent(body) = &clean(file.clone()).body else { panic!("{file:?}") };
        let limit = match &body.tools {
            ToolLimit::Only(names) => {
                names.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
            }
            other => format!("{other:?}"),
        };
        assert_eq!(limit, expected, "{file:?}");
    }
}

#[test]
fn the_shared_system_prompt_is_no_action() {
    let catalog = load([markdown("a", "", "p"), ("MDLANG.md".into(), "Be\r\nbrief.\r\n".into())]);
    assert_eq!((catalog.system_prompt(), catalog.diagnostics()), (Some("Be\nbrief."), &[][..]));
    assert!(matches!(&catalog.get("a").unwrap().body, Body::Agent(it) if it.uses_system_prompt));
}

#[test]
fn portable_checking_refuses_what_mdlang_lacks() {
    let rows = [
        ("output: {type: array, items: [{name: n, type: number}]}", ""),
        ("label: A", "not-portable label"),
        ("onAfter: []", "not-portable onAfter"),
        ("output: {type: array, items: string}", "not-portable output.items"),
        ("args: [{name: x, type: string, enum: [a]}]", "not-portable args[0].enum"),
    ];
    for (header, expected) in rows {
        let catalog = Catalog::from_texts(host().portable(true), [markdown("a", header, "p")]);
        assert_eq!(problems(&catalog), expected, "{header}");
    }
}

#[test]
fn an_unknown_action_points_at_a_file_that_could_not_be_read() {
    let catalog = load([("old.md".into(), "---\rname: review\r---\rGo.\r".into())]);
    let help = catalog.find("review").unwrap_err().diagnostics.remove(0).help;
    assert_eq!(help.unwrap(), "it may be meant to be in old.md: its lines end in CR alone");
}
