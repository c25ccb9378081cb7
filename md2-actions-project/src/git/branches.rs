//! Branches, and what git's settings say of each: its card, its base, and which checkout uses it.

use std::io;
use std::path::Path;

use super::{Checkout, answer, git, output};

/// The card that a branch was made for.
///
/// It is kept in the branch's section of git's settings, so it is renamed and deleted with the
/// branch.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct BranchOwner {
    /// The card's file, from the top of the checkout.
    pub(crate) file: String,
    pub(crate) internal_id: Option<String>,
}

const FILE_KEY: &str = "md2ActionsCardFile";
const ID_KEY: &str = "md2ActionsCardId";

impl BranchOwner {
    pub(crate) fn of(root: &Path, branch: &str) -> io::Result<Option<Self>> {
        let get = |key| get(root, branch, key);
        let Some(file) = get(FILE_KEY)? else { return Ok(None) };
        Ok(Some(Self { file, internal_id: get(ID_KEY)?.filter(|id| !id.is_empty()) }))
    }

    pub(crate) fn record(&self, root: &Path, branch: &str) -> io::Result<()> {
        let id = self.internal_id.as_deref().unwrap_or_default();
        set(root, branch, ID_KEY, id)?;
        set(root, branch, FILE_KEY, &self.file)
    }
}

const BASE_KEY: &str = "md2ActionsBase";

/// What a branch was made from, if this program has made it.
pub(crate) fn base_of(root: &Path, branch: &str) -> io::Result<Option<String>> {
    get(root, branch, BASE_KEY)
}

pub(super) fn record_base(root: &Path, branch: &str, base: &str) -> io::Result<()> {
    set(root, branch, BASE_KEY, base)
}

const MAKER_KEY: &str = "md2ActionsMadeBy";
const MAIN_CHECKOUT: &str = ".";
const SEVERAL: &str = "*";

/// Notes which checkout has made a branch's worktree. Each has a history of its own, so only that one knows its runs.
pub(super) fn record_maker(opened: &Checkout, branch: &str) -> io::Result<()> {
    set(&opened.top, branch, MAKER_KEY, &name_of(opened))
}

/// Notes that a run of this checkout takes a worktree that is there already.
pub(super) fn record_user(opened: &Checkout, branch: &str) -> io::Result<()> {
    match is_maker(opened, branch)? {
        Some(false) => set(&opened.top, branch, MAKER_KEY, SEVERAL),
        _ => record_maker(opened, branch),
    }
}

/// Whether no other checkout has had a run in a branch's worktree. `None` if nothing is recorded.
pub(super) fn is_maker(opened: &Checkout, branch: &str) -> io::Result<Option<bool>> {
    Ok(get(&opened.top, branch, MAKER_KEY)?.map(|maker| maker == name_of(opened)))
}

/// Whether it is recorded that only the checkout around `root` has had runs in a branch's worktree.
pub(crate) fn is_maker_of(root: &Path, branch: &str) -> bool {
    Checkout::around(root).is_some_and(|opened| matches!(is_maker(&opened, branch), Ok(Some(true))))
}

fn name_of(checkout: &Checkout) -> String {
    match checkout.git_folder.file_name() {
        Some(name) if checkout.git_folder != checkout.common_folder() => {
            name.to_string_lossy().into()
        }
        _ => MAIN_CHECKOUT.into(),
    }
}

fn get(root: &Path, branch: &str, key: &str) -> io::Result<Option<String>> {
    answer(git(root).args(["config", "--local", &format!("branch.{branch}.{key}")]))
}

fn set(root: &Path, branch: &str, key: &str, value: &str) -> io::Result<()> {
    let key = format!("branch.{branch}.{key}");
    output(git(root).args(["config", "--local", "--", &key, value])).map(drop)
}

/// Whether `base` has each commit of `branch`.
pub(crate) fn is_merged(root: &Path, branch: &str, base: &str) -> bool {
    let question = ["merge-base", "--is-ancestor", "--", &format!("refs/heads/{branch}"), base];
    answer(git(root).args(question)).is_ok_and(|yes| yes.is_some())
}

fn commit_of(root: &Path, name: &str) -> io::Result<Option<String>> {
    if name.starts_with('-') {
        return Ok(None);
    }
    answer(git(root).args(["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]))
}

/// Whether git takes this for a branch, and never for an option or a shorthand.
pub(crate) fn is_branch_name(root: &Path, name: &str) -> io::Result<bool> {
    if name.starts_with('-') || matches!(name, "HEAD" | "@") || name.contains('\0') {
        return Ok(false);
    }
    Ok(answer(git(root).args(["check-ref-format", &format!("refs/heads/{name}")]))?.is_some())
}

/// The ref that a new branch of this name starts at, or `None` if the branch exists.
///
/// A remote's branch of that name, as it was last fetched, goes before `from`, and that before `HEAD`.
pub(super) fn start_of(
    root: &Path,
    branch: &str,
    from: Option<&str>,
) -> io::Result<Option<String>> {
    let local = format!("refs/heads/{branch}");
    let remote = format!("refs/remotes/*/{branch}");
    let listed = output(git(root).args(["for-each-ref", "--format=%(refname)", &local, &remote]))?;
    if listed.lines().any(|name| name == local) {
        return Ok(None);
    }
    let remotes: Vec<_> = listed.lines().filter(|name| name.starts_with("refs/remotes/")).collect();
    match remotes[..] {
        [] => match commit_of(root, from.unwrap_or("HEAD"))? {
            Some(commit) => Ok(Some(commit)),
            None if let Some(from) = from => Err(io::Error::other(format!(
                "there is no branch or commit `{from}` to start from"
            ))),
            None => Err(io::Error::other("the repository has no commit to branch from")),
        },
        [only] => Ok(Some(only.into())),
        _ => {
            let preferred = answer(git(root).args(["config", "checkout.defaultRemote"]))?;
            let start =
                format!("refs/remotes/{}/{branch}", preferred.as_deref().unwrap_or("origin"));
            if remotes.contains(&start.as_str()) {
                return Ok(Some(start));
            }
            Err(io::Error::other(format!(
                "several remotes have the branch `{branch}`; name one in git's `checkout.defaultRemote`"
            )))
        }
    }
}
