use std::collections::BTreeSet;
use std::iter::successors;

use super::node::{Node, parent_of};
use crate::{Code, Diagnostic};

/// The diagnostics of one file. A field with an error gets no more, so a mistake is reported once.
#[derive(Default)]
pub(super) struct Report {
    diagnostics: Vec<Diagnostic>,
    settled: BTreeSet<String>,
}

impl Report {
    pub(super) fn add(&mut self, diagnostic: Diagnostic) {
        if let Some(field) = &diagnostic.field {
            if self.is_settled(field) {
                return;
            }
            if diagnostic.is_error() {
                self.settle(field.clone());
            }
        }
        self.diagnostics.push(diagnostic);
    }

    pub(super) fn extend(&mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        diagnostics.into_iter().for_each(|diagnostic| self.add(diagnostic));
    }

    pub(super) fn error(&mut self, code: Code, node: &Node, message: impl Into<String>) {
        self.add(Diagnostic::error(code, message).at(node));
    }

    /// Says that what is wrong with this field has been reported elsewhere.
    pub(super) fn settle(&mut self, field: String) {
        self.settled.insert(field);
    }

    /// Whether the field, or one that holds it, has an error.
    pub(super) fn is_settled(&self, field: &str) -> bool {
        successors(Some(field), |field| parent_of(field)).any(|field| self.settled.contains(field))
    }

    /// Whether the field exists, or its absence is already explained by an error such as a misspelt
    /// key.
    pub(super) fn is_meant(&self, node: &Node) -> bool {
        node.exists() || (!self.settled.is_empty() && self.is_settled(&node.to_string()))
    }

    /// Whether any error lies in or under this field.
    pub(super) fn has_error_under(&self, node: &Node) -> bool {
        !self.settled.is_empty() && {
            let field = node.to_string();
            let has_prefix = |prefix: String| {
                self.settled
                    .range(prefix.clone()..)
                    .next()
                    .is_some_and(|name| name.starts_with(&prefix))
            };
            self.settled.contains(&field)
                || has_prefix(format!("{field}."))
                || has_prefix(field + "[")
        }
    }

    pub(super) fn finish(self) -> Vec<Diagnostic> {
        self.diagnostics
    }
}
