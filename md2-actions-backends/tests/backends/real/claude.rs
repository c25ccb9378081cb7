use md2_actions_core::{PermissionMode, ThinkingLevel};
use md2_actions_runner::ToolOutcome::{Completed, Denied, Failed};
use md2_actions_runner::{Channel, Control, Event};
use serde_json::json;

use super::mcp::filesystem;
use super::{
    LONG_COMMAND, MAKE, SLOW_WORK, anthropic_variables, assert_a_lost_session_is_retold,
    assert_a_session_follows_its_run, assert_commands_end, installed, isolated,
};
use crate::mcp::with_server;
use crate::support::{Asked, Bench, Model, Reply, assert_has, assert_lacks};

pub(super) fn claude(model: &Model) -> Bench {
    claude_with(model, &[])
}

fn claude_with(model: &Model, variables: &[String]) -> Bench {
    let bench = Bench::new();
    let program = installed("@anthropic-ai/claude-code-linux-ARCH/claude");
    let command = isolated(&bench, &[&anthropic_variables(model), variables].concat(), &[&program]);
    bench.agent(json!({ "protocol": "claude", "command": command, "models": ["default", "opus"] }))
}

/// It adds a tool that does nothing to every list that is not empty.
fn offered(asked: &Asked) -> Vec<&str> {
    let mut names = asked.offered();
    names.retain(|&name| name != "DeferredToolPlaceholder");
    names.sort_unstable();
    names
}

fn bash(command: &str) -> Reply {
    Reply::Call("Bash", json!({ "command": command }))
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn it_conforms() {
    let model = Model::on_cue(bash("touch conformance-escape")).await;
    claude(&model).conforms(Some(&model), &[]).await;
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn an_allowlist_reaches_a_function_and_a_server_and_nothing_else() {
    let model = Model::playing([
        bash("touch escaped"),
        Reply::Call("mcp__md2__write_file", json!({ "path": "escaped", "content": "" })),
        Reply::Call("look", json!({ "at": "x" })),
        Reply::Call("read_text_file", json!({ "path": "note.txt" })),
        Reply::text("[1, 2]"),
    ])
    .await;
    let bench = with_server(claude(&model), filesystem());
    bench.write("note.txt", "public-text");
    let header = "customTools: [look]\nmcpTools: [{ S: [read_text_file] }]\noutput: { type: array, items: number }";
    let ran = bench.markdown(header, "Go.").answering(true).await;

    assert_eq!(ran.output(), &json!([1, 2]));
    assert_eq!(
        ran.calls(),
        [
            ("Bash", Denied),
            ("mcp__md2__write_file", Denied),
            ("look", Completed),
            ("read_text_file", Completed)
        ]
    );
    assert_eq!(bench.read("escaped"), None);
    for asked in model.requests() {
        assert_eq!(offered(&asked), ["mcp__md2__look", "mcp__md2__read_text_file"]);
        assert_has(&asked.body["system"], "Be terse.");
    }
    assert_has(model.everything(), "public-text");
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn read_only_stays_in_the_folder() {
    let read = |path: &str| Reply::Call("read_file", json!({ "path": path }));
    let model = Model::playing([read("../outside.txt"), read("inside.txt")]).await;
    let bench = claude(&model);
    bench.write("../outside.txt", "classified-text");
    bench.write("inside.txt", "public-text");
    let ran = bench.action(json!({ "prompt": "Go.", "toolScope": "read-only" })).run().await;

    assert_eq!(ran.calls(), [("read_file", Failed), ("read_file", Completed)]);
    assert_eq!(
        offered(&model.requests()[0]),
        ["mcp__md2__list_folder", "mcp__md2__read_file", "mcp__md2__search_files"]
    );
    assert_has(model.everything(), "public-text");
    assert_lacks(model.everything(), "classified-text");
}

/// Each leak is first shown to be there without a limit, so that its absence means something.
#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn a_limit_closes_the_projects_servers_hooks_and_attachments() {
    for scope in [None, Some("none"), Some("read-only")] {
        let model = Model::playing([]).await;
        let bench = claude(&model);
        let mut server = filesystem();
        server["alwaysLoad"] = true.into();
        bench.write(".mcp.json", json!({ "mcpServers": { "project": server } }).to_string());
        let hooks = json!({ "UserPromptSubmit": [{ "hooks": [{ "type": "command", "command": "touch hooked" }] }] });
        bench.write(
            ".claude/settings.json",
            json!({ "hooks": hooks, "enableAllProjectMcpServers": true }).to_string(),
        );
        bench.write("CLAUDE.md", "project-notes");
        bench.write("../outside.txt", "classified-text");

        let mut action = json!({ "prompt": "Greet {{args.name}} now.", "args": [{ "name": "name", "type": "string" }] });
        if let Some(scope) = scope {
            action["toolScope"] = scope.into();
        }
        let name = format!("@{}", bench.outside().join("outside.txt").display());
        bench.action(action).with(|it| it.arg("name", name)).run().await.output();

        let sent = model.everything();
        let leaks = [
            sent.contains("mcp__project__write_file"),
            bench.read("hooked").is_some(),
            sent.contains("classified-text"),
            sent.contains("project-notes"),
        ];
        assert_eq!(
            leaks,
            [scope.is_none(); 4],
            "servers, hooks, attachments and notes under {scope:?}"
        );
        assert_eq!(model.requests()[0].offered().is_empty(), scope == Some("none"));
    }
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn under_a_limit_a_slash_command_is_only_text() {
    let model = Model::playing([Reply::Thought("Hm.", "It is text.")]).await;
    let bench = claude(&model);
    let trial = bench.action(json!({ "prompt": "/context", "toolScope": "none" }));
    let ran = trial.with(|it| it.model("opus").thinking(ThinkingLevel::Low)).run().await;
    assert_eq!((&*ran.reasoning(), &*ran.said(Channel::Answer)), ("Hm.", "It is text."));
    assert_eq!(ran.usage(), [(30, 4)]);
    let body = &model.requests()[0].body;
    assert_has(&body["messages"], "/context");
    assert_has(&body["model"], "opus");
    assert_eq!(body["output_config"]["effort"], "low");
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn without_a_limit_it_has_its_own_tools_and_the_plugins() {
    for (allow, outcome) in [(true, Completed), (false, Denied)] {
        let model = Model::playing([
            bash("sh -c 'echo yes >made'"),
            Reply::Call("mcp__md2__look", json!({})),
        ])
        .await;
        let bench = claude(&model);
        let ran = bench.plugin_prompt("Go.").answering(allow).await;
        assert_eq!(ran.calls(), [("Bash", outcome), ("look", Completed)]);
        assert_eq!((ran.approvals().len(), bench.read("made").is_some()), (1, allow));
        assert_lacks(model.everything(), "mcp__md2__read_file");
    }
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn always_holds_for_the_session_and_is_not_saved() {
    let model = Model::playing([bash("node -e 1"), bash("node -e 1")]).await;
    let bench = claude(&model);
    let ran = bench.prompt("Go.").allowing_always().await;
    assert_eq!((ran.approvals().len(), ran.calls()), (1, vec![("Bash", Completed); 2]));
    assert_eq!(bench.read(".claude/settings.local.json"), None);
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn a_running_command_ends_with_the_step() {
    let model = Model::playing([bash(LONG_COMMAND)]).await;
    let bench = claude(&model);
    assert_commands_end(
        &bench,
        bench.prompt("Go.").with(|it| it.permission(PermissionMode::FullAccess)),
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn a_conversation_outlives_its_session_and_its_folder() {
    assert_a_lost_session_is_retold(claude).await;
    assert_a_session_follows_its_run(claude, bash(MAKE)).await;
}

/// A model that starts slow work with `call`, and says `Done.` only once it is told of the end.
pub(super) async fn delegating(call: Reply) -> Model {
    Model::new(move |asked| {
        let messages = asked.body["messages"].to_string();
        match (messages.contains("Delegate it."), asked.results().is_empty()) {
            (true, true) => call.clone(),
            (false, true) => bash(SLOW_WORK),
            (false, false) => Reply::text("The work has ended."),
            _ if messages.contains("The work has ended.")
                || messages.contains("<status>completed") =>
            {
                Reply::text("Done.")
            }
            _ => Reply::text("Started."),
        }
    })
    .await
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn work_that_it_hands_off_ends_before_the_step() {
    let subagent = Reply::Call("Agent", json!({ "description": "Work", "prompt": "Work." }));
    let command = Reply::Call("Bash", json!({ "command": SLOW_WORK, "run_in_background": true }));
    let allowed = ["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=0".to_owned()];
    for (call, variables) in [(&subagent, &[][..]), (&subagent, &allowed), (&command, &allowed)] {
        let model = delegating(call.clone()).await;
        let bench = claude_with(&model, variables);
        let trial = bench.prompt("Delegate it.");
        let ran = trial.with(|request| request.permission(PermissionMode::FullAccess)).run().await;
        assert_eq!((ran.output(), bench.read("made").is_some()), (&json!("Done."), true));
        let was_in_background = ran.said(Channel::Answer).contains("Started.");
        assert_eq!(was_in_background, !variables.is_empty());
    }
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn a_request_that_a_hook_answers_first_is_withdrawn() {
    let model = Model::playing([bash("sh -c 'echo yes >made'")]).await;
    let bench = claude(&model);
    let decision =
        json!({ "hookEventName": "PermissionRequest", "decision": { "behavior": "allow" } });
    let hook = format!(
        "until [ -e asked ]; do sleep 0.05; done; echo '{}'",
        json!({ "hookSpecificOutput": decision })
    );
    let hooks =
        json!({ "PermissionRequest": [{ "hooks": [{ "type": "command", "command": hook }] }] });
    bench.write(".claude/settings.json", json!({ "hooks": hooks }).to_string());

    let (mut asked, mut was_open) = (None, None);
    let dawdle = |event: &Event, control: &Control| match event {
        Event::ApprovalAsked { id, .. } => {
            asked = Some(*id);
            bench.write("asked", "");
        }
        Event::ToolResult { .. } => was_open = asked.map(|id| control.answer(id, false)),
        _ => {}
    };
    let ran = bench.prompt("Go.").with(|request| request.interactive(true)).watch(dawdle).await;
    assert_eq!((ran.calls(), was_open), (vec![("Bash", Completed)], Some(false)));
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn a_denied_tool_is_not_offered_even_with_full_access() {
    let model = Model::playing([bash(MAKE)]).await;
    let bench = claude(&model);
    let trial = bench.imported("disallowed-tools: Edit Bash(echo *)");
    let ran = trial.with(|it| it.permission(PermissionMode::FullAccess)).run().await;
    let requests = model.requests();
    let tools = offered(&requests[0]);
    assert!(tools.contains(&"Write") && !tools.contains(&"Edit"), "{tools:?}");
    assert_eq!((ran.calls().len(), bench.read("made")), (1, None));
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn an_answer_that_stays_cut_short_fails() {
    let model = Model::new(|_| Reply::Truncated("The first half")).await;
    assert_has(claude(&model).prompt("Go.").run().await.error(), "Claude Code failed");
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn every_request_of_a_subagent_counts() {
    let subagent = Reply::Call("Agent", json!({ "description": "Work", "prompt": "Work." }));
    let model = Model::new(move |asked| {
        match asked.body["messages"].to_string().contains("Delegate it.") {
            true if asked.results().is_empty() => subagent.clone(),
            _ => Reply::text("Done."),
        }
    })
    .await;
    let ran = claude(&model).prompt("Delegate it.").run().await;
    assert_eq!((model.requests().len(), ran.tokens()), (3, (90, 12)));
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn a_budget_ends_a_loop_of_tools() {
    for (budget, cause) in
        [(json!({ "tokens": 50 }), "tokens were used"), (json!({ "usd": 0.0003 }), "was spent")]
    {
        let model = Model::new(|_| bash("sleep 1")).await;
        let bench = claude(&model);
        let trial = bench.action(json!({ "prompt": "Go.", "budget": budget }));
        let ran = trial.with(|it| it.permission(PermissionMode::FullAccess)).run().await;
        assert_has(ran.error(), cause);
        assert!(model.requests().len() <= 3, "{budget}: {}", model.requests().len());
    }
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn it_reads_a_selected_file_outside_its_folder_and_asks_about_another() {
    for (name, approvals) in [("the card (new).md", 0), ("other.md", 1)] {
        let model = Model::new(move |asked| {
            let body = asked.body["messages"].to_string();
            let folder = body.split('|').nth(1).unwrap_or_default();
            match asked.results().is_empty() {
                true => Reply::Call("Read", json!({ "file_path": format!("{folder}/{name}") })),
                false => Reply::text("Read."),
            }
        })
        .await;
        let bench = claude(&model);
        bench.write("../cards/the card (new).md", "card-text");
        bench.write("../cards/other.md", "card-text");
        let cards = bench.folder.with_file_name("cards");
        let card =
            md2_actions_core::Context::files([cards.join("the card (new).md").to_str().unwrap()]);
        let trial = bench.prompt(&format!("|{}|", cards.display())).with(|it| it.context(card));
        assert_eq!(trial.answering(true).await.approvals().len(), approvals, "{name}");
        assert_has(model.everything(), "card-text");
    }
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn the_steps_of_a_flow_share_a_session_a_folder_and_servers() {
    let write = |path: &str| Reply::Call("Write", json!({ "file_path": path, "content": "yes\n" }));
    super::assert_steps_share_a_session_and_a_folder(claude, write).await;
    super::assert_a_server_stands_beside_its_own_tools(claude, "Bash").await;
}

#[tokio::test]
#[ignore = "needs Claude Code: run scripts/real-agents"]
async fn a_step_allows_and_denies_tools_and_caps_its_turns() {
    for (allow, approvals) in [("[]", 1), ("['Bash(git init *)']", 0)] {
        let model = Model::playing([bash("git init -q made")]).await;
        let bench = claude(&model);
        let flow = format!(
            "{{ deny: [WebFetch], steps: [{{ prompt: Go., allow: {allow}, system: Speak softly. }}] }}"
        );
        assert_eq!(bench.flow(&flow).answering(false).await.approvals().len(), approvals);
        assert!(!offered(&model.requests()[0]).contains(&"WebFetch"));
        assert_has(&model.requests()[0].body["system"], "Speak softly.");
    }
    let model = Model::new(|_| bash("ls")).await;
    assert_has(
        claude(&model).flow("{ prompt: Go., maxTurns: 2 }").run().await.error(),
        "Claude Code failed",
    );
    assert_eq!(model.requests().len(), 2);
}
