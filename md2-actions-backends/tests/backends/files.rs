use std::os::unix::fs::symlink;

use md2_actions_backends::FileTools;
use md2_actions_runner::{ToolBackend, ToolCall};
use serde_json::{Value, json};

use crate::support::{Bench, assert_has};

async fn call(bench: &Bench, tool: &str, input: Value) -> Result<String, String> {
    let result = FileTools::new().call(ToolCall::new(tool, input, &bench.folder)).await;
    result.map(|text| text.as_str().unwrap().into()).map_err(|error| error.to_string())
}

#[tokio::test]
async fn they_read_list_and_search() {
    let bench = Bench::new();
    bench.write("docs/a.txt", "one\nA Needle\n");
    bench.write("wide.txt", b"\xff\xfen\0e\0e\0d\0l\0e\0");
    bench.write(".hidden", "needle");
    symlink("docs/a.txt", bench.folder.join("link")).unwrap();

    for path in [json!("docs/a.txt"), json!("link"), json!(bench.folder.join("docs/../docs/a.txt"))]
    {
        assert_eq!(
            call(&bench, "read_file", json!({ "path": path })).await.unwrap(),
            "one\nA Needle\n"
        );
    }
    assert_eq!(
        call(&bench, "list_folder", json!({})).await.unwrap(),
        ".hidden\ndocs/\nlink\nwide.txt"
    );
    assert_eq!(
        call(&bench, "search_files", json!({ "query": "NEEDLE" })).await.unwrap(),
        "docs/a.txt:2: A Needle\nlink:2: A Needle\nwide.txt:1: needle"
    );
}

#[tokio::test]
async fn they_read_the_runs_own_folder_and_no_other_runs() {
    let bench = Bench::new();
    bench.write(".md2-actions/run-folders/ours/plan.md", "The plan.");
    bench.write(".md2-actions/run-folders/other/plan.md", "Another.");
    let own = bench.folder.join(".md2-actions/run-folders/ours");
    for (path, expected) in [("plan.md", Some(json!("The plan."))), ("../other/plan.md", None)] {
        let mut call = ToolCall::new("read_file", json!({ "path": own.join(path) }), &bench.folder);
        call.run_folder = Some(own.clone());
        assert_eq!(FileTools::new().call(call).await.ok(), expected);
    }
}

#[tokio::test]
async fn they_cannot_leave_the_folder() {
    let bench = Bench::new();
    bench.write("../outside.txt", "classified");
    symlink("../outside.txt", bench.folder.join("file-link")).unwrap();
    symlink(bench.outside(), bench.folder.join("folder-link")).unwrap();

    let absolute = [bench.outside().join("outside.txt"), bench.folder.join("../outside.txt")];
    let relative = ["../outside.txt", "file-link", "folder-link/outside.txt"].map(Into::into);
    for path in absolute.iter().chain(&relative) {
        assert_has(
            call(&bench, "read_file", json!({ "path": path })).await.unwrap_err(),
            "cannot be read",
        );
    }
    for tool in ["list_folder", "search_files"] {
        for path in ["..", "folder-link"] {
            let result = call(&bench, tool, json!({ "path": path, "query": "c" })).await;
            assert_has(result.unwrap_err(), "cannot be listed");
        }
    }
    let found = call(&bench, "search_files", json!({ "query": "classified" })).await;
    assert_eq!(found.unwrap(), "(nothing found)");
}

#[tokio::test]
async fn what_is_no_small_text_file_is_refused() {
    let bench = Bench::new();
    bench.write("large", vec![b'x'; (1 << 20) + 1]);
    bench.write("binary", b"\x89PNG\xff");
    let made = std::process::Command::new("mkfifo").arg(bench.folder.join("fifo")).status();
    assert!(made.unwrap().success());
    for (path, why) in [("large", "1 MiB"), ("binary", "UTF-8"), ("fifo", "not a file")] {
        assert_has(call(&bench, "read_file", json!({ "path": path })).await.unwrap_err(), why);
    }
}

#[tokio::test]
async fn a_long_list_of_matches_is_cut_and_says_so() {
    let bench = Bench::new();
    bench.write("many", "hit\n".repeat(500));
    let found = call(&bench, "search_files", json!({ "query": "hit" })).await.unwrap();
    assert_eq!(
        (found.lines().count(), found.lines().last()),
        (201, Some("(only the first 200 are shown)"))
    );
}
