//! Keeps what people wrote from being read as code.

/// Characters that can end a line or hide code, and that compilers and linters therefore refuse.
fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

/// A string literal for TypeScript or Python.
pub(super) fn literal(text: &str) -> String {
    quote(text, |code| format!("\\u{code:04x}"))
}

/// A string literal for Rust.
pub(super) fn rust_literal(text: &str) -> String {
    quote(
        text,
        |code| if code == u32::from('\n') { "\\n".into() } else { format!("\\u{{{code:x}}}") },
    )
}

fn quote(text: &str, escape: impl Fn(u32) -> String) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            _ if is_invisible(c) => quoted += &escape(c.into()),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// The lines of a description, with nothing invisible and no indentation, which could make a code
/// block. What ends a comment differs by language, and is left to the caller.
pub(super) fn doc_lines(doc: &str) -> Vec<String> {
    let tidy = |line: &str| {
        let visible = line.replace(|c: char| is_invisible(c) && !c.is_whitespace(), "");
        visible.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let lines: Vec<_> = doc.lines().map(tidy).collect();
    lines.join("\n").trim().lines().map(String::from).collect()
}

/// Each line after `prefix`, with no space left at its end.
pub(super) fn prefixed(prefix: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let line = |line: &str| format!("{prefix}{line}").trim_end().to_owned() + "\n";
    lines.into_iter().map(|text| line(text.as_ref())).collect()
}

/// A file of the protocol's types, less the line that says how it is made.
pub(super) fn without_first_line(code: &str) -> &str {
    code.split_once('\n').unwrap_or_default().1.trim_start()
}
