//! One file with its keys and values, and what its fields are for.

use serde_json::Value;

use super::Analysis;
use crate::read::Definition;
use crate::shape::is_step;
use crate::syntax::{Document, ITEM, Node};
use crate::{Action, Format};

pub(super) struct OpenFile<'a> {
    pub(super) purpose: Purpose<'a>,
    pub(super) format: Format,
    pub(super) text: &'a str,
    pub(super) document: Document,
    definitions: &'a [Definition],
}

#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Action,
    Manifest,
    Tests,
    /// A settings file, with its JSON Schema.
    Settings(&'a Value),
}

impl Analysis {
    /// Parses the file at `path`. `None` for a host's format, whose syntax only its reader knows.
    pub(super) fn open_file(&self, path: &str) -> Option<OpenFile<'_>> {
        let (text, file) = (self.text(path)?, self.catalog.file(path));
        let (purpose, format) = match self.schemas.get(path) {
            Some(schema) => (Purpose::Settings(schema), Format::Json),
            None if self.is_test(path) => (Purpose::Tests, Format::Yaml),
            None => match self.catalog.format_of(path)? {
                Format::Custom => return None,
                Format::Manifest => (Purpose::Manifest, Format::Manifest),
                format => (Purpose::Action, format),
            },
        };
        let definitions = file.map_or(&[][..], |file| &file.definitions);
        Some(OpenFile {
            purpose,
            format,
            text,
            document: Document::parse(text, format),
            definitions,
        })
    }
}

impl<'a> OpenFile<'a> {
    pub(super) fn is_json(&self) -> bool {
        matches!(self.format, Format::Json | Format::Manifest)
    }

    /// The action of a file that holds one.
    pub(super) fn action(&self) -> Option<&'a Action> {
        let definition = self.definitions.first().filter(|definition| !definition.id.is_empty())?;
        matches!(self.purpose, Purpose::Action).then_some(&definition.action)
    }

    /// The project-wide id of an action that this file names.
    pub(super) fn qualify(&self, id: &str) -> String {
        self.plugin().map_or_else(|| id.into(), |plugin| format!("{plugin}/{id}"))
    }

    pub(super) fn plugin(&self) -> Option<&'a str> {
        self.definitions.first()?.action.origin.plugin.as_deref()
    }

    /// Each node, the body too, with the keys that lead to it.
    pub(super) fn nodes(&self) -> impl Iterator<Item = (Vec<&str>, &Node)> {
        let nodes = self.document.nodes().iter().chain(self.document.body());
        nodes.filter_map(|node| Some((self.document.keys_to(node)?, node)))
    }

    /// Whether the value at these keys is the id of an action.
    pub(super) fn names_action(&self, keys: &[&str]) -> bool {
        match (self.purpose, keys) {
            (Purpose::Action, ["onBefore" | "onAfter", ITEM] | ["retry", "between", ITEM])
            | (Purpose::Action, ["on", ITEM, "actionId"] | ["generate", "actionId"])
            | (Purpose::Manifest, ["contributes", "actions", ITEM, "generate", "actionId"])
            | (Purpose::Tests, ["tests", ITEM, "run", "action"]) => true,
            (Purpose::Action, [step @ .., "use"] | step) => is_step(step),
            _ => false,
        }
    }

    /// Whether the items at these keys are what a test can name: an action, a step or a tool.
    pub(super) fn lists_members(&self, keys: &[&str]) -> bool {
        matches!(
            (self.purpose, keys),
            (Purpose::Tests, ["tests", ITEM, "expect", "steps" | "notRun", ITEM])
        )
    }

    /// Whether the object at these keys is keyed by names of actions, steps or tools.
    pub(super) fn is_keyed_by_members(&self, keys: &[&str]) -> bool {
        matches!(self.purpose, Purpose::Tests)
            && matches!(
                keys,
                ["replies"]
                    | ["tests", ITEM, "replies"]
                    | ["tests", ITEM, "expect", "sent" | "sentExactly"]
            )
    }

    /// If the object at these keys holds args, the sibling key that names their action.
    pub(super) fn args_owner(&self, keys: &[&str]) -> Option<&'static str> {
        match (self.purpose, keys) {
            (Purpose::Action, [step @ .., "with"]) if is_step(step) => Some("use"),
            (Purpose::Tests, ["tests", ITEM, "run", "args"]) => Some("action"),
            _ => None,
        }
    }

    /// Whether the text at these keys can have placeholders.
    pub(super) fn is_template(&self, keys: &[&str], host: &crate::Host) -> bool {
        const TEMPLATES: [&str; 20] = [
            "value", "stop", "fail", "repeat", "stdin", "system", "ask", "command", "cwd", "each",
            "env", "if", "input", "moveTo", "phrases", "prompt", "returns", "text", "unless",
            "with",
        ];
        let step = (0..keys.len()).rev().find(|&length| is_step(&keys[..length]));
        matches!(self.purpose, Purpose::Action)
            && keys
                .get(step.unwrap_or(0))
                .is_some_and(|key| TEMPLATES.contains(key) || host.step_kind(key).is_some())
    }
}
