use std::ops::Range;

/// Where the two parts of a Markdown file are.
pub(crate) struct FrontMatter {
    /// The lines between the two `---` lines, or all that follow the first.
    pub(crate) header: Range<usize>,
    pub(crate) body: Range<usize>,
    pub(crate) closed: bool,
}

/// Finds the header, if the first line that is not blank opens one.
pub(crate) fn split_front_matter(text: &str) -> Option<FrontMatter> {
    let mut lines = text.split_inclusive('\n').scan(0, |start, line| {
        let range = *start..*start + line.len();
        *start = range.end;
        Some((range, line.trim_end()))
    });
    let (opening, _) =
        lines.find(|(_, line)| !line.is_empty()).filter(|(_, line)| *line == "---")?;
    let closing = lines.find(|(_, line)| *line == "---").map(|(range, _)| range);
    let closed = closing.is_some();
    let closing = closing.unwrap_or(text.len()..text.len());
    Some(FrontMatter { header: opening.end..closing.start, body: closing.end..text.len(), closed })
}
