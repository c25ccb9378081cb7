//! Updates a run's context when the file of its card changes, and finds that file from a worktree.

use std::path::{Component, Path};

use md2_actions_core::Context;

/// The values that say where a card runs. They only make sense together.
const WORKTREE_KEYS: [&str; 3] = ["worktree", "worktreeBranch", "worktreeError"];
/// The other values that come from a card's text.
const HEADER_KEYS: [&str; 7] =
    ["type", "state", "title", "cardId", "cardInternalId", "cardReferences", "cardBranch"];

/// The keys whose value in the host's context differs from the card file's, such as an unsaved
/// state. Later changes to the card do not overwrite these.
pub fn own_keys(given: &Context, card: &Context) -> Vec<String> {
    let differs = |key: &&str| given.get(key).is_some_and(|value| card.get(key) != Some(value));
    let mut keys: Vec<_> = HEADER_KEYS.into_iter().filter(differs).collect();
    if WORKTREE_KEYS.iter().any(differs) {
        keys.extend(WORKTREE_KEYS);
    }
    keys.into_iter().map(String::from).collect()
}

/// `context` with the file and values of `card`, but for those at `own_keys`.
pub fn follow(context: &Context, card: &Context, own_keys: &[String]) -> Context {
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

/// `context` in the worktree on `branch`, whatever its card says. `earlier` is the context that the
/// run has had there so far.
pub fn in_worktree(mut context: Context, branch: &str, earlier: &Context) -> Context {
    context.remove("worktreeError");
    if context.get("worktreeBranch") == Some(branch) {
        return context;
    }
    context.remove("worktree");
    let number = earlier.get("worktree").filter(|_| earlier.get("worktreeBranch") == Some(branch));
    let context = context.with("worktreeBranch", branch);
    number.into_iter().fold(context, |context, number| context.with("worktree", number))
}

/// `context` with no worktree.
pub fn without_worktree(mut context: Context) -> Context {
    for key in WORKTREE_KEYS {
        context.remove(key);
    }
    context
}

/// The value of `{{card-file}}` for a run in the worktree at `folder`. The card is at `saved`.
///
/// It leads to the card in the opened repository. Actions put `{{worktree-folder}}/` or
/// `{{repository-folder}}/` before it, so it cannot be absolute, and must work from both. It
/// therefore climbs to the root of the file system, where a `..` too many does no harm.
pub fn way_to_saved(saved: &Path, folder: &Path, repository: &Path) -> String {
    // On Windows, no relative path leads to another drive.
    if saved.components().next() != folder.components().next() {
        return saved.to_string_lossy().into();
    }
    let depth = names(folder).count().max(names(repository).count());
    "../".repeat(depth) + &names(saved).collect::<Vec<_>>().join("/")
}

fn names(path: &Path) -> impl Iterator<Item = &str> {
    path.components().filter_map(|part| match part {
        Component::Normal(_) | Component::ParentDir => part.as_os_str().to_str(),
        _ => None,
    })
}
