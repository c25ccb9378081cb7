//! Runs commands in bubblewrap. It needs Linux and `bwrap`.

use md2_actions::backends::Shell;
use md2_actions::{Catalog, Folders, Host, Runner};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (project, outside) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let root = project.path().to_str().ok_or("the path is not Unicode")?;

    // All is read-only but the project, and there is no network and no variable.
    let read_only = ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", root, root];
    let apart = ["--unshare-all", "--clearenv", "--die-with-parent"];
    let shell = Shell::new().prefix(["bwrap"].into_iter().chain(read_only).chain(apart));
    let runner = Runner::builder().executor(shell).workspace(Folders::new(root)).build();

    let catalog = Catalog::from_values(
        Host::bare(),
        [
            json!({ "id": "note", "env": { "WORD": "hi" }, "command": "echo $WORD >{{card-prompt}}" }),
        ],
    );
    for (file, can_write) in [("note".into(), true), (outside.path().join("note"), false)] {
        let request = md2_actions::Request::new("note").prompt(file.to_string_lossy());
        let report = runner.run(&catalog, request).await?;
        assert_eq!(report.error.is_none(), can_write, "{report:?}");
    }
    assert_eq!(std::fs::read_to_string(project.path().join("note"))?, "hi\n");
    Ok(())
}
