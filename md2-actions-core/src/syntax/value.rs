//! As much of a value as a half-typed document has.

use serde_json::{Map, Value};

use super::{Content, Document, MAX_DEPTH, Node, Segment};

impl Document {
    /// The top-level value. A Markdown file's body is its `prompt`.
    pub(crate) fn to_value(&self) -> Value {
        let mut depths: Vec<usize> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            depths.push(node.parent.as_ref().map_or(0, |(parent, _)| depths[*parent] + 1));
        }
        let mut values: Vec<_> = self.nodes.iter().map(empty_value).collect();
        // From the last to the first, so that each value is whole before its parent gets it.
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if let Value::Array(items) = &mut values[index] {
                items.reverse();
            }
            let Some((parent, segment)) = &node.parent else { continue };
            let value = values[index].take();
            match (&mut values[*parent], segment) {
                _ if depths[index] > MAX_DEPTH => {}
                // Of two equal keys the later one counts, as it does for the loader.
                (Value::Object(fields), Segment::Key(key)) => {
                    fields.entry(key.clone()).or_insert(value);
                }
                (Value::Array(items), _) => items.push(value),
                _ => {}
            }
        }
        let mut top = values.into_iter().next().unwrap_or_default();
        if let Some((fields, body)) = top.as_object_mut().zip(self.body.as_ref()) {
            fields.insert("prompt".into(), empty_value(body));
        }
        top
    }
}

fn empty_value(node: &Node) -> Value {
    match &node.content {
        Content::Object => Map::new().into(),
        Content::List => Value::Array(Vec::new()),
        Content::Scalar(text) => text.to_value(),
        Content::Missing => Value::Null,
    }
}
