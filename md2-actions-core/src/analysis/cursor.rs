//! Finds out what is being typed at the cursor.
//!
//! Half-typed text often does not parse, or has nothing at the cursor yet. So a letter is put
//! there, and the line is finished in a few likely ways until one parses with that letter in it.

use std::ops::Range;

use super::open_file::OpenFile;
use crate::syntax::{Document, Node};

pub(super) struct Cursor {
    /// The file, parsed with the cursor's line finished. Offsets before the cursor are unchanged.
    pub(super) document: Document,
    pub(super) node: Node,
    pub(super) role: Role,
    /// What a completion replaces, within any quotes.
    pub(super) span: Range<usize>,
    pub(super) is_quoted: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Key,
    Value,
    /// A word that is alone on a line of YAML: a key, or the value of what is above it.
    Either,
}

pub(super) fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "-_$./#".contains(c)
}

impl Cursor {
    pub(super) fn find(open_file: &OpenFile, offset: usize) -> Option<Self> {
        let (before, after) = open_file.text.split_at_checked(offset)?;
        let line = before.rsplit('\n').next().unwrap_or_default();
        let (rest_of_line, later) = after.split_at(after.find(['\r', '\n']).unwrap_or(after.len()));
        let after_word = rest_of_line.trim_start_matches(is_in_name);
        let word = line.trim_start_matches([' ', '-']);
        let is_alone =
            !open_file.is_json() && word.chars().all(is_in_name) && after_word.trim().is_empty();
        let endings = [
            is_alone.then(|| (": ".to_owned(), Role::Either)),
            Some((rest_of_line.to_owned(), Role::Key)),
            Some((closers(line), Role::Key)),
        ];
        endings.into_iter().flatten().find_map(|(ending, role_in_key)| {
            let document = Document::parse(&format!("{before}x{ending}{later}"), open_file.format);
            let is_key = |node: &Node| node.name().is_some() && node.key.contains(&offset);
            let is_value = |node: &Node| node.text().is_some() && node.value.contains(&offset);
            let mut nodes = document.nodes().iter().chain(document.body()).rev();
            let node = nodes.find(|node| is_key(node) || is_value(node))?.clone();
            let (role, start) = match is_key(&node) {
                true if document.beside(&node).count() > 1 => (Role::Key, node.key.start),
                true => (role_in_key, node.key.start),
                false => (Role::Value, node.value.start),
            };
            let is_quoted = before[start..].starts_with(['"', '\'']);
            let start = (start + usize::from(is_quoted)).max(offset - line.len());
            let span = start..offset + rest_of_line.len() - after_word.len();
            Some(Self { document, node, role, span, is_quoted })
        })
    }
}

/// What closes the quote and the brackets that are open at the end of a line.
fn closers(line: &str) -> String {
    let (mut open, mut previous) = (Vec::new(), ' ');
    for c in line.chars() {
        match (open.last(), c) {
            (Some('"'), '"') if previous == '\\' => {}
            (Some(&closer), _) if c == closer => drop(open.pop()),
            (Some('"' | '\''), _) => {}
            (_, '[') => open.push(']'),
            (_, '{') => open.push('}'),
            // An apostrophe inside a word, as in `don't`, opens no string.
            (_, '"' | '\'') if !previous.is_alphanumeric() => open.push(c),
            _ => {}
        }
        previous = c;
    }
    open.into_iter().rev().collect()
}
