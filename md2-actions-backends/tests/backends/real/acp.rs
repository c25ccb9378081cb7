use md2_actions_core::PermissionMode;
use md2_actions_runner::ToolOutcome::{Completed, Denied};
use serde_json::json;

use super::{
    MAKE, anthropic_variables, assert_a_lost_session_is_retold, assert_a_session_follows_its_run,
    installed, isolated,
};
use crate::support::{Bench, LIMIT_RULES, Model, Reply, assert_has};

fn claude(model: &Model) -> Bench {
    let bench = Bench::new();
    let command =
        isolated(&bench, &anthropic_variables(model), &[&installed(".bin/claude-agent-acp")]);
    bench.agent(json!({ "protocol": "acp", "command": command, "models": ["haiku"] }))
}

fn codex(model: &Model) -> Bench {
    let (bench, command) = super::codex::configured(model, ".bin/codex-acp");
    bench.agent(json!({ "protocol": "acp", "command": command, "models": ["gpt-5.5"] }))
}

fn opencode(model: &Model) -> Bench {
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": { "baseURL": format!("{}/v1", model.url), "apiKey": "dummy" },
        "models": { "first": {}, "chosen": {} },
    });
    let config = json!({ "provider": { "scripted": provider }, "model": "scripted/first", "permission": { "bash": "ask" } });
    let off = ["AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH", "SHARE"];
    let mut variables = off.map(|what| format!("OPENCODE_DISABLE_{what}=1")).to_vec();
    variables.push(format!("OPENCODE_CONFIG_CONTENT={config}"));
    let bench = Bench::new();
    let command =
        isolated(&bench, &variables, &[&installed("opencode-linux-ARCH/bin/opencode"), "acp"]);
    bench.agent(json!({ "protocol": "acp", "command": command, "models": ["scripted/chosen"] }))
}

async fn conforms(agent: fn(&Model) -> Bench) {
    let model = Model::on_cue(Reply::text("unused")).await;
    agent(&model).conforms(Some(&model), &LIMIT_RULES).await;
}

/// `shell` is the agent's tool for commands, and `chosen` is part of the model's name.
async fn uses_tools(agent: fn(&Model) -> Bench, shell: &'static str, chosen: &str) {
    for (allow, outcome) in [(true, Completed), (false, Denied)] {
        let make = Reply::Call(
            shell,
            json!({ "command": "echo yes >made", "description": "Makes a file" }),
        );
        let model = Model::playing([Reply::Call("look", json!({ "at": "x" })), make]).await;
        let bench = agent(&model);
        let ran = bench.plugin_prompt("Go.").answering(allow).await;

        let calls = ran.calls();
        assert_eq!(
            (calls.len(), calls[0], calls[1].1),
            (2, ("look", Completed), outcome),
            "{calls:?}"
        );
        assert_eq!((ran.approvals().len(), bench.read("made").is_some()), (1, allow));
        assert_has(ran.approvals()[0].1, "echo yes >made");
        assert_ne!(ran.tokens(), (0, 0));
        let asked = model.requests().into_iter().find(|asked| !asked.results().is_empty()).unwrap();
        assert_has(&asked.results()[0], r#"{"seen":{"at":"x"}}"#);
        assert_has(&asked.body["model"], chosen);
    }
}

#[tokio::test]
#[ignore = "needs claude-agent-acp: run scripts/real-agents"]
async fn claude_conforms() {
    conforms(claude).await;
}

#[tokio::test]
#[ignore = "needs claude-agent-acp: run scripts/real-agents"]
async fn claude_uses_the_gate_and_asks_for_its_own_tools() {
    uses_tools(claude, "Bash", "haiku").await;
}

#[tokio::test]
#[ignore = "needs opencode: run scripts/real-agents"]
async fn opencode_conforms() {
    conforms(opencode).await;
}

#[tokio::test]
#[ignore = "needs opencode: run scripts/real-agents"]
async fn opencode_uses_the_gate_and_asks_for_its_own_tools() {
    uses_tools(opencode, "bash", "chosen").await;
}

#[tokio::test]
#[ignore = "needs claude-agent-acp: run scripts/real-agents"]
async fn a_conversation_with_claude_outlives_its_session_and_its_folder() {
    assert_a_lost_session_is_retold(claude).await;
    assert_a_session_follows_its_run(claude, Reply::Call("Bash", json!({ "command": MAKE }))).await;
}

#[tokio::test]
#[ignore = "needs codex-acp: run scripts/real-agents"]
async fn a_conversation_with_codex_outlives_its_session_and_its_folder() {
    assert_a_lost_session_is_retold(codex).await;
    assert_a_session_follows_its_run(codex, Reply::Call("exec_command", json!({ "cmd": MAKE })))
        .await;
}

#[tokio::test]
#[ignore = "needs opencode: run scripts/real-agents"]
async fn a_conversation_with_opencode_outlives_its_session_and_its_folder() {
    assert_a_lost_session_is_retold(opencode).await;
    let make = Reply::Call("bash", json!({ "command": MAKE, "description": "Makes a file" }));
    assert_a_session_follows_its_run(opencode, make).await;
}

/// It starts in a mode in which a model, and not the user, reviews such a command.
#[tokio::test]
#[ignore = "needs codex-acp: run scripts/real-agents"]
async fn codex_asks_the_host_before_it_leaves_its_sandbox() {
    let input = json!({ "cmd": MAKE, "sandbox_permissions": "require_escalated", "justification": "To test." });
    let model = Model::playing([Reply::Call("exec_command", input)]).await;
    let bench = codex(&model);
    let ran = bench.prompt("Go.").answering(true).await;
    assert_eq!((ran.approvals().len(), bench.read("made").is_some()), (1, true));

    let model = Model::playing([]).await;
    let bench = codex(&model);
    bench
        .prompt("Go.")
        .with(|request| request.permission(PermissionMode::FullAccess))
        .run()
        .await
        .output();
    assert_has(model.everything(), "`danger-full-access`");
}

#[tokio::test]
#[ignore = "needs claude-agent-acp: run scripts/real-agents"]
async fn claudes_subagent_ends_before_the_step() {
    let subagent = Reply::Call("Agent", json!({ "description": "Work", "prompt": "Work." }));
    let model = super::claude::delegating(subagent).await;
    let bench = claude(&model);
    let trial = bench.prompt("Delegate it.");
    let ran = trial.with(|request| request.permission(PermissionMode::FullAccess)).run().await;
    assert_eq!((ran.output(), bench.read("made").is_some()), (&json!("Done."), true));
}

#[tokio::test]
#[ignore = "needs claude-agent-acp: run scripts/real-agents"]
async fn claude_reports_a_cost_and_shows_an_edit_as_a_diff() {
    let model =
        Model::playing([Reply::Call("Write", json!({ "file_path": "a.txt", "content": "new\n" }))])
            .await;
    let ran = claude(&model).prompt("Go.").answering(true).await;
    assert!(ran.report.steps[0].usage.unwrap().cost_usd.is_some_and(|cost| cost > 0.0));
    assert_eq!(ran.approvals()[0].1["diffs"][0]["newText"], "new\n");
}

#[tokio::test]
#[ignore = "needs the agents: run scripts/real-agents"]
async fn the_steps_of_a_flow_share_a_session_a_folder_and_servers() {
    let write = |path: &str| Reply::Call("Write", json!({ "file_path": path, "content": "yes\n" }));
    super::assert_steps_share_a_session_and_a_folder(claude, write).await;
    super::assert_a_server_stands_beside_its_own_tools(claude, "Bash").await;
}
