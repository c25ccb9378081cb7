//! A kind of context of your own: a code editor offers actions on the symbol under the cursor.

use md2_actions::{Catalog, Context, ContextKind, Host, Request, Runner};

const DOCUMENT: &str = "---
name: document
appliesTo: { kind: symbol, language: rust }
---
Write a doc comment for `{{symbol-name}}`.";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let symbol = ContextKind::new("symbol").filter("language").placeholder("symbol-name");
    let catalog =
        Catalog::from_texts(Host::new().context_kind(symbol), [("document.md", DOCUMENT)]);
    let cursor = |language| {
        Context::new("symbol").with("language", language).with("symbol-name", "parse_header")
    };

    let absence = catalog.absence(catalog.entry("document")?, &cursor("python"));
    println!("In Python it {}", absence.ok_or("it should not apply to Python")?);

    let (runner, request) =
        (Runner::builder().build(), Request::new("document").context(cursor("rust")));
    let steps = futures::executor::block_on(runner.dry_run(&catalog, request))?;
    println!("In Rust it sends: {:?}", steps[0].prompt);
    assert_eq!(steps[0].prompt.as_deref(), Some("Write a doc comment for `parse_header`."));
    Ok(())
}
