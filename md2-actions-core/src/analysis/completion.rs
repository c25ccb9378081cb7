//! Completion of keys, values, action ids and args.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use super::Analysis;
use super::cursor::{Cursor, Role};
use super::expected::{Expected, Property, tool_around};
use super::open_file::{OpenFile, Purpose};
use crate::catalog::flows::offered_args;
use crate::shape::is_step;
use crate::shape::{KIND_KEYS, TASKS, goes_with};
use crate::syntax::{ITEM, Node};
use crate::{Format, Kind};

/// A list with more completions than this is filtered by what has been typed, and then truncated.
const MAX_ITEMS: usize = 200;

/// What could be typed at a place.
#[derive(Debug, Default)]
pub struct Completions {
    /// The bytes of the file that the chosen completion replaces.
    pub span: Range<usize>,
    /// The choices.
    pub items: Vec<Completion>,
    /// Whether the list was filtered, so that the editor must ask again as more is typed.
    pub is_partial: bool,
}

/// One choice.
#[derive(Debug)]
pub struct Completion {
    /// The name that the editor lists.
    pub label: String,
    /// The text to insert, with any quotes and colon that it needs.
    pub text: String,
    /// A description, as plain text. May be empty.
    pub detail: String,
    /// What sort of thing it is.
    pub kind: CompletionKind,
}

/// What a [`Completion`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CompletionKind {
    /// A key of an object.
    Key,
    /// One of a field's values.
    Value,
    /// An action or a step.
    Action,
    /// A part of a placeholder.
    Placeholder,
}

/// The cursor in one file.
struct Place<'a> {
    analysis: &'a Analysis,
    open_file: &'a OpenFile<'a>,
    cursor: &'a Cursor,
}

impl Analysis {
    /// What could be typed at this byte of a file.
    pub fn complete(&self, path: &str, offset: usize) -> Option<Completions> {
        let open_file = self.open_file(path)?;
        let cursor = Cursor::find(&open_file, offset)?;
        let (place, keys) = (
            Place { analysis: self, open_file: &open_file, cursor: &cursor },
            cursor.document.keys_to(&cursor.node)?,
        );
        let outer = &keys[..keys.len().saturating_sub(1)];
        let (span, items) = match cursor.role {
            Role::Value
                if open_file.is_template(&keys, self.catalog.host())
                    && let Some(found) = self.complete_placeholder(&open_file, &cursor, offset) =>
            {
                found
            }
            // The first word of a YAML file parses as the whole document's value. Offer nothing.
            Role::Value if keys.is_empty() => (cursor.span.clone(), Vec::new()),
            Role::Value => (cursor.span.clone(), place.values(&keys, &cursor.node)),
            Role::Key => (cursor.span.clone(), place.keys(outer)),
            Role::Either => {
                let mut items = place.values(outer, cursor.document.parent(&cursor.node)?);
                items.extend(place.keys(outer));
                (cursor.span.clone(), items)
            }
        };
        Some(narrowed(items, open_file.text.get(span.start..offset)?, span))
    }
}

fn narrowed(mut items: Vec<Completion>, typed: &str, span: Range<usize>) -> Completions {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert((item.label.clone(), item.kind == CompletionKind::Key)));
    let is_partial = items.len() > MAX_ITEMS;
    if is_partial {
        let typed = typed.to_lowercase();
        items.retain(|item| item.label.to_lowercase().contains(&typed));
        items.sort_by_cached_key(|item| {
            (!item.label.to_lowercase().starts_with(&typed), item.label.len())
        });
        items.truncate(MAX_ITEMS);
    }
    Completions { span, items, is_partial }
}

impl Place<'_> {
    /// The keys that the object at `keys` could get.
    fn keys(&self, keys: &[&str]) -> Vec<Completion> {
        let (Cursor { document, node, .. }, host) = (self.cursor, self.analysis.catalog.host());
        let present: Vec<_> = document.beside(node).map(|(key, _)| key).collect();
        let mut properties =
            Expected::at(self.open_file, keys, host, tool_around(document, node)).properties();
        properties.retain(|property| self.suits(property, keys, &present));
        let mut names: Vec<_> =
            properties.iter().map(|property| (property.name, property.doc.to_owned())).collect();
        if let Some(owner) = self.open_file.args_owner(keys).zip(document.parent(node)) {
            let id = document.text_beside(owner.1, owner.0).unwrap_or_default();
            let args = offered_args(id, |id| self.analysis.action(id)).unwrap_or_default();
            names.extend(args.into_iter().map(|(_, arg)| (&*arg.name, super::hover::of_arg(arg))));
        } else if self.open_file.is_keyed_by_members(keys) {
            let known_names = self.analysis.known_names();
            let called = known_names
                .members
                .iter()
                .filter(|(_, member)| !matches!(member.kind, Kind::Flow | Kind::Move));
            names.extend(called.map(|(name, member)| (&**name, member.kind.to_string())));
            names.extend(known_names.tools.iter().map(|name| (&**name, "tool".into())));
        } else if keys.ends_with(&["mcpTools", ITEM]) {
            names.extend(host.tool_servers().map(|server| (server, "An MCP server.".into())));
        }
        names.retain(|(name, _)| !present.contains(name));
        let after = &self.open_file.text[self.cursor.span.end..];
        let has_colon = self.cursor.is_quoted || after.trim_start_matches(' ').starts_with(':');
        let item = |(name, detail): (&str, String)| Completion {
            label: name.into(),
            text: self.written(name) + if has_colon { "" } else { ": " },
            detail,
            kind: CompletionKind::Key,
        };
        names.into_iter().map(item).collect()
    }

    /// Whether a key goes with what the action or the step does.
    fn suits(&self, property: &Property, keys: &[&str], present: &[&str]) -> bool {
        if matches!(self.open_file.purpose, Purpose::Action) && is_step(keys) {
            let host = self.analysis.catalog.host();
            let is_task = |key: &str| TASKS.contains(&key) || host.step_kind(key).is_some();
            let task = present.iter().find(|key| is_task(key));
            return task
                .is_none_or(|task| !is_task(property.name) && goes_with(property.name, task));
        }
        let Some(key) = property.key else { return true };
        let declared = |name| self.cursor.document.text_beside(&self.cursor.node, name);
        let kind = match (self.open_file.format, keys) {
            (Format::Markdown, []) => Some(Kind::Agent),
            (Format::Manifest, _) => {
                declared("kind").map(|kind| if kind == "tool" { Kind::Tool } else { Kind::Agent })
            }
            (_, []) => {
                let implied = KIND_KEYS.into_iter().find(|(key, _)| present.contains(key));
                let declared =
                    declared("type").and_then(|kind| serde_json::from_value(kind.into()).ok());
                declared.or(implied.map(|(_, kind)| kind))
            }
            _ => None,
        };
        kind.is_none_or(|kind| key.kinds.contains(&kind))
    }

    /// The values that the node at `keys` could have.
    fn values(&self, keys: &[&str], node: &Node) -> Vec<Completion> {
        let (analysis, host) = (self.analysis, self.analysis.catalog.host());
        let named = |name: &str, detail: &str, kind| Completion {
            label: name.into(),
            text: self.written(name),
            detail: detail.into(),
            kind,
        };
        if self.open_file.names_action(keys) {
            let (own, prefix) =
                (self.open_file.action().map(|entry| &entry.id), self.open_file.qualify(""));
            let others = analysis
                .catalog
                .entries()
                .map(|entry| &entry.action)
                .filter(|action| Some(&action.id) != own);
            let nameable =
                others.filter_map(|action| Some((action.id.strip_prefix(&prefix)?, action)));
            return nameable
                .map(|(id, action)| named(id, &action.label, CompletionKind::Action))
                .collect();
        }
        if self.open_file.lists_members(keys) {
            let names = analysis.known_names().members.keys().chain(&analysis.known_names().tools);
            return names.map(|name| named(name, "", CompletionKind::Action)).collect();
        }
        if matches!(self.open_file.purpose, Purpose::Action) && keys.last() == Some(&"toolId") {
            let description = |id| host.tool_spec(id).map_or("", |tool| &tool.description);
            return host
                .custom_tools()
                .map(|id| named(id, description(id), CompletionKind::Value))
                .collect();
        }
        let agent = self.cursor.document.text_beside(node, "agent");
        let item = |value: Value| match value {
            Value::String(text) => named(&text, "", CompletionKind::Value),
            other => Completion {
                text: other.to_string(),
                ..named(&other.to_string(), "", CompletionKind::Value)
            },
        };
        let tool = tool_around(&self.cursor.document, node);
        Expected::at(self.open_file, keys, host, tool).values(agent).into_iter().map(item).collect()
    }

    /// Quotes or escapes `text` as the syntax at the cursor requires.
    fn written(&self, text: &str) -> String {
        let json = Value::from(text).to_string();
        let is_plain = text.starts_with(|c: char| c.is_alphabetic() || c == '$')
            && text.chars().all(|c| super::cursor::is_in_name(c) || c == ' ')
            && !text.contains(" #")
            && !matches!(&*text.to_lowercase(), "true" | "false" | "null");
        match self.open_file.text[..self.cursor.span.start].chars().last() {
            Some('\'') if self.cursor.is_quoted => text.replace('\'', "''"),
            _ if self.cursor.is_quoted => json[1..json.len() - 1].into(),
            _ if is_plain && !self.open_file.is_json() => text.into(),
            _ => json,
        }
    }
}
