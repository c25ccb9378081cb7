//! Collisions, cycles, and what an error disables.

use md2_actions_core::{Catalog, Code};
use serde_json::json;

use crate::support::{agent, entries, host, load, markdown, problems, usable};

/// Actions from words such as `a>bc`, which links `a` to `b` and `c`.
fn graph(words: &str) -> Catalog {
    load(words.split(' ').map(|word| {
        let (id, targets) = word.split_once('>').unwrap_or((word, ""));
        agent(id, json!({ "onAfter": targets.chars().collect::<Vec<_>>() }))
    }))
}

#[test]
fn ids_collide_without_case_and_punctuation() {
    let rows = [
        ("ship", "ship", true),
        ("Ship It!", "_ship--it", true),
        ("caf\u{e9}", "CAFE\u{301}", true),
        ("shipit", "ship-it", false),
        ("1-да", "1-нет", false),
    ];
    for (first, second, collide) in rows {
        let files = [agent("a", json!({ "id": first })), agent("b", json!({ "id": second }))];
        let catalog = load(files);
        let expected = if collide { ("duplicate-id id", 0) } else { ("", 2) };
        assert_eq!((&*problems(&catalog), usable(&catalog).len()), expected, "{first}");
    }
}

#[test]
fn a_built_in_action_keeps_its_id() {
    let catalog = load([agent("a", json!({ "id": "MD2 custom prompt" }))]);
    assert_eq!(problems(&catalog), "duplicate-id id");
    assert!(catalog.get("md2.custom-prompt").unwrap().is_builtin());
}

#[test]
fn each_cycle_is_spelled_out_once() {
    let rows: [(_, &[_], &[_]); 5] = [
        ("a>bc b>d c>d d", &[], &["a", "b", "c", "d"]),
        ("a>a b", &["a → a"], &["b"]),
        ("a>b b>c c>bd d", &["b → c → b"], &["d"]),
        ("a>b b>ac c>a", &["a → b → a"], &[]),
        ("a>bd b>c c>b d>a", &["a → d → a", "b → c → b"], &[]),
    ];
    for (words, cycles, expected) in rows {
        let catalog = graph(words);
        let found: Vec<_> =
            catalog.diagnostics().iter().map(|it| it.message.split_once(": ").unwrap().1).collect();
        assert_eq!((&*found, &*usable(&catalog)), (cycles, expected), "{words}");
    }
}

#[test]
fn every_kind_of_link_counts_for_cycles_across_formats() {
    let rows = [
        (json!({ "onBefore": ["b"] }), "cycle onBefore[0]"),
        (json!({ "on": [{ "condition": "x", "actionId": "b" }] }), "cycle on[0].actionId"),
        (json!({ "retry": { "attempts": 2, "between": ["b"] } }), "cycle retry.between[0]"),
        (json!({ "prompt": "{{steps.b.output}}" }), ""),
    ];
    for (fields, expected) in rows {
        assert_eq!(
            problems(&load([agent("a", fields), markdown("b", "onAfter: [a]", "p")])),
            expected
        );
    }
}

#[test]
fn a_chain_of_any_depth_loads_and_its_cycle_is_short_to_read() {
    const DEPTH: usize = 50_000;
    let link = |from: usize, to: Option<usize>| {
        agent(
            &format!("n{from}"),
            json!({ "onAfter": Vec::from_iter(to.map(|to| format!("n{to}"))) }),
        )
    };
    let chain = load((0..DEPTH).map(|it| link(it, Some(it + 1).filter(|&next| next < DEPTH))));
    assert_eq!(usable(&chain).len(), DEPTH);

    let (path, text) = link(DEPTH - 1, Some(0));
    let cycle = chain.with_file(&path, Some(&text));
    assert_eq!((&*problems(&cycle), usable(&cycle).len()), ("cycle onAfter[0]", 0));
    assert!(cycle.diagnostics()[0].message.len() < 300);
}

#[test]
fn an_error_disables_what_links_to_it_with_the_reason() {
    let catalog = graph("a>b b>c c>dz d");
    assert_eq!((&*problems(&catalog), usable(&catalog)), ("unknown-action onAfter[1]", vec!["d"]));
    let reason = |id| catalog.entry(id).unwrap().disabled.clone().unwrap();
    assert_eq!(reason("a"), "it links to `b`, which is disabled");
    assert_eq!(reason("c"), "c.json has an error: onAfter[1]: no action has the id `z`");
    assert!(catalog.get("a").is_none() && catalog.find("a").unwrap_err().has(Code::Disabled));
}

#[test]
fn a_link_to_a_file_that_does_not_parse_is_no_second_error() {
    for (path, text) in [("b.json", r#"{"id": "b",,}"#), ("b.md", "---\nname: b\nx: y: z\n---\np")]
    {
        let catalog = load([agent("a", json!({ "onAfter": ["b"] })), (path.into(), text.into())]);
        assert_eq!((&*problems(&catalog), usable(&catalog).len()), ("syntax", 0));
    }
}

#[test]
fn an_id_in_a_broken_files_prompt_disables_nobody() {
    let broken = ("b.md".into(), "---\nx: y: z\n---\nAnswer {\"id\": \"a\"}\nname: a".into());
    assert_eq!(usable(&load([agent("a", json!({})), broken])), ["a"]);
}

#[test]
fn each_edit_of_a_linked_action_equals_loading_it_so() {
    let field = |name| json!({ "type": "object", "items": [{ "name": name, "type": "string" }] });
    let versions = [
        json!({}),
        json!({ "prompt": "other" }),
        json!({ "prompt": "{{card-fil}}" }),
        json!({ "prompt": "-" }),
        json!({ "id": "a" }),
        json!({ "id": "A" }),
        json!({ "id": "z" }),
        json!({ "label": "Labelled" }),
        json!({ "output": field("x") }),
        json!({ "output": field("y") }),
        json!({ "type": "tool", "toolId": "mail", "prompt": "-" }),
        json!({ "onAfter": ["a"] }),
        json!({ "onAfter": ["missing"] }),
        json!({ "onAfter": ["missing"], "description": "moves the link in the file" }),
    ];
    let others = [
        agent("a", json!({ "onBefore": ["b"] })),
        agent("c", json!({ "onBefore": ["b"], "prompt": "{{steps.b.output.x}}" })),
        agent("d", json!({ "onAfter": ["Labelled"] })),
    ];
    let with = |fields| load(others.iter().cloned().chain([agent("b", fields)]));
    for (before, after) in versions.iter().flat_map(|it| versions.iter().map(move |to| (it, to))) {
        let (path, text) = agent("b", after.clone());
        let edited = with(before.clone()).with_file(&path, Some(&text));
        let whole = with(after.clone());
        assert_eq!(edited.diagnostics(), whole.diagnostics(), "{before} to {after}");
        assert_eq!(entries(&edited), entries(&whole), "{before} to {after}");
    }
}

#[test]
fn md2_would_not_follow_a_link_to_another_format() {
    let files = [agent("a", json!({ "onAfter": ["b"] })), markdown("b", "", "p")];
    let catalog = Catalog::from_texts(host().portable(true), files);
    assert_eq!(problems(&catalog), "not-portable onAfter[0]");
}

#[test]
fn a_name_is_an_id_or_else_a_label_that_only_one_action_has() {
    let labelled = |id, label| agent(id, json!({ "label": label }));
    let catalog = load([
        labelled("a", "Twin"),
        labelled("b", "Twin"),
        labelled("c", "a"),
        labelled("d", "Ship it"),
    ]);
    let find = |name| catalog.find(name).map(|it| &*it.id).map_err(|it| it.diagnostics[0].code);
    assert_eq!([find("a"), find("ship IT")], [Ok("a"), Ok("d")]);
    assert_eq!([find("Twin"), find("z")], [Err(Code::AmbiguousAction), Err(Code::UnknownAction)]);
}

#[test]
fn a_series_of_edits_gives_what_reading_all_files_gives() {
    const TEXTS: [&str; 14] = [
        "command: x",
        "{ command: x, onAfter: [@] }",
        "{ command: x, onAfter: [nobody, Named, @] }",
        "{ command: x, label: Named }",
        "{ command: x, id: @ }",
        "{ command: x, args: [{ name: n, type: number, required: true }] }",
        "{ command: x, output: { type: object, items: [{ name: f, type: string }] } }",
        "command: 'x {{steps.@.output.f}}'",
        "steps: [@]",
        "steps: [{ use: @, with: { n: 1 } }, { command: 'x {{steps.@.output.f}}' }]",
        "{ steps: [{ command: x }], finally: [@] }",
        "steps: [{ ask: Go }]",
        "steps: [@",
        "{ command: 7, onBefore: [@] }",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let paths = ["a", "b", "c", "d", "e"].map(|id| format!("{id}.action.yaml"));
    let mut texts = paths.clone().map(|_| TEXTS[0].to_owned());
    let mut edited = Catalog::from_texts(host(), paths.iter().zip(&texts));
    for _ in 0..3000 {
        let (file, target) = (random.usize(..5), &paths[random.usize(..5)][..1]);
        texts[file] = TEXTS[random.usize(..TEXTS.len())].replace('@', target);
        edited = edited.with_file(&paths[file], Some(&texts[file]));
        let whole = Catalog::from_texts(host(), paths.iter().zip(&texts));
        let reasons = |it: &Catalog| it.entries().map(|it| it.disabled.clone()).collect::<Vec<_>>();
        assert_eq!(edited.diagnostics(), whole.diagnostics(), "{texts:#?}");
        assert_eq!(reasons(&edited), reasons(&whole), "{texts:#?}");
    }
}
