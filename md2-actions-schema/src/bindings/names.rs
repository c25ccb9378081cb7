//! From any text to identifiers.

use std::collections::HashSet;

use heck::{ToSnakeCase, ToUpperCamelCase};

/// A label can be longer than a file's name may be.
const MAX_LENGTH: usize = 64;

/// `text` as an ASCII identifier. `noun` stands in for an empty one, and goes before a digit.
///
/// Other scripts are transliterated: compilers disagree about them, and some of rustc's warnings
/// about them can only be turned off for a whole crate.
pub(super) fn snake_case(text: &str, noun: &str) -> String {
    let mut name = deunicode::deunicode_with_tofu(text, " ").to_snake_case();
    name.truncate(MAX_LENGTH);
    if !name.starts_with(char::is_alphabetic) {
        name = format!("{noun}_{name}");
    }
    name.trim_end_matches('_').into()
}

/// Like [`snake_case`], for the name of a type or variant.
pub(super) fn pascal_case(text: &str, noun: &str) -> String {
    snake_case(text, noun).to_upper_camel_case()
}

/// Whether `word` is in a list that spaces separate.
pub(super) fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Hands out each name once.
pub(super) struct Namespace<'a> {
    /// What goes between a name and its number.
    separator: &'a str,
    reserved: Vec<&'a str>,
    taken: HashSet<String>,
}

impl<'a> Namespace<'a> {
    pub(super) fn new(separator: &'a str) -> Self {
        Self { separator, reserved: Vec::new(), taken: HashSet::new() }
    }

    pub(super) fn reserving(mut self, words: &'a str) -> Self {
        self.reserved.push(words);
        self
    }

    /// `wanted`, with `_` after it if it is reserved, or with a number if it is taken.
    pub(super) fn claim(&mut self, wanted: &str) -> String {
        let is_reserved = self.reserved.iter().any(|words| is_among(wanted, words));
        let mut name = if is_reserved { format!("{wanted}_") } else { wanted.into() };
        let mut number = 1;
        while !self.taken.insert(name.clone()) {
            number += 1;
            name = format!("{wanted}{}{number}", self.separator);
        }
        name
    }
}
