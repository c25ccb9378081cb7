//! Finds references to variables in a value of `env`, which no shell expands.

use crate::{Code, Diagnostic, Template};

/// An error for the first reference in the value of the variable `name`.
pub(super) fn unexpanded_reference(name: &str, value: &Template) -> Option<Diagnostic> {
    let reference = value.literal_parts().find_map(|text| {
        text.match_indices('$').find_map(|(dollar, _)| reference_at(&text[dollar..], name))
    })?;
    let message = format!("`{reference}` is not expanded here, so the program would get that text");
    let help = format!(
        "write `{{{{env.{}}}}}`, or set it in the command",
        reference.trim_matches(['$', '{', '}'])
    );
    Some(Diagnostic::error(Code::InvalidValue, message).about(reference).with_help(help))
}

/// The reference that `text` starts with: `${…}`, `$UPPER_CASE`, or the variable's own name.
/// Any other `$` is likely meant as text, as in a price, a pattern, a password or a piece of code.
fn reference_at<'a>(text: &'a str, own_name: &str) -> Option<&'a str> {
    let rest = &text[1..];
    let starts_name = |c: char| c.is_ascii_alphabetic() || c == '_' || c == '{';
    if rest.strip_prefix('{').is_some_and(|inner| inner.starts_with(starts_name)) {
        return Some(text.find('}').map_or(text, |end| &text[..=end]));
    }
    let word = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    let is_upper_case = word.len() > 1
        && word.starts_with(|c: char| c.is_ascii_uppercase())
        && !word.contains(|c: char| c.is_ascii_lowercase());
    (is_upper_case || word == own_name).then(|| &text[..=word.len()])
}
