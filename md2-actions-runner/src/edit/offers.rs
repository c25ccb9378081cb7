//! The actions that an editor offers in a buffer.

use std::ops::Range;
use std::sync::Arc;

use md2_actions_core::{Action, AppliesTo, Apply, Catalog, Context};

use super::{Buffer, Target};
use crate::program::Program;

impl Buffer {
    /// The contexts of a buffer in which these bytes are selected, each with where an output goes.
    ///
    /// `card` is the card in its file, if that is one. They are in the order that [`offers`] needs.
    #[doc(hidden)]
    pub fn contexts(&self, range: Range<usize>, card: Option<Context>) -> Vec<(Context, Target)> {
        let (whole, selection) = (self.clone().whole(range.end), self.clone().selection(range));
        let file = Some(whole.context()).filter(|file| !file.paths().is_empty());
        let card = card.map(|card| whole.added_to(card));
        let of_whole = card.into_iter().chain(file).map(|context| (context, whole.clone()));
        of_whole.chain([(selection.context(), selection)]).collect()
    }
}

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
            contexts.iter().filter(|context| catalog.absence(entry, context).is_none()).peekable();
        fitting.peek()?;
        let reads_selection = Program::compile(catalog, action).reads_context("selection");
        let suits = |context: &&Context| match context.get("selection") {
            Some(selection) => !selection.is_empty() || action.apply == Apply::Insert,
            None => !reads_selection,
        };
        Some((action, fitting.find(suits)?))
    };
    let asking = catalog.entries().filter(|entry| entry.action.applies_to != AppliesTo::default());
    asking.filter_map(offer).collect()
}
