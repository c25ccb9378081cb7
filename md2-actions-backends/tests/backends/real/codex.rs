use md2_actions_core::{PermissionMode, ThinkingLevel};
use md2_actions_runner::Channel;
use md2_actions_runner::ToolOutcome::{Completed, Denied};
use serde_json::json;

use super::mcp::filesystem;
use super::{
    LONG_COMMAND, MAKE, SLOW_WORK, assert_a_lost_session_is_retold,
    assert_a_session_follows_its_run, assert_commands_end, installed, isolated,
};
use crate::support::{Bench, LIMIT_RULES, Model, Reply, assert_has};

const CONFIG_FILE: &str = "../home/.codex/config.toml";
const CONFIG: &str = r#"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[features]
apps = false
daemon_auto_start = false
daemon_updates = false
in_app_updates = false
plugins = false
remote_plugin = false
unbounded_connection_retries = false

[model_providers.scripted]
name = "Scripted"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"#;

/// A project in whose home folder Codex is set up for `model`, and the command that runs `program` there.
pub(super) fn configured(model: &Model, program: &str) -> (Bench, Vec<String>) {
    let bench = Bench::new();
    bench.write(CONFIG_FILE, format!("{CONFIG}base_url = \"{}/v1\"\n", model.url));
    let command = isolated(&bench, &["SCRIPTED_KEY=dummy".into()], &[&installed(program)]);
    (bench, command)
}

fn codex(model: &Model) -> Bench {
    let (bench, command) = configured(model, "@openai/codex/bin/codex.js");
    // This model is offered its tools in a plain list.
    bench.agent(json!({ "protocol": "codex", "command": command, "models": ["gpt-5.5"] }))
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn it_conforms() {
    let model = Model::on_cue(Reply::text("unused")).await;
    codex(&model).conforms(Some(&model), &LIMIT_RULES).await;
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn a_plugins_tool_passes_the_gate_in_a_new_and_in_a_resumed_thread() {
    let look = Reply::Call("look", json!({ "at": "x" }));
    let model = Model::playing([look.clone(), Reply::text("Seen."), look]).await;
    let bench = codex(&model);
    let first = bench.plugin_prompt("Go.").with(|it| it.thinking(ThinkingLevel::Max)).run().await;
    assert_eq!((first.output(), &*first.said(Channel::Answer)), (&json!("Seen."), "Seen."));
    let asked = &model.requests()[1];
    assert!(asked.offered().contains(&"look") && !asked.offered().contains(&"read_file"));
    assert_has(&asked.results()[0], r#"{"seen":{"at":"x"}}"#);
    assert_eq!(asked.body["reasoning"]["effort"], "xhigh");

    let second = bench.plugin_prompt("Again.").continuing(&first).run().await;
    for ran in [first, second] {
        assert_eq!((ran.calls(), ran.tokens()), (vec![("look", Completed)], (60, 8)));
    }
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn typed_output_is_repaired() {
    let model = Model::playing([Reply::text("not json"), Reply::text("7")]).await;
    let bench = codex(&model);
    let ran = bench.action(json!({ "prompt": "Go.", "output": { "type": "number" } })).run().await;
    assert_eq!(ran.output(), 7);
    assert_has(&model.requests()[0].body, "matches this JSON Schema");
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn leaving_its_sandbox_needs_the_hosts_approval() {
    for (allow, outcome) in [(true, Completed), (false, Denied)] {
        let input = json!({ "cmd": "echo yes >made", "sandbox_permissions": "require_escalated", "justification": "To test." });
        let model = Model::playing([Reply::Call("exec_command", input)]).await;
        let bench = codex(&model);
        let ran = bench.prompt("Go.").answering(allow).await;
        assert_has(ran.approvals()[0].1, "echo yes >made");
        assert_eq!((ran.calls(), bench.read("made").is_some()), (vec![("shell", outcome)], allow));
    }
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn always_holds_for_the_next_such_command() {
    let input = json!({ "cmd": "echo yes >>made", "sandbox_permissions": "require_escalated", "justification": "To test." });
    let call = Reply::Call("exec_command", input);
    let model = Model::playing([call.clone(), call]).await;
    let bench = codex(&model);
    let ran = bench.prompt("Go.").allowing_always().await;
    assert_eq!((ran.approvals().len(), bench.read("made").unwrap()), (1, "yes\nyes\n".into()));
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn a_running_command_ends_with_the_step() {
    let model = Model::playing([Reply::Call("exec_command", json!({ "cmd": LONG_COMMAND }))]).await;
    let bench = codex(&model);
    assert_commands_end(
        &bench,
        bench.prompt("Go.").with(|it| it.permission(PermissionMode::FullAccess)),
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn a_conversation_outlives_its_thread_and_its_folder() {
    assert_a_lost_session_is_retold(codex).await;
    assert_a_session_follows_its_run(codex, Reply::Call("exec_command", json!({ "cmd": MAKE })))
        .await;
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn a_call_to_one_of_its_mcp_servers_needs_the_hosts_approval() {
    for (allow, outcome) in [(true, Completed), (false, Denied)] {
        let write =
            Reply::Call("mcp__files.write_file", json!({ "path": "made", "content": "yes" }));
        let model = Model::playing([write]).await;
        let bench = codex(&model);
        let (config, server) = (bench.read(CONFIG_FILE).unwrap(), filesystem());
        let entry =
            format!("command = {}\nargs = {}\nrequired = true", server["command"], server["args"]);
        bench.write(CONFIG_FILE, format!("{config}[mcp_servers.files]\n{entry}\n"));

        let ran = bench.prompt("Go.").answering(allow).await;
        assert_eq!(
            (ran.calls(), bench.read("made").is_some()),
            (vec![("write_file", outcome)], allow)
        );
        let (tool, input) = ran.approvals()[0];
        assert_eq!((tool, &input["arguments"]["path"]), ("write_file", &json!("made")));
    }
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn a_subagents_work_ends_before_the_step() {
    let model = Model::new(|asked| {
        let is_parent = asked.body["input"].to_string().contains("Delegate it.");
        match (is_parent, asked.results().is_empty()) {
            (true, true) => {
                Reply::Call("multi_agent_v1.spawn_agent", json!({ "message": "Work." }))
            }
            (false, true) => Reply::Call("exec_command", json!({ "cmd": SLOW_WORK })),
            _ => Reply::text("Over."),
        }
    })
    .await;
    let bench = codex(&model);
    let trial = bench.prompt("Delegate it.");
    trial.with(|request| request.permission(PermissionMode::FullAccess)).run().await.output();
    assert!(bench.read("made").is_some(), "{:?}", model.requests()[1].results());
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn a_speed_is_asked_for_as_a_service_tier() {
    for (speed, is_fast) in [("fast", true), ("standard", false), ("default", false)] {
        let model = Model::playing([]).await;
        let (bench, command) = configured(&model, "@openai/codex/bin/codex.js");
        let settings = json!({ "name": "codex", "protocol": "codex", "command": command, "models": ["gpt-5.5"] });
        let bench = bench.agent(settings);
        bench
            .action(json!({ "prompt": "Go.", "agent": "codex", "speedMode": speed }))
            .run()
            .await
            .output();
        assert_eq!(model.requests()[0].body["service_tier"] == "priority", is_fast, "{speed}");
    }
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn the_steps_of_a_flow_share_a_session_a_folder_and_servers() {
    let write =
        |path: &str| Reply::Call("exec_command", json!({ "cmd": format!("echo yes >'{path}'") }));
    super::assert_steps_share_a_session_and_a_folder(codex, write).await;
    super::assert_a_server_stands_beside_its_own_tools(codex, "exec_command").await;
    let bench = codex(&Model::playing([]).await);
    for field in ["deny: [WebFetch]", "maxTurns: 2"] {
        assert_has(bench.flow(&format!("{{ prompt: Go., {field} }}")).refusal().await, "cannot");
    }
}

#[tokio::test]
#[ignore = "needs Codex: run scripts/real-agents"]
async fn the_runs_folder_is_added_to_the_persons_own_writable_roots() {
    let write = Reply::Call("exec_command", json!({ "cmd": "echo yes >../cache/made" }));
    let bench = codex(&Model::playing([write]).await);
    bench.write("sub/note", "");
    bench.write("cache/note", "");
    let roots =
        format!("[sandbox_workspace_write]\nwritable_roots = [{:?}]\n", bench.folder.join("cache"));
    bench.write(CONFIG_FILE, bench.read(CONFIG_FILE).unwrap() + &roots);
    let ran =
        bench.flow("{ cwd: sub, steps: [prompt: 'Use {{run-folder}}.'] }").answering(false).await;
    assert_eq!(bench.read("cache/made").as_deref(), Some("yes\n"), "{}", ran.everything());
}
