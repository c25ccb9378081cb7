use std::time::Duration;

use md2_actions_backends::Shell;
use md2_actions_runner::testing::{Conformance, Rule};
use md2_actions_runner::{Channel, ErrorKind, Event, Status};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{Bench, Trial, assert_has, ends};

/// Starts a process in a group of its own, which ignores a polite request, and waits for it.
const STRAY: &str = r#"
    stray='trap "" TERM; echo $$ >pid; exec sleep 600'
    if command -v setsid; then setsid sh -c "$stray" & else set -m; sh -c "$stray" & fi
    wait"#;

fn command(bench: &Bench, line: &str) -> Trial {
    bench.action(json!({ "command": line }))
}

async fn echo(line: &str, value: &str) -> String {
    let ran = command(&Bench::new(), line).with(|it| it.prompt(value)).run().await;
    ran.output().as_str().unwrap().into()
}

#[tokio::test]
async fn it_conforms() {
    let bench = Bench::new();
    let findings = Conformance::commands(Shell::new(), &bench.folder).run().await.unwrap();
    use Rule::*;
    for rule in
        [Output, Errors, Values, Check, Cancel, Drop, Folder, Streaming, FailureOutput, Environment]
    {
        assert!(findings.kept(rule), "{findings}");
    }
    assert!(!bench.folder.join("conformance-folder").exists());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_value_arrives_as_text_in_every_position(value in r#"x[a-c '"`$(){};&|<>*?~#!\\\n\té=%-]{0,24}x"#) {
        let line = "printf '%s|' {{card-prompt}} \"{{card-prompt}}\" '{{card-prompt}}' \
                    \"$(printf %s {{card-prompt}})\"; cat <<END\n{{card-prompt}}\nEND";
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        prop_assert_eq!(runtime.block_on(echo(line, &value)), format!("{value}|").repeat(4) + &value + "\n");
    }
}

#[tokio::test]
async fn a_value_too_large_for_the_environment_arrives() {
    let value = "it's $HOME\n".repeat(100_000);
    assert!(echo("printf %s {{card-prompt}} | cat", &value).await == value);
}

#[tokio::test]
async fn the_output_is_stdout_and_then_stderr_and_stdin_is_closed() {
    let ran = command(&Bench::new(), "echo late >&2; cat; echo early; exit 3").run().await;
    assert_eq!(
        (ran.error(), &ran.report.steps[0].output),
        ("exited with code 3", &json!("early\nlate\n"))
    );
}

#[tokio::test]
async fn no_character_is_split_and_invalid_bytes_are_replaced() {
    let ran =
        command(&Bench::new(), r"printf '\303'; sleep 0.1; printf '\251\377\303'").run().await;
    assert_eq!(ran.output(), "é\u{fffd}\u{fffd}");
}

/// Runs itself again under a new terminal, which it takes by opening it as a session's leader.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_that_asks_the_terminal_fails_at_once() {
    use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};

    const TERMINAL: &str = "MD2_TEST_TERMINAL";
    if let Some(terminal) = std::env::var_os(TERMINAL) {
        rustix::process::setsid().unwrap();
        let _taken = std::fs::File::open(terminal).unwrap();
        std::fs::File::open("/dev/tty").unwrap();
        let ran = command(&Bench::new(), "read answer </dev/tty").run().await;
        assert_has(ran.error(), "exited with code");
        return assert_has(ran.said(Channel::Stderr), "/dev/tty");
    }
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    unlockpt(&terminal).unwrap();
    let inner = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "shell::a_command_that_asks_the_terminal_fails_at_once"])
        .env(TERMINAL, ptsname(&terminal, []).unwrap().to_str().unwrap())
        .output()
        .unwrap();
    assert_has(String::from_utf8_lossy(&inner.stdout), "1 passed");
}

#[tokio::test]
async fn a_signal_is_told_from_an_exit() {
    let ran = command(&Bench::new(), "kill -9 $$").run().await;
    assert_eq!(ran.report.steps[0].error_kind, Some(ErrorKind::Signal));
}

#[tokio::test]
async fn a_background_process_lives_on_and_can_still_write() {
    let bench = Bench::new();
    let line = "(until [ -e go ]; do [ -d \"$PWD\" ] || exit; echo .; sleep 0.02; done; echo on; echo yes >lived) & echo started";
    assert_has(command(&bench, line).run().await.output(), "started");
    bench.write("go", "");
    assert_eq!(bench.appears("lived").await, "yes\n");
}

#[tokio::test]
async fn a_slow_host_loses_no_output() {
    let mut is_first = true;
    let dawdle = |event: &Event, _: &_| {
        if matches!(event, Event::Output { .. }) && std::mem::take(&mut is_first) {
            std::thread::sleep(Duration::from_secs(2));
        }
    };
    let ran = command(&Bench::new(), "printf %0100000d 0").watch(dawdle).await;
    assert_eq!(ran.said(Channel::Stdout).len(), 100_000);
}

#[tokio::test]
async fn a_cancel_asks_first_and_shows_the_cleanup() {
    let line = "trap 'echo cleaned; exit' TERM; echo ready; while :; do sleep 0.05; done";
    let cancel = |event: &Event, control: &md2_actions_runner::Control| {
        if matches!(event, Event::Output { .. }) {
            control.cancel();
        }
    };
    let ran = command(&Bench::new(), line).watch(cancel).await;
    assert_eq!(ran.report.status, Status::Cancelled);
    assert_eq!(ran.said(Channel::Stdout), "ready\ncleaned\n");
}

#[tokio::test]
async fn a_stubborn_process_in_another_group_ends_on_cancel_and_on_drop() {
    for is_dropped in [false, true] {
        let bench = Bench::new();
        let mut run = command(&bench, STRAY).start().await;
        let stray = tokio::select! {
            report = &mut run => panic!("{report:?}"),
            id = bench.appears("pid") => id,
        };
        if is_dropped {
            drop(run);
        } else {
            run.control().cancel();
            assert_eq!(run.await.status, Status::Cancelled);
        }
        ends(&stray).await;
    }
}

#[tokio::test]
async fn env_and_cwd_reach_a_command_and_an_agent() {
    let line = r#"printf '%s in %s' "$WORD" "${PWD##*/}""#;
    let bench = Bench::new().agent(json!({ "command": ["sh", "-c", line] }));
    bench.write("inner/file", "");
    for (key, text) in [("command", line), ("prompt", "Go.")] {
        let action =
            |cwd| bench.action(json!({ key: text, "env": { "WORD": "$(a) 'b'" }, "cwd": cwd }));
        assert_eq!(action("inner").run().await.output(), "$(a) 'b' in inner");
        assert_has(action("missing").run().await.error(), "missing");
    }
}
