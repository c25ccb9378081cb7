//! The actions that an editor offers in a buffer.

use std::ops::Range;
use std::sync::Arc;

use md2_actions_core::{Action, AppliesTo, Apply, Catalog, Context};

use super::{Buffer, Target};
use crate::program::Program;

impl Buffer {
    /// The contexts that an action could run in when `range` is selected, each with the target for
    /// its output.
    ///
    /// `card` is the card's context, if the buffer holds a card. The order is the one that
    /// [`offers`] needs: card, file, selection.
    pub fn contexts(&self, range: Range<usize>, card: Option<Context>) -> Vec<(Context, Target)> {
        let (whole, selection) = (self.clone().whole(range.end), self.clone().selection(range));
        let file = Some(whole.context()).filter(|file| !file.paths().is_empty());
        let card = card.map(|card| whole.added_to(card));
        let of_whole = card.into_iter().chain(file).map(|context| (context, whole.clone()));
        of_whole.chain([(selection.context(), selection)]).collect()
    }
}

/// Each action whose `appliesTo` matches one of these contexts, with the context to run it in.
///
/// An action that matches several gets the selection if it reads `{{selection}}`, and otherwise the
/// first match.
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
