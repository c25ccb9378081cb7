//! The test kit itself.

use md2_actions_runner::Status;
use md2_actions_runner::testing::{Kit, Reply};
use serde_json::json;

use crate::support::*;

fn unscripted(actions: impl IntoIterator<Item = serde_json::Value>) -> Kit {
    Kit::new(catalog(md2_actions_core::Host::new(), actions))
}

#[test]
fn when_the_tests_fail_twice_the_fixer_runs_twice_and_nothing_is_committed() {
    let kit = Kit::from_folder(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/actions"));
    kit.script("test", [Reply::fail("2 failed"), Reply::fail("1 failed"), Reply::fail("1 failed")]);
    kit.always("fix", Reply::ok("Fixed."));
    kit.run("test")
        .assert_status(Status::Failed)
        .assert_steps(["test", "fix", "test", "fix", "test"])
        .assert_sent("fix", "2 failed");
}

#[test]
fn a_transcript_prints_as_the_chain_that_ran() {
    let retry = json!({ "retry": { "attempts": 2, "between": ["fix"] }, "command": "make test" });
    let kit = kit([command("test", retry), agent("fix", json!({ "prompt": "Fix\nit" }))]);
    kit.script("test", [Reply::fail("red\n"), Reply::ok("")]);
    kit.script("fix", [Reply::ok("Done.").calling("rm", json!({}))]);
    let chain = "the chain as it ran:
  test (main, attempt 1)
    $ make test
    < red
    failed: exited with code 1
    fix (retry, attempt 1)
      > Fix⏎it
      calls rm {}
      call denied: the tool `rm` is not allowed for this action
      < Done.
      completed
  test (main, attempt 2)
    $ make test
    completed
status: completed";
    assert_eq!(kit.run("test").to_string(), chain);
}

#[test]
#[should_panic = "expected the steps [\"b\"], and found [\"a\"]\nthe chain as it ran:\n  a (main"]
fn wrong_steps_fail_the_test_and_print_the_chain() {
    kit([leaf("a")]).run("a").assert_steps(["b"]);
}

#[test]
#[should_panic = "expected the status Failed, and found Completed"]
fn a_wrong_status_fails_the_test() {
    kit([leaf("a")]).run("a").assert_status(Status::Failed);
}

#[test]
#[should_panic = "`a` should have sent \"b\", and sent [\"a\"]"]
fn text_that_was_not_sent_fails_the_test() {
    kit([leaf("a")]).run("a").assert_sent("a", "b");
}

#[test]
#[should_panic = "no reply is scripted for this call of `a`"]
fn an_unscripted_call_fails_the_test_even_where_a_failure_is_expected() {
    let kit = unscripted([command("a", json!({ "retry": { "attempts": 2 } }))]);
    kit.script("a", [Reply::fail("")]).run("a");
}

#[test]
#[should_panic = "no reply is scripted for this call of `a`"]
fn an_unscripted_call_fails_the_test_through_the_runner_too() {
    let kit = unscripted([leaf("a")]);
    let _ = kit.block_on(kit.runner().run(kit.catalog(), "a"));
}

#[test]
#[should_panic = "no reply is scripted for this turn of `a`"]
fn an_unscripted_turn_fails_the_test() {
    kit([agent("a", json!({ "output": { "type": "number" } }))]).run("a");
}

#[test]
#[should_panic = "no reply is scripted for this call of the tool `t`"]
fn an_unscripted_tool_call_fails_the_test() {
    kit([tool("t", json!({}))]).run("t");
}

#[test]
#[should_panic = "the run can never go on: nothing will end what it waits for\nthe chain"]
fn a_run_that_can_never_go_on_fails_the_test() {
    kit([leaf("a")]).always("a", Reply::hang()).run("a");
}

#[test]
#[should_panic = "did you mean `build`?"]
fn a_script_for_an_unknown_action_fails_the_test() {
    kit([leaf("build")]).always("biuld", Reply::ok(""));
}

#[test]
#[should_panic = "no action names the tool `u`"]
fn a_reply_for_an_unknown_tool_fails_the_test() {
    kit([tool("t", json!({}))]).tool("u", Reply::ok(""));
}

#[test]
#[should_panic = "the actions have errors:\na.json:"]
fn actions_with_errors_fail_the_test() {
    unscripted([command("a", json!({ "onAfter": ["missing"] }))]);
}

#[test]
#[should_panic = "the run should have been refused"]
fn a_run_that_is_not_refused_fails_the_test() {
    kit([leaf("a")]).refusal("a");
}
