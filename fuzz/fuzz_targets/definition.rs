#![no_main]

use md2_actions_core::{Catalog, Host};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let fields = r#""id": "a", "label": "A", "description": "d", "type": "agent", "prompt": "p""#;
    check("a.md", text);
    check("a.action.yaml", text);
    check("a.action.yaml", &format!("steps:\n  - {{ id: b, command: x }}\n  - {text}"));
    check("a.md", &format!("---\nname: a\n{text}\n---\nDo it."));
    check("a.json", &format!("{{{fields}{text}}}"));
    check(
        "filer-plugin.json",
        &format!(r#"{{"name":"p","contributes":{{"actions":[{{{text}}}]}}}}"#),
    );
});

fn check(path: &str, text: &str) {
    let catalog = Catalog::from_texts(Host::new(), [(path, text)]);
    let source = catalog.source(path).expect("the file is kept");
    for problem in catalog.diagnostics() {
        assert!(problem.line >= Some(1) && problem.column >= Some(1), "{problem:?}");
        assert!(problem.span.clone().and_then(|span| source.get(span)).is_some(), "{problem:?}");
    }
    let (Some(before), Ok(mut draft)) = (catalog.get("a"), catalog.edit("a")) else { return };
    if draft.set("label", "New: #1\n").is_ok() {
        let changed = catalog.apply(&draft).expect("a new label breaks nothing");
        let mut expected = (**before).clone();
        expected.label = "New: #1\n".into();
        assert_eq!(changed.get("a").map(|action| &**action), Some(&expected));
    }
}
