use serde_json::Value;

use super::definition::Identity;
use super::node::Node;
use super::{Definition, Reader, yaml_name};
use crate::Format;
use crate::syntax::Document;
use crate::text::is_blank;

impl Reader<'_> {
    /// Makes out the action in a file that does not parse, so that links to it are not errors too.
    pub(super) fn salvage(&mut self, text: &str) -> Option<Definition> {
        let document = Document::parse(text, self.origin.format);
        let written = |key| {
            let (_, node) = document.fields().find(|(own, _)| *own == key)?;
            node.text().filter(|text| !is_blank(text))
        };
        let id = match self.origin.format {
            Format::Json => written("id"),
            Format::Markdown => written("name"),
            Format::Yaml => written("id").or(yaml_name(self.origin.file.as_ref()?)),
            _ => None,
        }?;
        let label = written("label").map(String::from);
        let identity = Identity { id: id.into(), id_field: String::new(), label, prompt: "" };
        Some(self.action(&Node::root(&Value::Null), identity))
    }
}
