//! No request panics, and each range lies in its text, whatever has been typed so far.

use std::ops::Range;
use std::path::Path;

use super::*;

/// The folders that hold the repository's sample projects.
const PROJECTS: [&str; 5] = [
    "examples/board/project",
    "examples/demo",
    "examples/typed-call",
    "md2-actions-runner/tests",
    "tests/bindings/project",
];

fn ask_everything(analysis: &Analysis, path: &str, offset: usize) {
    let assert_inside = |path: &str, span: Range<usize>| {
        let text = analysis.text(path).unwrap();
        assert!(text.get(span.clone()).is_some(), "{span:?} in {path}: {text}");
    };
    let found = [
        analysis.complete(path, offset).map(|found| found.span),
        analysis.hover(path, offset).map(|(span, _)| span),
        analysis.renamable(path, offset).ok().map(|(span, _)| span),
    ];
    found.into_iter().flatten().for_each(|span| assert_inside(path, span));
    for place in
        analysis.references(path, offset, true).into_iter().chain(analysis.definition(path, offset))
    {
        assert_inside(&place.path, place.span);
    }
    for (path, fixes) in analysis.rename(path, offset, "renamed").unwrap_or_default() {
        fixes.into_iter().for_each(|fix| assert_inside(&path, fix.span));
    }
    analysis.action_around(path, offset);
    let of_tests =
        if analysis.is_test(path) { analysis.test_diagnostics(path) } else { Vec::new() };
    let own = analysis.catalog().diagnostics().iter().filter(|it| it.file.as_deref() == Some(path));
    for diagnostic in own.chain(&of_tests) {
        let spans =
            diagnostic.span.clone().into_iter().chain(diagnostic.fix().map(|fix| fix.span.clone()));
        spans.for_each(|span| assert_inside(path, span));
    }
}

/// Types a file from its start, and asks at the end of each prefix. Within a word, its first letter
/// stands for the others.
fn type_out(project: &Analysis, path: &str, text: &str) {
    let is_within_word = |end: usize| {
        let around = text.as_bytes().get(end.saturating_sub(2)..=end);
        around.is_some_and(|bytes| bytes.iter().all(u8::is_ascii_alphabetic))
    };
    for end in (0..=text.len()).filter(|&end| text.is_char_boundary(end) && !is_within_word(end)) {
        let analysis = project.with_texts([(path, &text[..end])]);
        // The analysis keeps no text of a plugin's prompt or schema.
        if analysis.text(path).is_some() {
            ask_everything(&analysis, path, end);
        }
    }
}

#[test]
fn every_prefix_of_every_sample() {
    std::thread::scope(|scope| {
        for project in PROJECTS {
            let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(project);
            let catalog = Catalog::load(Host::new(), &root, "actions");
            let mut files = catalog.texts();
            files
                .extend(catalog.test_files().iter().map(|it| (it.path().into(), it.text().into())));
            assert!(!files.is_empty(), "{project}");
            for (path, text) in files {
                let project = Analysis::new(catalog.clone());
                scope.spawn(move || type_out(&project, &path, &text));
            }
        }
    });
}

#[test]
fn every_place_in_awkward_texts() {
    let texts = [
        "steps:\r\n  - { use: \"re\\u0076iew\", id: é😀, with: { \"de\\x70th\": '{{args.é}}' } }\r\n  - &a lint\r\n  - *a\r\n",
        "? [a]\n: b\n---\nsteps: [[lint]]\n...\nprompt: |2\n   {{steps..output.}}{{\n",
        "---\n---\n{{steps.😀.",
        "{\"id\":\"\\ud83d\",,]\"onAfter\":[\"lint\"\n{\"command\":\"{{steps.lint.output\\",
        "tests: [{ replies: { '#': 1, 'lint#': 2, 'review#é': 3 }, expect: { steps: [\"\\x6cint\"] } }]",
    ];
    for text in texts {
        for path in ["a.action.yaml", "a.json", "a.md", "a.test.yaml", "filer-plugin.json"] {
            let analysis = analysis_on(host(), &[(path, text)]);
            (0..text.len() + 2).for_each(|offset| ask_everything(&analysis, path, offset));
        }
    }
}

#[test]
fn nesting_of_any_depth_overflows_no_stack() {
    let nested = "{\"steps\": [".repeat(20_000);
    let text = format!("{{\"command\": \"{{{{\", \"steps\": [{nested}");
    let analysis = analysis_on(host(), &[("a.json", &text)]);
    for offset in [15, text.len()] {
        ask_everything(&analysis, "a.json", offset);
    }
}
