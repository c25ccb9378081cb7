//! From field paths to lines and columns. Only files with diagnostics pay for this.

use std::collections::HashMap;
use std::iter::successors;
use std::ops::Range;

use granit_parser::{Event, Parser};
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;

use super::node::{Path, parent_of};
use super::{File, split_front_matter};
use crate::template::braces;
use crate::{Code, Diagnostic, Format};

/// Each diagnostic searches the body, so only this many in a file get a place there.
const MAX_SEARCHED: usize = 200;

/// Where a field's key and value are. An item of a list has its value for both.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) key: Range<usize>,
    pub(crate) value: Range<usize>,
}

/// Gives each diagnostic its file and position, and sorts them by it.
pub(crate) fn locate(file: &File, diagnostics: &mut [Diagnostic]) {
    let text = &file.text;
    let places =
        if diagnostics.iter().any(|it| it.field.is_some()) { places(file) } else { HashMap::new() };
    for (index, diagnostic) in diagnostics.iter_mut().enumerate() {
        diagnostic.file = Some(file.path.clone());
        let span = (diagnostic.span.take())
            .or_else(|| (index < MAX_SEARCHED).then(|| span_in_body(diagnostic, file))?)
            .or_else(|| {
                let span = span_of(diagnostic, &places)?;
                let is_searched = index < MAX_SEARCHED;
                is_searched
                    .then(|| span_of_placeholder(diagnostic, file, span.start))
                    .flatten()
                    .or(Some(span))
            });
        diagnostic.span = Some(span.map_or(0..0, |span| {
            text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end.max(span.start))
        }));
    }
    let start = |diagnostic: &Diagnostic| diagnostic.span.as_ref().map_or(0, |span| span.start);
    diagnostics.sort_by_key(start);
    let (mut at, mut line, mut column) = (0, 1, 1);
    for diagnostic in diagnostics {
        for c in text[at..start(diagnostic)].chars() {
            (line, column) = if c == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        at = start(diagnostic);
        (diagnostic.line, diagnostic.column) = (Some(line), Some(column));
    }
}

/// A problem with a Markdown file's prompt is shown at the placeholder that its message quotes.
fn span_in_body(diagnostic: &Diagnostic, file: &File) -> Option<Range<usize>> {
    let is_key = matches!(diagnostic.code, Code::UnknownField | Code::DuplicateKey);
    if file.format != Format::Markdown || diagnostic.field.as_deref() != Some("prompt") || is_key {
        return None;
    }
    let start = split_front_matter(&file.text)?.body.start;
    let quoted: Vec<_> = diagnostic.message.split('`').skip(1).step_by(2).collect();
    if let [foreign] = quoted[..]
        && foreign.starts_with('$')
        && let Some(at) = file.text[start..].find(foreign)
    {
        return Some(start + at..start + at + foreign.len());
    }
    let name = match (diagnostic.code, &quoted[..]) {
        (Code::UnknownAction, [id]) => format!("steps.{id}.output"),
        (_, [id, path]) => format!("steps.{id}.output.{path}"),
        _ => quoted.concat().trim_matches(['{', '}']).to_owned(),
    };
    let is_named =
        |it: &str| it == name || (diagnostic.code == Code::UnknownAction && it.starts_with(&name));
    let found = braces(&file.text[start..]).find(|(_, it)| is_named(it));
    Some(found.map_or(start..start, |(range, _)| start + range.start..start + range.end))
}

/// In a YAML action or a flow, a problem with a placeholder is shown there, and not at its field.
fn span_of_placeholder(diagnostic: &Diagnostic, file: &File, from: usize) -> Option<Range<usize>> {
    let is_flow = file.definitions.iter().any(|definition| definition.action.flow().is_some());
    let (_, name) =
        braces(&diagnostic.message).next().filter(|_| is_flow || file.format == Format::Yaml)?;
    let (range, _) = braces(file.text.get(from..)?).find(|(_, written)| *written == name)?;
    Some(from + range.start..from + range.end)
}

fn span_of(diagnostic: &Diagnostic, places: &HashMap<String, Place>) -> Option<Range<usize>> {
    let field = diagnostic.field.as_deref()?;
    let about_key = matches!(
        diagnostic.code,
        Code::UnknownField
            | Code::DuplicateKey
            | Code::Conflict
            | Code::NotPortable
            | Code::Retired
    );
    match places.get(field) {
        Some(place) if about_key || place.value.is_empty() => Some(place.key.clone()),
        Some(place) => Some(place.value.clone()),
        // A missing field is shown at what should hold it.
        None => successors(parent_of(field), |field| parent_of(field))
            .find_map(|parent| places.get(parent))
            .map(|place| place.key.clone()),
    }
}

fn places(file: &File) -> HashMap<String, Place> {
    let mut places = HashMap::new();
    if file.format == Format::Markdown {
        let header = split_front_matter(&file.text).map_or(0..0, |parts| parts.header);
        places.extend(yaml_entries(&file.text, header));
    } else if file.format == Format::Yaml {
        places.extend(yaml_entries(&file.text, 0..file.text.len()));
    } else if let Ok(json) =
        jsonc_parser::parse_to_ast(&file.text, &Default::default(), &Default::default())
        && let Some(root) = &json.value
    {
        json_places(root, Path::Root, None, &mut places);
    }
    places
}

fn json_places(
    value: &ast::Value,
    path: Path,
    key: Option<Range<usize>>,
    places: &mut HashMap<String, Place>,
) {
    let range = value.start()..value.end();
    let opening =
        if value.as_object().is_some() { range.start..range.start + 1 } else { range.clone() };
    places.insert(path.to_string(), Place { key: key.unwrap_or(opening), value: range });
    match value {
        ast::Value::Object(object) => object.properties.iter().for_each(|property| {
            let key = property.name.start()..property.name.end();
            json_places(
                &property.value,
                Path::Key(&path, property.name.as_str()),
                Some(key),
                places,
            );
        }),
        ast::Value::Array(array) => array.elements.iter().enumerate().for_each(|(index, item)| {
            json_places(item, Path::Index(&path, index), None, places);
        }),
        _ => {}
    }
}

/// An open mapping or sequence.
struct Collection {
    path: String,
    /// The index of a sequence's next item.
    next_index: Option<usize>,
    /// A mapping's key whose value comes next.
    key: Option<(String, Range<usize>)>,
}

/// The path and place of every field in this part of a file, in order. A mapping or a
/// sequence has the place of its opening.
pub(crate) fn yaml_entries(text: &str, header: Range<usize>) -> Vec<(String, Place)> {
    let mut entries = Vec::new();
    let mut open: Vec<Collection> = Vec::new();
    for (event, span) in Parser::new_from_str(&text[header.clone()]).map_while(Result::ok) {
        let range = span.byte_range().unwrap_or_default();
        let value = header.start + range.start..header.start + range.end;
        let scalar = match &event {
            Event::Scalar { value, .. } => value.as_ref(),
            Event::Alias { .. } | Event::MappingStart { .. } | Event::SequenceStart { .. } => "",
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        let (path, key) = match open.last_mut() {
            None => (String::new(), value.clone()),
            Some(Collection { path, next_index: Some(index), .. }) => {
                *index += 1;
                (format!("{path}[{}]", *index - 1), value.clone())
            }
            Some(Collection { path, key, .. }) => match key.take() {
                Some((name, key)) if path.is_empty() => (name, key),
                Some((name, key)) => (format!("{path}.{name}"), key),
                None => {
                    *key = Some((scalar.to_owned(), value));
                    continue;
                }
            },
        };
        if matches!(event, Event::MappingStart { .. } | Event::SequenceStart { .. }) {
            let next_index = matches!(event, Event::SequenceStart { .. }).then_some(0);
            open.push(Collection { path: path.clone(), next_index, key: None });
        }
        entries.push((path, Place { key, value }));
    }
    entries
}
