use std::ops::Range;

use serde_json::{Value, json};

use crate::read::{parse_header, split_front_matter, yaml_entries};
use crate::{Code, Diagnostic, Limits, Refusal};

/// Sets or removes a field of the header, or sets the body, and leaves the rest as it is.
pub(super) fn change(text: &str, field: &str, value: Option<&Value>) -> Result<String, Refusal> {
    let read = |text: &str| {
        let parts = split_front_matter(text)
            .ok_or_else(|| Refusal::new(Code::NoFrontMatter, "the file has no front matter"))?;
        Ok::<_, Refusal>((parse_header(text, &parts, Limits::default())?.value, parts))
    };
    let (mut header, parts) = read(text)?;
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let replace = |range: Range<usize>, new: &str| {
        let break_first = if text[..range.start].ends_with('\n') { "" } else { newline };
        let new = new.replace("\r\n", "\n").replace('\n', newline);
        [&text[..range.start], break_first, &new, &text[range.end..]].concat()
    };
    if field == "prompt" {
        let prompt = value
            .and_then(Value::as_str)
            .ok_or_else(|| Refusal::new(Code::InvalidValue, "the prompt must be text"))?;
        if text[parts.body.clone()].trim().replace("\r\n", "\n") == prompt.trim() {
            return Ok(text.into());
        }
        return Ok(replace(parts.body, &format!("{}\n", prompt.trim_end())));
    }
    let fields = header
        .as_object_mut()
        .ok_or_else(|| Refusal::new(Code::InvalidValue, "the header must be a mapping"))?;
    let old = match value {
        Some(value) => fields.insert(field.into(), value.clone()),
        None => fields.remove(field),
    };
    if old.as_ref() == value {
        return Ok(text.into());
    }
    let lines = lines_of(text, parts.header.end, field);
    let block = value.and_then(|value| serde_yaml::to_string(&json!({ field: value })).ok());
    let one_line = value.map(|value| format!("{}: {value}\n", json!(field)));
    // The block style reads best, but its text can run into the lines around it.
    [block, one_line]
        .into_iter()
        .map(|entry| replace(lines.clone(), &entry.unwrap_or_default()))
        .find(|changed| read(changed).is_ok_and(|(value, _)| value == header))
        .ok_or_else(|| {
            let why = format!("the header's layout or aliases keep `{field}` from changing alone");
            Diagnostic::error(Code::Conflict, why).with_help("edit its text").into()
        })
}

/// The lines of a top-level field, less the comments that lead to the next, or else the header's end.
fn lines_of(text: &str, header_end: usize, field: &str) -> Range<usize> {
    let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let entries = yaml_entries(text);
    let mut top = entries.iter().filter(|(path, _)| !path.is_empty() && !path.contains(['.', '[']));
    let Some((_, place)) = top.find(|(path, _)| path == field) else {
        return header_end..header_end;
    };
    let start = line_start(place.key.start);
    let end = top.next().map_or(header_end, |(_, next)| line_start(next.key.start));
    let trailing = text[start..end]
        .split_inclusive('\n')
        .rev()
        .take_while(|it| it.starts_with('#') || it.trim().is_empty());
    start..end - trailing.map(str::len).sum::<usize>()
}
