//! The actions that an editor offers in a buffer.

use std::sync::Arc;

use md2_actions_core::{Action, AppliesTo, Apply, Catalog, Context};

use crate::program::Program;

/// Each action that asks for one of these contexts, with the one that it is to run in.
///
/// One that fits several gets the selection if it reads that, and else the first that fits.
pub fn offers<'a>(
    catalog: &'a Catalog,
    contexts: &'a [Context],
) -> Vec<(&'a Arc<Action>, &'a Context)> {
    let offer = |entry: &'a md2_actions_core::Entry| {
        let action = &entry.action;
        let mut fitting =
            contexts.iter().filter(|it| catalog.absence(entry, it).is_none()).peekable();
        fitting.peek()?;
        let reads_selection = Program::compile(catalog, action).reads_context("selection");
        let suits = |context: &&Context| match context.get("selection") {
            Some(selection) => !selection.is_empty() || action.apply == Apply::Insert,
            None => !reads_selection,
        };
        Some((action, fitting.find(suits)?))
    };
    let asking = catalog.entries().filter(|it| it.action.applies_to != AppliesTo::default());
    asking.filter_map(offer).collect()
}
