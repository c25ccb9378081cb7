//! What a language server is told. In a text, `|` is the cursor.

mod completion;
mod half_typed;
mod navigation;

use md2_actions_core::analysis::Analysis;
use md2_actions_core::{Catalog, Host};

use crate::support::host;

const REVIEW: &str = "---
name: review
label: Review it
args: [{ name: depth, type: number, required: true, description: How far to look. }]
output:
  type: object
  items:
    - { name: verdict, type: string }
    - { name: notes, type: array, items: [{ name: line, type: number }] }
---
Review to {{args.depth}}.
";

fn analysis_on(host: Host, files: &[(&str, &str)]) -> Analysis {
    let known = [("review.md", REVIEW), ("lint.action.yaml", "command: lint\n")];
    Analysis::new(Catalog::from_texts(host, known)).with_texts(files.iter().copied())
}

/// The project with this file, and the cursor's offset in it.
fn typed(path: &str, text: &str) -> (Analysis, usize) {
    (analysis_on(host(), &[(path, &text.replace('|', ""))]), text.rfind('|').unwrap())
}
