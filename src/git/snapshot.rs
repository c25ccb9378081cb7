use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::{git, output};

/// The content of a folder, less what git ignores. It is kept in an index and objects of its own.
pub(crate) struct Snapshot {
    folder: PathBuf,
    scratch: TempDir,
    is_repository: bool,
    tree: String,
}

impl Snapshot {
    pub(crate) fn take(folder: PathBuf) -> io::Result<Self> {
        let scratch = TempDir::new()?;
        let locate = |name| {
            output(git(&folder).args(["rev-parse", "--path-format=absolute", "--git-path", name]))
        };
        let objects = locate("objects").ok();
        if let Some(objects) = &objects {
            fs::create_dir_all(scratch.path().join("objects/info"))?;
            fs::write(scratch.path().join("objects/info/alternates"), objects)?;
            // The real index spares hashing every file. Its time tells git which entries to doubt.
            if let Ok(mut index) = File::open(locate("index")?) {
                let mut copy = File::create(scratch.path().join("index"))?;
                io::copy(&mut index, &mut copy)?;
                copy.set_modified(index.metadata()?.modified()?)?;
            }
        } else {
            output(git(scratch.path()).args(["init", "--quiet", "--bare"]))?;
        }
        let snapshot =
            Self { folder, scratch, is_repository: objects.is_some(), tree: String::new() };
        Ok(Self { tree: snapshot.write_tree()?, ..snapshot })
    }

    /// The files that were added, changed or removed since, from the folder.
    pub(crate) fn changed_files(&self) -> io::Result<Vec<String>> {
        let options = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--relative"];
        let names = output(self.git().args(options).args([&self.tree, &self.write_tree()?]))?;
        Ok(names.split_terminator('\0').map(String::from).collect())
    }

    fn write_tree(&self) -> io::Result<String> {
        let add = |what: [&str; 2]| {
            let settings = ["-c", "core.splitIndex=false", "-c", "core.safecrlf=false"];
            // A file that cannot be added, such as an unreadable one, must not hide the others.
            self.git().args(settings).args(["add", "--ignore-errors"]).args(what).output()?;
            output(self.git().arg("write-tree"))
        };
        // A merge conflict outside the folder keeps git from writing a tree, until it is added too.
        add(["--all", "."]).or_else(|_| add(["--update", ":/"]))
    }

    fn git(&self) -> Command {
        let (mut git, scratch) = (git(&self.folder), self.scratch.path());
        if self.is_repository {
            git.env("GIT_INDEX_FILE", scratch.join("index"))
                .env("GIT_OBJECT_DIRECTORY", scratch.join("objects"));
        } else {
            git.env("GIT_DIR", scratch).env("GIT_WORK_TREE", &self.folder);
        }
        git
    }
}
