//! The code in the guide that cannot be a doctest is quoted from files that are compiled.

const GUIDE: &str = include_str!("../../../docs/bindings.md");

const SOURCES: [(&str, &str); 3] = [
    ("rs", include_str!("../src/main.rs")),
    ("ts", include_str!("../../../tests/bindings/typescript/guide.ts")),
    ("ts", include_str!("../../../tests/bindings/typescript/session-guide.ts")),
];

/// Whether `source` has the lines of `block`, however far it indents them all.
fn quotes(block: &[&str], source: &str) -> bool {
    source.lines().collect::<Vec<_>>().windows(block.len()).any(|lines| {
        let indent = lines[0].len() - lines[0].trim_start().len();
        lines.iter().map(|line| line.get(indent..).unwrap_or_default()).eq(block.iter().copied())
    })
}

#[test]
fn the_guide_quotes_real_code() {
    for block in GUIDE.split("```").skip(1).step_by(2) {
        let lines: Vec<_> = block.lines().collect();
        let (&tag, code) = lines.split_first().unwrap();
        let is_quoted = SOURCES.iter().any(|&(language, it)| language == tag && quotes(code, it));
        assert!(is_quoted || matches!(tag, "rust" | "sh"), "no file has this:\n{block}");
    }
}
