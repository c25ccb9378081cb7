//! Keeps `git clean` and `git stash --all` from the runs' folders.
//!
//! They cannot lie in git's folder with the journals, since agents may not write there. But git
//! leaves alone a folder that is a repository of its own.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use super::{Checkout, git, output};

/// A clean takes the `.gitignore` beside the folder, and then `git add --all` would fail on it.
const PATTERN: &str = "**/.md2-actions/run-folders/";

pub(crate) fn protect_from_clean(run_folders: &Path) -> io::Result<()> {
    let Some(checkout) = Checkout::around(run_folders).filter(|it| it.top != run_folders) else {
        return Ok(());
    };
    let info = checkout.common_folder().join("info");
    let excluded = fs::read(info.join("exclude")).unwrap_or_default();
    if !String::from_utf8_lossy(&excluded).lines().any(|line| line == PATTERN) {
        fs::create_dir_all(&info)?;
        let mut file = OpenOptions::new().append(true).create(true).open(info.join("exclude"))?;
        file.write_all(format!("\n{PATTERN}\n").as_bytes())?;
    }
    output(git(run_folders).args(["init", "--quiet", "--template="])).map(drop)
}
