//! A host's own formats, values and filters.

use md2_actions_core::format::{Definition, Reader, Source};
use md2_actions_core::{Catalog, Code, Context, ContextKind, Diagnostic, Host, Refusal};
use serde_json::{Value, json};

use crate::support::{clean, command, load, markdown, problems, usable, yaml};

/// `ID COMMAND` on each line.
struct Lines;

impl Reader for Lines {
    fn claims(&self, name: &str) -> bool {
        name.ends_with(".lines")
    }

    fn read(&self, source: &Source) -> Result<Vec<Definition>, Refusal> {
        let definition = |line: &str| {
            let start = source.text.find(line).unwrap();
            let bare = || Diagnostic::error(Code::Syntax, "no command").with_span(start..start + 1);
            let (id, command) = line.split_once(' ').ok_or_else(bare)?;
            let (key, value) = (start..start + id.len(), start + id.len() + 1..start + line.len());
            Ok(Definition::new(json!({ "id": id, "command": command }))
                .place("command", key, value))
        };
        source.text.lines().map(definition).collect()
    }
}

fn places(catalog: &Catalog) -> Vec<(Code, usize, usize)> {
    catalog.diagnostics().iter().map(|it| (it.code, it.line.unwrap(), it.column.unwrap())).collect()
}

#[test]
fn a_readers_definitions_get_every_check_at_their_own_places() {
    let catalog = Catalog::from_texts(Host::new().format(Lines), [yaml("f", "steps: [b]")]);
    let with = |text| catalog.with_file("all.lines", Some(text));
    assert_eq!(usable(&with("a true\nb false")), ["a", "b", "f"]);
    assert_eq!(places(&with("a true\nb")), [(Code::Syntax, 2, 1), (Code::UnknownAction, 1, 9)]);

    let faulty = with("a echo {{card-titel}}\nb echo {{steps.c.output}}\nd echo $(({{run-id}}))");
    let expected = [
        (Code::UnknownPlaceholder, 1, 8),
        (Code::UnknownAction, 2, 8),
        (Code::UnsafePlaceholder, 3, 11),
    ];
    assert_eq!((places(&faulty), usable(&faulty)), (expected.into(), vec![]));
    assert_eq!(faulty.diagnostics()[0].fix().unwrap().text, "card-title");
    assert!(faulty.edit("a").unwrap_err().has(Code::ReadOnly));
}

#[test]
fn values_need_no_file_and_fail_one_by_one() {
    let rows = [
        json!({ "id": "a", "command": "true", "onAfter": ["file"] }),
        json!({ "id": "b", "command": 7 }),
        json!({ "command": "true" }),
        (0..100).fold(Value::Null, |inner, _| json!([inner])),
    ];
    let catalog =
        load([yaml("file", "command: 'true'"), yaml("user", "steps: [a]")]).with_values(rows);
    assert_eq!(usable(&catalog), ["file", "user", "a"]);
    assert_eq!(problems(&catalog), "invalid-value command, limit, missing-field id");
    let problem = &catalog.diagnostics()[0];
    assert!(problem.to_string().starts_with("`b`: error") && problem.file.is_none(), "{problem}");
    assert_eq!(catalog.get("a").unwrap().origin.file, None);

    assert_eq!(
        usable(&catalog.with_file("zz.action.yaml", Some("steps: [a]"))),
        ["file", "user", "zz", "a"]
    );
    assert_eq!(problems(&catalog.with_values([])), "unknown-action steps[0]");
}

#[test]
fn keys_that_start_with_x_are_extra_in_every_format() {
    let manifest = json!({ "name": "p", "contributes": { "tools": [{ "id": "t" }], "actions": [
        { "id": "a", "title": "A", "kind": "tool", "toolId": "t", "x-key": "k" }] } });
    for file in [
        command("a", json!({ "x-key": "k" })),
        markdown("a", "x-key: k", "Go."),
        yaml("a", "x-key: k\nsteps: [{ command: 'true', x-other: 1 }]"),
        ("filer-plugin.json".into(), manifest.to_string()),
    ] {
        assert_eq!(json!(clean(file).extra), json!({ "x-key": "k" }));
    }
    assert_eq!(
        problems(&load([command("a", json!({ "retry": { "attempts": 2, "x-key": 1 } }))])),
        "unknown-field retry.x-key"
    );
}

#[test]
fn a_bare_host_has_only_what_it_is_given() {
    let host = Host::bare();
    assert_eq!((host.agents().len(), host.states().count()), (0, 0));
    let catalog = Catalog::from_values(host, []);
    assert_eq!(catalog.entries().count(), 0);
    assert_eq!(usable(&catalog.with_file("a.action.yaml", Some("command: 'true'"))), ["a"]);
}

#[test]
fn a_list_in_a_filter_means_any_of_them() {
    let host = Host::new().context_kind(ContextKind::new("symbol").filter("sort"));
    let load = |filters: Value| {
        Catalog::from_texts(host.clone(), [command("a", json!({ "appliesTo": filters }))])
    };
    let catalog = load(json!({ "language": ["rust", "go"], "sort": ["fn"] }));
    for (language, sort, is_offered) in
        [("go", "fn", true), ("c", "fn", false), ("rust", "mod", false)]
    {
        let context = Context::new("symbol").with("language", language).with("sort", sort);
        assert_eq!(catalog.menu(&context).any(|action| action.id == "a"), is_offered);
    }
    for filters in [json!({ "language": [] }), json!({ "sort": 1 }), json!({ "state": ["new"] })] {
        assert!(problems(&load(filters)).starts_with("invalid-value"));
    }
}
