//! The order of steps, and what a failure does to it.

use md2_actions_core::{Code, Phase};
use md2_actions_runner::testing::Reply;
use md2_actions_runner::{ErrorKind, Status, StepStatus};
use serde_json::{Value, json};

use crate::support::*;

fn rule(condition: &str, action: &str) -> Value {
    json!({ "condition": condition, "actionId": action })
}

#[test]
fn links_run_around_the_action_and_bring_their_own() {
    let rules = [rule("^root$", "hit"), rule("nothing", "miss"), rule("oo", "twice")];
    let root = json!({ "onBefore": ["before"], "on": rules, "onAfter": ["twice"] });
    let before = command("before", json!({ "onAfter": ["inner"] }));
    let leaves = ["inner", "hit", "miss", "twice"].map(leaf);
    let run = kit([command("root", root), before].into_iter().chain(leaves)).run("root");
    run.assert_steps(["before", "inner", "root", "hit", "twice", "twice"]).assert_output("root");
    let phases: Vec<_> = run.report().steps.iter().map(|step| step.phase).collect();
    use Phase::*;
    assert_eq!(phases, [Before, After, Main, On, On, After]);
}

#[test]
fn only_a_failure_under_the_roots_after_is_ok_but_not_after() {
    let order = ["before", "before-after", "root", "on", "after-before", "after"];
    for (place, failing) in order.into_iter().enumerate() {
        let root = json!({ "onBefore": ["before"], "on": [rule(".", "on")], "onAfter": ["after"] });
        let kit = kit([
            command("root", root),
            command("before", json!({ "onAfter": ["before-after"] })),
            command("after", json!({ "onBefore": ["after-before"] })),
            leaf("before-after"),
            leaf("after-before"),
            leaf("on"),
        ]);
        let status = if place < 4 { Status::Failed } else { Status::OkButNotAfter };
        let run = kit.always(failing, Reply::fail("oops")).run("root");
        run.assert_status(status).assert_steps(order[..=place].iter().copied());
        let (report, step) = (run.report(), &run.report().steps[place]);
        assert_eq!((step.status, step.exit_code), (StepStatus::Failed, Some(1)));
        assert_eq!(step.output, "oops");
        assert_eq!(report.error, Some(format!("`{failing}` failed: exited with code 1")));
        assert_eq!(report.output.is_null(), place < 2);
    }
}

fn retrying() -> [Value; 4] {
    let retry = json!({ "attempts": 3, "between": ["fix"] });
    let test = json!({ "retry": retry, "onBefore": ["setup"], "onAfter": ["commit"] });
    [command("test", test), leaf("setup"), leaf("fix"), leaf("commit")]
}

#[test]
fn a_retry_repeats_only_the_action_and_mends_the_run() {
    let run = kit(retrying()).script("test", [Reply::fail("")]).run("test");
    run.assert_status(Status::Completed).assert_steps(["setup", "test", "fix", "test", "commit"]);
    let attempts: Vec<_> = run.report().steps.iter().map(|step| step.attempt).collect();
    assert_eq!(attempts, [1, 1, 1, 2, 1]);
}

#[test]
fn a_failure_between_attempts_ends_the_retries() {
    let kit = kit(retrying());
    kit.always("test", Reply::fail("")).always("fix", Reply::fail(""));
    kit.run("test").assert_status(Status::Failed).assert_steps(["setup", "test", "fix"]);
}

#[test]
fn a_retry_does_not_cover_the_actions_links() {
    let run = kit(retrying()).always("commit", Reply::fail("")).run("test");
    run.assert_status(Status::OkButNotAfter).assert_steps(["setup", "test", "commit"]);
}

#[test]
fn fail_when_fails_a_step_and_keeps_its_output() {
    let review = json!({
        "output": { "type": "object", "items": [
            { "name": "verdict", "type": "string" }, { "name": "why", "type": "string" }] },
        "failWhen": { "condition": "^reject$", "path": "verdict" },
    });
    let kit = kit([agent("review", review)]);
    let rejected = json!({ "verdict": "reject", "why": "no tests" });
    let run = kit.script("review", [Reply::ok(rejected.clone())]).run("review");
    run.assert_status(Status::Failed).assert_output(rejected);
    assert_eq!(run.report().steps[0].error_kind, Some(ErrorKind::FailWhen));
    kit.script("review", [Reply::ok(json!({ "verdict": "accept", "why": "reject" }))]);
    kit.run("review").assert_status(Status::Completed);
}

#[test]
fn rules_see_output_without_terminal_sequences_and_never_a_failed_step() {
    let kit = kit([command("a", json!({ "on": [rule("^1 failed$", "b")] })), leaf("b")]);
    kit.script("a", [Reply::ok("\x1b[31m1\x1b[0m failed"), Reply::fail("1 failed")]);
    kit.run("a").assert_steps(["a", "b"]);
    kit.run("a").assert_steps(["a"]);
}

#[test]
fn a_condition_that_runs_out_of_work_fails_the_step() {
    let kit = kit([command("a", json!({ "on": [rule(r"^(a+)+\1b", "b")] })), leaf("b")]);
    let run = kit.always("a", Reply::ok("a".repeat(64))).run("a");
    run.assert_status(Status::Failed).assert_steps(["a"]);
    assert_eq!(run.report().steps[0].error_kind, Some(ErrorKind::Limit));
}

#[test]
fn the_step_limit_counts_every_attempt_and_what_runs_between() {
    // Three tests, two fixes, a setup and a commit.
    let with_limit = |steps| kit_on(limited(|it| it.steps = steps), retrying());
    with_limit(7).run("test").assert_status(Status::Completed);
    assert_mentions(with_limit(6).refusal("test"), "limit of 6 steps");
}

#[test]
fn a_chain_that_doubles_is_refused_without_being_walked() {
    let link = |n: usize| {
        let next = format!("a{}", n + 1);
        command(&format!("a{n}"), json!({ "onBefore": [next], "onAfter": [next] }))
    };
    assert!(kit((0..100).map(link).chain([leaf("a100")])).refusal("a0").has(Code::Limit));
}

#[test]
fn a_chain_may_be_50_000_deep() {
    const DEPTH: usize = 50_000;
    let link = |n: usize| command(&format!("a{n}"), json!({ "onBefore": [format!("a{}", n - 1)] }));
    let kit = kit((1..=DEPTH).map(link).chain([leaf("a0")]));
    let root = format!("a{DEPTH}");
    let report = kit.block_on(kit.runner().run(kit.catalog(), &*root)).unwrap();
    assert_eq!((report.status, report.steps.len()), (Status::Completed, DEPTH + 1));
    let planned = kit.block_on(kit.runner().dry_run(kit.catalog(), &*root)).unwrap();
    assert_eq!(planned[0].depth, DEPTH);
}
