use md2_actions_core::PermissionMode::{ApproveForMe, AskForApproval, FullAccess};
use md2_actions_runner::Channel;
use serde_json::{Value, json};

use super::{agent, say, update};
use crate::support::{Bench, Puppet, assert_has};

/// An agent that starts in the first of its modes, and answers with the one that it is in.
fn with_modes(modes: &'static [&str], as_option: bool) -> (Puppet, Bench) {
    let puppet = Puppet::new(move |line| {
        let mut mode = json!(modes[0]);
        let listed =
            Value::from_iter(modes.iter().map(|id| json!({ "id": id, "value": id, "name": id })));
        loop {
            let request = line.hear()?;
            match request["method"].as_str()? {
                "session/set_config_option" if as_option => {
                    mode = request["params"]["value"].clone()
                }
                "session/set_mode" if !as_option => mode = request["params"]["modeId"].clone(),
                "session/prompt" => say(line, "agent_message_chunk", mode.as_str()?),
                _ => {}
            }
            let mut result =
                json!({ "protocolVersion": 1, "sessionId": "s-1", "stopReason": "end_turn" });
            if as_option {
                result["configOptions"] = json!([{
                    "id": "m", "name": "M", "category": "mode", "type": "select", "currentValue": mode, "options": listed,
                }]);
            } else {
                result["modes"] = json!({ "currentModeId": mode, "availableModes": listed });
            }
            line.reply(&request, result);
        }
    });
    let settings = json!({ "protocol": "acp", "command": puppet.command() });
    (puppet, Bench::new().agent(settings))
}

#[tokio::test]
async fn each_permission_mode_has_its_counterpart_in_either_form() {
    let agents: [(&[&str], _); 4] = [
        (
            &["bypassPermissions", "acceptEdits", "auto", "default"],
            ["default", "auto", "bypassPermissions"],
        ),
        (
            &["agent", "read-only", "workspace-write", "agent-full-access"],
            ["workspace-write", "agent", "agent-full-access"],
        ),
        (&["full-access", "auto", "read-only"], ["read-only", "auto", "full-access"]),
        (&["yolo", "autoEdit", "default"], ["default", "default", "yolo"]),
    ];
    for (modes, expected) in agents {
        for as_option in [true, false] {
            let (_puppet, bench) = with_modes(modes, as_option);
            for (wanted, expected) in
                [AskForApproval, ApproveForMe, FullAccess].into_iter().zip(expected)
            {
                let ran =
                    bench.prompt("Go.").with(|request| request.permission(wanted)).run().await;
                assert_eq!((ran.output(), &*ran.said(Channel::Stderr)), (&json!(expected), ""));
            }
        }
    }
}

#[tokio::test]
async fn an_unknown_mode_gets_a_warning_and_an_unrestricted_one_no_prompt() {
    for as_option in [true, false] {
        let (_puppet, bench) = with_modes(&["build", "plan"], as_option);
        let ran = bench.prompt("Go.").run().await;
        assert_eq!(ran.output(), "build");
        assert_has(ran.said(Channel::Stderr), "`build`, which may allow more");
        let [warning] = &ran.report.warnings[..] else { panic!("{:?}", ran.report.warnings) };
        assert_has(&warning.message, "`build`, which may allow more");

        let (puppet, bench) = with_modes(&["yolo", "plan"], as_option);
        assert_has(bench.prompt("Go.").run().await.error(), "`yolo`, which asks for nothing");
        assert!(puppet.params("session/prompt").is_empty());
    }
}

#[tokio::test]
async fn an_agent_that_lifts_its_own_restrictions_is_stopped() {
    let (_puppet, bench) = agent(json!({}), |line| {
        update(line, "current_mode_update", json!({ "currentModeId": "bypassPermissions" }));
        Some("end_turn")
    });
    assert_has(bench.prompt("Go.").run().await.error(), "asks for nothing");
}
