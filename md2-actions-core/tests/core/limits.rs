//! Unreasonable input gets an error that names the limit, and costs nothing else.

use md2_actions_core::{Catalog, Code, Host, Limits};
use serde_json::json;

use crate::support::{agent, command, load, markdown, problems, usable};

#[test]
fn stock_limits() {
    let in_header = |header: String| markdown("a", &header, "p");
    let in_json = |text: String| ("a.json".to_owned(), text);
    let manifest = |manifest: serde_json::Value| ("filer-plugin.json".into(), manifest.to_string());
    let doubling = (0..30).map(|it| format!("k{}: &k{0} [*k{it}, *k{it}]\n", it + 1));
    let actions =
        (0..40).map(|it| json!({ "id": format!("a{it}"), "title": "A", "prompt": "big.txt" }));
    let rows = [
        (in_json(" ".repeat((1 << 20) + 1)), "limit of 1048576 bytes"),
        (in_json("[".repeat(200_000)), "limit of 64 levels"),
        (in_json(json!(vec![0; 100_000]).to_string()), "limit of 100000 values"),
        (in_json(json!({ "k".repeat(500_000): vec![0; 90_000] }).to_string()), "field paths"),
        (in_header(format!("x: {}", "{a: ".repeat(200_000))), "limit of 64 levels"),
        (in_header(format!("x:\n{}", "- ".repeat(200))), "limit of 64 levels"),
        (in_header("x: &x [*x]".into()), "limit"),
        (in_header(format!("k0: &k0 0\n{}", doubling.collect::<String>())), "limit"),
        (
            in_header(format!("x: &x {}\ny: [{}]", "t".repeat(100_000), "*x,".repeat(99))),
            "size limit",
        ),
        (manifest(json!({ "name": "n".repeat(257) })), "limit of 256 bytes"),
        (
            manifest(json!({ "name": "p", "contributes": { "actions": Vec::from_iter(actions) } })),
            "add up",
        ),
    ];
    for (file, words) in rows {
        let big = file.1.contains("big.txt").then(|| ("big.txt".into(), "x".repeat(1 << 20)));
        let catalog = load([file, agent("fine", json!({}))].into_iter().chain(big));
        let [problem] = catalog.diagnostics() else { panic!("{words}: {}", problems(&catalog)) };
        assert!(
            problem.code == Code::Limit && problem.message.contains(words),
            "{words}: {problem}"
        );
        assert_eq!(usable(&catalog), ["fine"]);
    }
}

#[test]
fn a_host_sets_its_own_and_they_spare_the_built_in_actions() {
    let file = markdown("a", "args: [{name: x, type: string}]", "p");
    let size = file.1.len();
    for (file_bytes, nesting, values, expected) in
        [(size, 3, 6, ""), (size - 1, 3, 6, "limit"), (size, 2, 6, "limit"), (size, 3, 5, "limit")]
    {
        let mut limits = Limits::default();
        (limits.file_bytes, limits.nesting, limits.values) = (file_bytes, nesting, values);
        let catalog = Catalog::from_texts(Host::new().with_limits(limits), [file.clone()]);
        assert_eq!(problems(&catalog), expected, "{limits:?}");
        assert!(catalog.get("md2.custom-prompt").is_some());
    }
}

#[test]
fn a_command_cannot_nest_without_end() {
    let line = format!("{}{{{{data}}}}", "$( ".repeat(10_000));
    let catalog = load([command("a", json!({ "command": line }))]);
    assert!(catalog.diagnostics()[0].message.contains("limit of 100 levels"));
}

#[test]
fn a_template_gets_a_bounded_number_of_warnings() {
    let prompt: String = (0..5000).map(|it| format!("{{{{args.a{it}}}}}")).collect();
    assert_eq!(load([markdown("a", "", &prompt)]).diagnostics().len(), 50);
}
