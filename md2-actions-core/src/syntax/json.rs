//! A lenient JSON reader, which tolerates missing and stray tokens.

use super::builder::Builder;
use super::{Content, Document, Text};

pub(super) fn read(source: &str) -> Document {
    let (mut builder, mut at) = (Builder::default(), 0);
    while let Some(first) = source[at..].chars().next() {
        let span = at..at + token_length(&source[at..], first);
        at = span.end;
        match first {
            '{' => builder.open(Content::Object, span),
            '[' => builder.open(Content::List, span),
            '}' | ']' => match builder.close(span) {
                Some(node) if node.content == Content::List && node.key == node.value => {
                    (node.key.end, node.value.end) = (node.end, node.end);
                }
                Some(node) => node.value.end = node.end,
                None => {}
            },
            ',' => builder.end_entry(span.start),
            ':' => {}
            _ if first.is_whitespace() => {}
            _ => {
                let text = Text::json(&source[span.clone()]);
                // A word before `:` is a key, even if the previous key has no value yet.
                if builder.is_in_object() && source[at..].trim_start().starts_with(':') {
                    builder.key(text.as_str(), span);
                } else {
                    builder.scalar(text, span);
                }
            }
        }
    }
    builder.finish(source.len())
}

fn token_length(rest: &str, first: char) -> usize {
    let ends_word = |c: char| c.is_whitespace() || "{}[],:\"".contains(c);
    match first {
        '"' => string_length(rest),
        _ if ends_word(first) => first.len_utf8(),
        _ => rest.find(ends_word).unwrap_or(rest.len()),
    }
}

/// A string that is not closed ends with its line.
fn string_length(rest: &str) -> usize {
    let mut is_escaped = false;
    for (at, byte) in rest.bytes().enumerate().skip(1) {
        match byte {
            b'\r' | b'\n' => return at,
            b'"' if !is_escaped => return at + 1,
            _ => is_escaped = byte == b'\\' && !is_escaped,
        }
    }
    rest.len()
}
