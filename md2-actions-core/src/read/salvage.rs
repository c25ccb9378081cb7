use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::definition::Identity;
use super::node::Node;
use super::{Definition, Reader};
use crate::Format;

impl Reader<'_> {
    /// Makes out the id in a file that does not parse, so that links to it are not errors too.
    pub(super) fn salvage(&mut self, text: &str) -> Option<Definition> {
        static ID: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?m)"id"[ \t]*:[ \t]*"([^"\\\n]+)"|^name:[ \t]*["']?([^"'# \t\r\n]+)"#)
                .expect("a valid pattern")
        });
        let (_, [id]) =
            ID.captures(text).filter(|_| self.origin.format != Format::Manifest)?.extract();
        let identity = Identity { id: id.into(), id_field: String::new(), label: None, prompt: "" };
        Some(self.action(&Node::root(&Value::Null), identity))
    }
}
