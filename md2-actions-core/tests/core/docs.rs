//! The examples in `docs/formats.md` form one project with no diagnostics.

use md2_actions_core::{Catalog, Host};

use crate::support::usable;

#[test]
fn the_examples_load() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/formats.md"));
    let page = page.unwrap().replace("\r\n", "\n");
    // Each block follows a line that ends with its path, as in "`actions/test.json`:".
    let parts: Vec<_> = page.split("\n```").collect();
    let files = parts.chunks_exact(2).map(|pair| {
        let before = pair[0].trim_end().strip_suffix("`:").expect("a path before each block");
        (before.rsplit('`').next().unwrap(), pair[1].split_once('\n').unwrap().1)
    });
    let catalog = Catalog::from_texts(Host::new(), files);
    assert_eq!(catalog.diagnostics(), []);
    assert_eq!(usable(&catalog), ["deploy", "test", "triage", "photos/describe"]);
}
