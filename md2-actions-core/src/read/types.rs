//! Typed args and output.

use std::collections::HashSet;

use serde_json::Value;

use super::Reader;
use super::expected::describe;
use super::node::Node;
use crate::{Code, Diagnostic, Field, Type};

impl Reader<'_> {
    /// The output's type, and whether it is a diagram.
    pub(super) fn output(&mut self, owner: &Node) -> (Option<Type>, bool) {
        let node = owner.get("output");
        let (kind, filters) = (node.get("kind"), owner.get("appliesTo"));
        if !node.is_object() {
            return (None, false);
        }
        if self.report.is_meant(&node.get("type")) {
            if kind.exists() {
                self.report.error(Code::Conflict, &kind, "cannot stand beside `type`");
            }
            return (Some(self.type_of(&node)), false);
        }
        if !kind.exists() {
            let problem =
                Diagnostic::error(Code::MissingField, "`output` needs a `type` or a `kind`");
            self.report.add(problem.at(kind));
        } else if let Some((_, stray)) = node.entries().find(|(key, _)| *key != "kind") {
            self.report.error(Code::Conflict, &stray, "cannot stand beside `kind`");
        } else if filters.get("kind").text() != Some("diagram")
            && !self.report.has_error_under(&kind)
            && !self.report.has_error_under(&filters)
        {
            self.report.error(Code::Conflict, &node, "needs `appliesTo.kind` to be `diagram`");
        }
        (None, kind.exists())
    }

    pub(super) fn fields(&mut self, node: &Node, required_by_default: bool) -> Vec<Field> {
        let mut names = HashSet::new();
        let mut fields = Vec::new();
        for item in node.items() {
            let (name, default) = (item.get("name"), item.get("default"));
            let ty = self.type_of(&item);
            if let Some(value) = default.value.filter(|value| !ty.accepts(value))
                && !["items", "enum"].iter().any(|key| self.report.has_error_under(&item.get(key)))
            {
                self.wrong_default(&default, value, &ty);
            }
            let Some(text) = name.string() else { continue };
            if !names.insert(text.clone()) {
                self.report.error(Code::DuplicateId, &name, format!("`{text}` is declared twice"));
            }
            fields.push(Field {
                name: text,
                description: item.get("description").string(),
                ty,
                required: !default.exists()
                    && item.get("required").parse().unwrap_or(required_by_default),
                default: default.value.cloned(),
            });
        }
        fields
    }

    fn wrong_default(&mut self, node: &Node, value: &Value, ty: &Type) {
        let found = if value.is_string() { value.to_string() } else { describe(value) };
        let problem =
            Diagnostic::error(Code::InvalidValue, format!("must be of type {ty}, not {found}"));
        let needs_quotes = matches!(ty, Type::String | Type::Enum(_)) && !value.is_string();
        self.report
            .add(problem.at(node).with_optional_help(needs_quotes.then(|| "quote it".into())));
    }

    fn type_of(&mut self, node: &Node) -> Type {
        let (name, items, choices) = (node.get("type"), node.get("items"), node.get("enum"));
        if name.text() == Some("integer") {
            self.not_portable(&name);
        }
        let has_fields = items.value.is_some_and(Value::is_array);
        let ty = match named(name.text()) {
            Type::Any => return Type::Any,
            Type::Map if has_fields => Type::Object(self.fields(&items, true)),
            Type::Array(_) if has_fields => {
                Type::Array(Type::Object(self.fields(&items, true)).into())
            }
            Type::Array(_) if items.exists() => {
                self.not_portable(&items);
                Type::Array(named(items.text()).into())
            }
            Type::String if choices.exists() => Type::Enum(self.choices(&choices)),
            ty => ty,
        };
        if items.exists() && !matches!(ty, Type::Array(_) | Type::Object(_)) {
            self.report.error(
                Code::Conflict,
                &items,
                "is for an array, or lists an object's fields",
            );
        }
        if choices.exists() && !matches!(ty, Type::Enum(_)) {
            self.report.error(Code::Conflict, &choices, "is only for a string");
        }
        ty
    }

    fn choices(&mut self, node: &Node) -> Vec<String> {
        if node.items().next().is_none() {
            self.report.error(Code::InvalidValue, node, "needs at least one value");
        }
        let mut seen = HashSet::new();
        node.strings().into_iter().filter(|choice| seen.insert(choice.clone())).collect()
    }
}

fn named(name: Option<&str>) -> Type {
    match name {
        Some("string") => Type::String,
        Some("number") => Type::Number,
        Some("integer") => Type::Integer,
        Some("boolean") => Type::Boolean,
        Some("object") => Type::Map,
        Some("array") => Type::Array(Type::Any.into()),
        _ => Type::Any,
    }
}
