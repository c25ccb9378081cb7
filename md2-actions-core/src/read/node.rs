use std::fmt;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::shape::STEP_LISTS;
pub(super) use crate::syntax::Path;

/// Up to this many keys, comparing each is faster than hashing the wanted one.
const FEW_KEYS: usize = 16;

/// A place in a document, and the value there if it has one. It displays as its field path.
///
/// Its accessors give nothing for a value of the wrong shape, which the shape check has reported.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub(super) value: Option<&'a Value>,
    pub(super) path: Path<'a>,
}

impl<'a> Node<'a> {
    pub(super) fn root(value: &'a Value) -> Self {
        Self { value: Some(value), path: Path::Root }
    }

    pub(super) fn get<'b>(&'b self, key: &'b str) -> Node<'b> {
        let value = self.value.and_then(Value::as_object).and_then(|fields| field(fields, key));
        Node { value, path: Path::Key(&self.path, key) }
    }

    pub(super) fn items(&self) -> impl Iterator<Item = Node<'_>> {
        let items = self.value.and_then(Value::as_array).into_iter().flatten().enumerate();
        items.map(|(index, item)| Node { value: Some(item), path: Path::Index(&self.path, index) })
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, Node<'_>)> {
        self.value.and_then(Value::as_object).into_iter().flatten().map(|(key, value)| {
            (key.as_str(), Node { value: Some(value), path: Path::Key(&self.path, key) })
        })
    }

    /// Whether it lies in one of a flow's lists of steps.
    pub(super) fn is_in_flow(&self) -> bool {
        let mut path = &self.path;
        loop {
            match path {
                Path::Index(Path::Key(Path::Root, key), _) => return STEP_LISTS.contains(key),
                Path::Key(parent, _) | Path::Index(parent, _) => path = parent,
                Path::Root => return false,
            }
        }
    }

    /// Whether it is a step of a flow.
    pub(super) fn is_step(&self) -> bool {
        let Path::Index(Path::Key(_, list), _) = self.path else { return false };
        (STEP_LISTS.contains(list) || matches!(*list, "parallel" | "between")) && self.is_in_flow()
    }

    pub(super) fn exists(&self) -> bool {
        self.value.is_some()
    }

    pub(super) fn is_object(&self) -> bool {
        self.value.is_some_and(Value::is_object)
    }

    pub(super) fn text(&self) -> Option<&'a str> {
        self.value?.as_str()
    }

    pub(super) fn string(&self) -> Option<String> {
        self.text().map(str::to_owned)
    }

    pub(super) fn strings(&self) -> Vec<String> {
        self.items().filter_map(|item| item.string()).collect()
    }

    pub(super) fn is_true(&self) -> bool {
        self.value == Some(&Value::Bool(true))
    }

    pub(super) fn parse<T: Deserialize<'a>>(&self) -> Option<T> {
        T::deserialize(self.value?).ok()
    }
}

/// A reader asks for dozens of keys, most of which are absent, so this is much of loading.
fn field<'a>(fields: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    if fields.len() > FEW_KEYS {
        return fields.get(key);
    }
    fields.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

/// The path of the object or list that holds `field`.
pub(super) fn parent_of(field: &str) -> Option<&str> {
    (!field.is_empty()).then(|| &field[..field.rfind(['.', '[']).unwrap_or(0)])
}
