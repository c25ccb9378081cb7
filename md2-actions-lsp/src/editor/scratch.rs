//! Temporary files, in which an editor shows an output or a question.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use md2_actions_runner::tools::model_name;
use tempfile::TempDir;

/// A folder that is made for the first file, and removed when the server ends.
#[derive(Default)]
pub(super) struct Scratch {
    folder: Option<TempDir>,
    files: usize,
}

pub(super) struct ScratchFile {
    pub(super) path: PathBuf,
    /// The file's stamp when the server last wrote or read it.
    pub(super) stamp: Stamp,
}

/// A file's modification time and size, by which a save is detected.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp(Option<(SystemTime, u64)>);

impl Stamp {
    pub(super) fn of(path: &Path) -> Self {
        Self(path.metadata().and_then(|metadata| Ok((metadata.modified()?, metadata.len()))).ok())
    }
}

impl Scratch {
    pub(super) fn write(
        &mut self,
        name: &str,
        extension: &str,
        text: &str,
    ) -> io::Result<ScratchFile> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            absent => absent.insert(private_folder()?),
        };
        self.files += 1;
        let path = folder.path().join(format!("{}-{}.{extension}", model_name(name), self.files));
        std::fs::write(&path, text)?;
        Ok(ScratchFile { stamp: Stamp::of(&path), path })
    }
}

fn private_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("md2-actions-").tempdir()
}
