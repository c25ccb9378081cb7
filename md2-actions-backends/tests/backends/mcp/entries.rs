//! Entries as other programs write them.

use serde_json::json;

use super::{over_http, over_stdio, serve, tool, with_server};
use crate::support::{Bench, KEY, KEY_VARIABLE, Puppet, assert_has};

#[tokio::test]
async fn variables_are_filled_in_arguments() {
    let cases = [
        (format!("a${{{KEY_VARIABLE}}}b${{env:{KEY_VARIABLE}}}"), format!("a{KEY}b{KEY}")),
        (format!("${{{KEY_VARIABLE}:-unused}}"), KEY.into()),
        (format!("${{MD2_ACTIONS_UNSET:-${{{KEY_VARIABLE}}}}}/x"), format!("{KEY}/x")),
        ("${MD2_ACTIONS_UNSET:-}".into(), String::new()),
        ("${CARGO_PKG_VERSION_PRE:-it is empty}".into(), "it is empty".into()),
        ("$HOME ${1} ${f%.md} ${open".into(), "$HOME ${1} ${f%.md} ${open".into()),
    ];
    for (written, filled) in cases {
        let puppet = Puppet::new(serve);
        let [_, flag, script, folder] = puppet.command();
        let entry = json!({ "command": "${MD2_ACTIONS_UNSET:-sh}", "args": [flag, script, folder, written] });
        tool(&with_server(Bench::new(), entry), "text").run().await.output();
        assert_eq!(puppet.latest("arguments"), format!("[{filled}]"));
    }
}

#[tokio::test]
async fn an_address_may_come_from_a_variable() {
    let (url, _) = over_http().await;
    let entry =
        json!({ "type": "streamable-http", "serverUrl": format!("${{MD2_ACTIONS_UNSET:-{url}}}") });
    assert_eq!(tool(&with_server(Bench::new(), entry), "structured").run().await.output()["n"], 1);
}

#[tokio::test]
async fn a_server_runs_in_its_cwd() {
    for cwd in ["inner", "${workspaceFolder}/inner"] {
        let puppet = Puppet::new(serve);
        let bench = over_stdio(
            &puppet,
            json!({ "type": "stdio", "cwd": cwd, "disabled": false, "autoApprove": [] }),
        );
        bench.write("inner/file", "");
        tool(&bench, "text").run().await.output();
        assert_has(
            puppet.latest("environment"),
            &format!("OLDPWD={}/inner\n", bench.folder.display()),
        );
    }
}

#[tokio::test]
async fn an_entry_that_cannot_be_used_says_why() {
    let cases = [
        (json!({ "disabled": true }), "`disabled`"),
        (json!({ "cwd": "absent" }), "is not a folder"),
        (
            json!({ "cwd": "${env:MD2_ACTIONS_UNSET}" }),
            "`cwd` needs the environment variable `MD2_ACTIONS_UNSET`",
        ),
        (json!({ "env": { "A": "${input:token}" } }), "which an editor asks for"),
    ];
    for (entry, why) in cases {
        let puppet = Puppet::new(serve);
        assert_has(tool(&over_stdio(&puppet, entry), "text").refusal().await, why);
        assert!(puppet.processes().is_empty());
    }
}
