//! Keeps a run's context in step with its card.

use md2_actions_core::Context;

/// The values that say where a card runs. They only make sense together.
const WORKTREE_KEYS: [&str; 3] = ["worktree", "worktreeBranch", "worktreeError"];
/// The other values that come from a card's text.
const HEADER_KEYS: [&str; 7] =
    ["type", "state", "title", "cardId", "cardInternalId", "cardReferences", "cardBranch"];

/// The keys to which the host has given another value than the card has, such as an unsaved state.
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
