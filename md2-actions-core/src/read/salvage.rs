use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::definition::Identity;
use super::node::Node;
use super::{Definition, Reader, split_front_matter};
use crate::Format;

impl Reader<'_> {
    /// Makes out the id in a file that does not parse, so that links to it are not errors too.
    pub(super) fn salvage(&mut self, text: &str) -> Option<Definition> {
        static ID: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r#""id"[ \t]*:[ \t]*"([^"\\\n]+)""#, r#"(?m)^name:[ \t]*["']?([^"'# \t\r\n]+)"#]
                .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
        });
        let found = match self.origin.format {
            Format::Json => ID[0].captures(text),
            Format::Markdown => ID[1].captures(&text[split_front_matter(text)?.header]),
            _ => None,
        };
        let (_, [id]) = found?.extract();
        let identity = Identity { id: id.into(), id_field: String::new(), label: None, prompt: "" };
        Some(self.action(&Node::root(&Value::Null), identity))
    }
}
