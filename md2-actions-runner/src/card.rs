//! Updates a run's context when the file of its card changes.

use md2_actions_core::Context;

/// The values that say where a card runs. They only make sense together.
const WORKTREE_KEYS: [&str; 3] = ["worktree", "worktreeBranch", "worktreeError"];
/// The other values that come from a card's text.
const HEADER_KEYS: [&str; 7] =
    ["type", "state", "title", "cardId", "cardInternalId", "cardReferences", "cardBranch"];

/// The keys whose value in the host's context differs from the card file's, such as an unsaved
/// state. Later changes to the card do not overwrite these.
pub(crate) fn own_keys(given: &Context, card: &Context) -> Vec<String> {
    let differs = |key: &&str| given.get(key).is_some_and(|value| card.get(key) != Some(value));
    let mut keys: Vec<_> = HEADER_KEYS.into_iter().filter(differs).collect();
    if WORKTREE_KEYS.iter().any(differs) {
        keys.extend(WORKTREE_KEYS);
    }
    keys.into_iter().map(String::from).collect()
}

/// `context` with the file and values of `card`, but for those at `own_keys`.
pub(crate) fn follow(context: &Context, card: &Context, own_keys: &[String]) -> Context {
    let is_cards = |key: &str| {
        (key == "file" || HEADER_KEYS.contains(&key) || WORKTREE_KEYS.contains(&key))
            && !own_keys.iter().any(|own| own == key)
    };
    let kept = context.values().filter(|(key, _)| !is_cards(key));
    let taken = card.values().filter(|(key, _)| is_cards(key));
    // A host may have selected more than the card.
    let selection = if context.paths().len() > 1 { context.paths() } else { card.paths() };
    let empty = Context::new(context.kind()).select(selection);
    kept.chain(taken).fold(empty, |followed, (key, value)| followed.with(key, value))
}
