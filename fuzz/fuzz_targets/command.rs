#![no_main]

use md2_actions_core::{Catalog, Code, Host};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|line: &str| {
    let action =
        json!({ "id": "a", "label": "A", "description": "d", "type": "command", "command": line });
    let catalog = Catalog::from_texts(Host::new(), [("a.json", action.to_string())]);
    let Some(template) = catalog.get("a").and_then(|action| action.template()) else {
        let expected = [Code::UnsafePlaceholder, Code::UnknownAction, Code::UnknownPlaceholder];
        assert!(catalog.diagnostics().iter().any(|it| expected.contains(&it.code)));
        return;
    };
    for count in 0..3 {
        let filled = |value: &str| template.command_line(|_| vec![value.to_owned(); count]);
        let (plain, awkward) = (filled("x"), filled("'\"$(x)`\\\n"));
        assert_eq!(plain.posix().code, awkward.posix().code);
        std::hint::black_box(awkward.to_string());
    }
});
