use md2_actions_runner::testing::Rule;
use md2_actions_runner::{Channel, ErrorKind};
use serde_json::json;

use crate::support::{Bench, assert_has};

fn script(code: &str) -> Bench {
    Bench::new().agent(json!({ "command": ["sh", "-c", code] }))
}

#[tokio::test]
async fn it_conforms() {
    let code = r#"text=$(cat); case $text in
        *"last answer.") case $text in *"Assistant: pong"*) echo pong ;; *) echo nothing ;; esac ;;
        *conformance_form*"given form."*) echo '{"conformance_form":"pong"}' ;;
        *fail.) exit 3 ;;
        *hang.) (while echo . >>conformance-pulse; do sleep 0.05; done); exit ;;
        *) echo pong ;;
    esac"#;
    let bench = Bench::new().agent(json!({ "command": ["sh", "-c", code], "toolless": true }));
    bench.conforms(None, &[Rule::ToolAllowlist, Rule::ReadOnlyTools, Rule::Usage]).await;
}

#[tokio::test]
async fn the_model_goes_where_the_settings_say() {
    for (command, expected) in
        [(json!(["echo", "-"]), "- --model fast\n"), (json!(["echo", "m={{model}}"]), "m=fast\n")]
    {
        let bench = Bench::new()
            .agent(json!({ "command": command, "models": ["fast"], "modelArgument": "--model" }));
        assert_eq!(bench.prompt("Go.").run().await.output(), expected);
    }
}

#[tokio::test]
async fn a_prompt_larger_than_a_pipe_comes_back_whole() {
    let text = "é words\n".repeat(100_000);
    let ran = script("cat").prompt("{{card-prompt}}").with(|it| it.prompt(&text)).run().await;
    assert!(ran.output() == &text && ran.said(Channel::Answer) == text);
}

#[tokio::test]
async fn instructions_come_first() {
    let bench = Bench::new().agent(json!({ "command": ["cat"], "toolless": true }));
    assert_eq!(bench.markdown("", "Go.").run().await.output(), "Be terse.\n\nGo.");
}

#[tokio::test]
async fn only_a_toolless_program_keeps_a_limit() {
    let refusal = script("cat").markdown("", "Go.").refusal().await;
    assert_has(refusal, "cannot enforce a limit of no tools");
}

#[tokio::test]
async fn later_turns_resume_the_session() {
    let bench = Bench::new().agent(json!({
        "command": ["sh", "-c", r#"cat >"$0""#, "{{sessionId}}"],
        "resumeCommand": ["sh", "-c", r#"cat >>"$0"; cat "$0""#, "{{sessionId}}"],
    }));
    let live = bench.action(json!({ "prompt": "One.", "streaming": true })).saying(&["Two."]).await;
    assert_eq!(live.output(), "One.Two.");
    assert_eq!(bench.prompt("Three.").continuing(&live).run().await.output(), "One.Two.Three.");
}

#[tokio::test]
async fn a_program_can_name_its_session_with_a_plain_word() {
    for (id, is_taken) in [("s-1", true), ("--dangerous", false)] {
        let first = json!(["echo", json!({ "session_id": id }).to_string()]);
        let bench = Bench::new()
            .agent(json!({ "command": first, "resumeCommand": ["printf", "%s", "{{sessionId}}"] }));
        let ran =
            bench.action(json!({ "prompt": "One.", "streaming": true })).saying(&["Two."]).await;
        assert_eq!(ran.output() == id, is_taken);
    }
}

#[tokio::test]
async fn a_failure_has_the_exit_code_and_the_complaint() {
    let ran = script("echo log in first >&2; exit 4").prompt("Go.").run().await;
    assert_eq!(ran.error(), "`sh` exited with code 4: log in first");
    assert_eq!(ran.report.steps[0].exit_code, Some(4));
}

#[tokio::test]
async fn an_endless_answer_hits_the_limit() {
    let ran = script("yes").limit(|it| it.output_bytes = 100_000).prompt("Go.").run().await;
    assert_eq!(ran.report.steps[0].error_kind, Some(ErrorKind::Limit));
}

#[tokio::test]
async fn a_missing_program_refuses_the_run() {
    let refusal =
        Bench::new().agent(json!({ "command": ["./absent"] })).prompt("Go.").refusal().await;
    assert_has(&refusal, "`./absent` is not installed");
    assert_has(&refusal, "install it");
}

#[tokio::test]
async fn only_a_session_that_the_program_calls_lost_is_replaced_by_the_earlier_turns() {
    let cases = [
        ("echo 'Error: Session not found' >&2", true),
        (r#"cat "$0.log""#, true),
        ("echo 'model not found' >&2", false),
        ("echo 'I began.'; echo 'session expired' >&2", false),
    ];
    for (complaint, is_lost) in cases {
        let resume =
            json!(["sh", "-c", format!("export LC_ALL=C; {complaint}; exit 1"), "{{sessionId}}"]);
        let bench = Bench::new().agent(json!({ "command": ["cat"], "resumeCommand": resume }));
        let first = bench.prompt("One.").run().await;
        let later = bench.prompt("Two.").continuing(&first).run().await;
        if is_lost {
            assert_has(later.output().as_str().unwrap(), "User: One.\n\nAssistant: One.");
        } else {
            assert_has(later.error(), "exited with code 1");
        }
    }
}
