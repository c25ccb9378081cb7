//! Claude Code as a client of `md2-actions mcp`, set up as the manual says.

use std::process::Stdio;

use serde_json::json;

use super::{anthropic_variables, installed, isolated};
use crate::support::{Bench, Model, Reply, assert_has};

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn claude_code_calls_an_action_and_cannot_answer_its_question() {
    let model = Model::playing([
        Reply::Call("mcp__actions__double", json!({ "n": 21 })),
        Reply::Call("mcp__actions__deploy", json!({})),
        Reply::text("Done."),
    ])
    .await;
    let bench = Bench::new();
    bench.write(".mcp.json", include_str!("../../../../editors/mcp.json"));
    bench.write(
        "actions/double.action.yaml",
        "args: [{ name: n, type: integer }]\noutput: { type: integer }\ncommand: expr {{args.n}} + {{args.n}}",
    );
    bench.write(
        "actions/deploy.action.yaml",
        "steps: [{ ask: Deploy? }, { command: touch deployed }]",
    );
    let claude = installed("@anthropic-ai/claude-code-linux-ARCH/claude");
    let flags = ["-p", "Go.", "--mcp-config", ".mcp.json", "--allowedTools", "mcp__actions"];
    let command =
        isolated(&bench, &anthropic_variables(&model), &[&[&*claude][..], &flags].concat());
    let mut process = tokio::process::Command::new(&command[0]);
    let ended =
        process.args(&command[1..]).current_dir(&bench.folder).stdin(Stdio::null()).output();

    assert_has(String::from_utf8_lossy(&ended.await.unwrap().stdout), "Done.");
    let results =
        model.requests().iter().map(|asked| asked.results()).max_by_key(Vec::len).unwrap();
    assert_has(&results[0], "42");
    assert_has(&results[1], "waits for a person");
    assert_eq!(bench.read("deployed"), None);
}
