use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::definition::Identity;
use super::node::Node;
use super::{Definition, Reader, split_front_matter, yaml_name};
use crate::Format;

impl Reader<'_> {
    /// Makes out the id in a file that does not parse, so that links to it are not errors too.
    pub(super) fn salvage(&mut self, text: &str) -> Option<Definition> {
        static ID: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            let json = r#""id"[ \t]*:[ \t]*"([^"\\\n]+)""#.to_owned();
            let yaml = |key| format!(r#"(?m)^{key}:[ \t]*["']?([^"'# \t\r\n]+)"#);
            [json, yaml("name"), yaml("id")]
                .map(|pattern| Regex::new(&pattern).expect("a valid pattern"))
        });
        let written = |pattern: &Regex, text| Some(pattern.captures(text)?.get(1)?.as_str());
        let id = match self.origin.format {
            Format::Json => written(&ID[0], text),
            Format::Markdown => written(&ID[1], &text[split_front_matter(text)?.header]),
            Format::Yaml => written(&ID[2], text).or(yaml_name(self.origin.file.as_ref()?)),
            _ => None,
        }?;
        let identity = Identity { id: id.into(), id_field: String::new(), label: None, prompt: "" };
        Some(self.action(&Node::root(&Value::Null), identity))
    }
}
