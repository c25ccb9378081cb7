//! `{% if %}`, `{% for %}` and `{% raw %}` in a prompt or a question.

use std::ops::Range;

use super::parse::{Names, Parsed, fault, has_operator};
use super::tokens::{Token, tokens};
use super::{Expr, Expression};
use crate::Diagnostic;
use crate::template::{Vocabulary, braces};

/// How deeply sections may nest. Each `elif` counts as a level.
const MAX_DEPTH: usize = 50;

struct Tag<'a> {
    /// With its indentation and line break, if it has a line to itself.
    range: Range<usize>,
    written: &'a str,
    keyword: &'a str,
    rest: &'a str,
}

struct Sections<'a> {
    source: &'a str,
    tags: &'a [Tag<'a>],
    vocabulary: &'a Vocabulary<'a>,
    variables: Vec<String>,
    /// The end of the last tag that was taken.
    at: usize,
}

/// Each outermost section of `source`. One whose first tag names nothing of ours is text.
pub(in crate::template) fn find_sections(
    source: &str,
    vocabulary: &Vocabulary,
) -> Parsed<Vec<(Range<usize>, Expression)>> {
    let tags = tags(source);
    let (mut sections, mut found) =
        (Sections { source, tags: &tags, vocabulary, variables: Vec::new(), at: 0 }, Vec::new());
    while let Some(tag) = sections.take() {
        let words = tokens(tag.rest);
        let has_written_list = tag.keyword == "for" && words.get(2) == Some(&Token::Sign("["));
        let is_ours = has_written_list
            || (matches!(tag.keyword, "if" | "for") && sections.names().are_in(&words));
        if is_ours || tag.keyword == "raw" {
            let expr = sections.section(tag, 0)?;
            let range = tag.range.start..sections.at;
            found.push((range.clone(), Expression::new(&source[range], expr)));
        }
    }
    Ok(found)
}

/// The start, the keyword and the rest of each `{% … %}`.
pub(crate) fn section_tags(source: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    tags(source).into_iter().map(|tag| (tag.range.start, tag.keyword, tag.rest))
}

fn tags(source: &str) -> Vec<Tag<'_>> {
    let (mut all, mut from) = (Vec::new(), 0);
    while let Some(close) = source[from..].find("%}").map(|at| from + at) {
        let (before, mut end) = (&source[from..close], close + 2);
        if let Some(open) = before.rfind("{%").map(|at| from + at) {
            let (written, inner) = (&source[open..end], &source[open + 2..close]);
            let mut start = open;
            let indented = from + source[from..open].trim_end_matches([' ', '\t']).len();
            let after = source[end..].trim_start_matches([' ', '\t', '\r']);
            if (indented == 0 || source[..indented].ends_with('\n')) && after.starts_with('\n') {
                (start, end) = (indented, source.len() - after.len() + 1);
            }
            if inner.starts_with('-') {
                start = from + source[from..start].trim_end().len();
            }
            if inner.ends_with('-') {
                end = source.len() - source[end..].trim_start().len();
            }
            let inner = inner.trim_matches('-').trim();
            let (keyword, rest) = inner.split_once(char::is_whitespace).unwrap_or((inner, ""));
            all.push(Tag { range: start..end, written, keyword, rest });
        }
        from = end;
    }
    all
}

fn about(written: &str) -> impl Fn(Box<Diagnostic>) -> Box<Diagnostic> {
    move |problem| problem.about(written).into()
}

impl<'a> Sections<'a> {
    fn names(&self) -> Names<'_> {
        Names { vocabulary: self.vocabulary, variables: &self.variables }
    }

    fn take(&mut self) -> Option<&'a Tag<'a>> {
        let (tag, rest) = self.tags.split_first()?;
        (self.tags, self.at) = (rest, tag.range.end);
        Some(tag)
    }

    fn section(&mut self, tag: &Tag, depth: usize) -> Parsed {
        let problem = |message: String| about(tag.written)(fault(message));
        match (tag.keyword, &tokens(tag.rest)[..]) {
            _ if depth > MAX_DEPTH => {
                Err(problem(format!("sections nest past the limit of {MAX_DEPTH} levels")))
            }
            ("raw", _) => {
                let start = self.at;
                let end = std::iter::from_fn(|| self.take()).find(|tag| tag.keyword == "endraw");
                let end = end.ok_or_else(|| problem("this has no `{% endraw %}`".into()))?;
                Ok(Expr::Literal(self.source[start..end.range.start].into()))
            }
            ("for", [Token::Word(variable), Token::Word("in"), list @ ..]) => {
                let list = self.names().parse(list.to_vec()).map_err(about(tag.written))?;
                self.variables.extend([(*variable).into(), "loop".into()]);
                let (body, _) = self.body(tag, &["endfor"], depth)?;
                self.variables.truncate(self.variables.len() - 2);
                Ok(Expr::For((*variable).into(), [list, body].into()))
            }
            ("for", _) => Err(problem("write it as `{% for NAME in LIST %}`".into())),
            (_, test) => {
                let test = self.names().parse(test.to_vec()).map_err(about(tag.written))?;
                let (body, end) = self.body(tag, &["endif", "elif", "else"], depth)?;
                let otherwise = match end.keyword {
                    "elif" => self.section(end, depth + 1)?,
                    "else" if !end.rest.is_empty() => {
                        return Err(about(end.written)(fault("write `{% elif … %}`")));
                    }
                    "else" => self.body(tag, &["endif"], depth)?.0,
                    _ => Expr::Text(Vec::new()),
                };
                Ok(Expr::If([test, body, otherwise].into()))
            }
        }
    }

    /// The text up to one of the tags `ends`, and that tag.
    fn body(&mut self, opening: &Tag, ends: &[&str], depth: usize) -> Parsed<(Expr, &'a Tag<'a>)> {
        let mut parts = Vec::new();
        loop {
            let start = self.at;
            let unclosed =
                || about(opening.written)(fault(format!("this has no `{{% {} %}}`", ends[0])));
            let tag = self.take().ok_or_else(unclosed)?;
            self.add_text(&self.source[start..tag.range.start], &mut parts)?;
            match tag.keyword {
                keyword if ends.contains(&keyword) => return Ok((Expr::Text(parts), tag)),
                "if" | "for" | "raw" => parts.push(self.section(tag, depth + 1)?),
                _ => {
                    let problem = fault(format!("`{}` cannot stand here", tag.written))
                        .with_help("put text in `{% raw %}`");
                    return Err(problem.about(tag.written).into());
                }
            }
        }
    }

    fn add_text(&self, text: &str, parts: &mut Vec<Expr>) -> Parsed<()> {
        let mut copied = 0;
        for (range, inner) in braces(text) {
            let (all, names) = (tokens(inner), self.names());
            let expr = match names.name(inner).filter(|_| !has_operator(&all)) {
                Some(name) => name,
                None if names.are_in(&all) => {
                    names.parse(all).map_err(about(&text[range.clone()]))?
                }
                None => continue,
            };
            parts.extend([Expr::Literal(text[copied..range.start].into()), expr]);
            copied = range.end;
        }
        parts.push(Expr::Literal(text[copied..].into()));
        Ok(())
    }
}
