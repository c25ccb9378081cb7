//! What is checked before the first step, and dry runs.

use std::path::Path;

use futures::executor::block_on;
use md2_actions_core::{Code, Context, Host};
use md2_actions_runner::{
    Ability, Call, Executor, Output, Request, Router, Runner, Step, StepError, Support,
    Unsupported, async_trait, executor_fn,
};
use serde_json::json;

use crate::support::*;

#[test]
fn a_fault_in_a_step_that_might_never_run_refuses_the_run() {
    let root = command("a", json!({ "on": [{ "condition": "never", "actionId": "b" }] }));
    let kit = kit([root, command("b", json!({ "command": "" }))]);
    let refusal = kit.block_on(kit.runner().run(kit.catalog(), "a")).unwrap_err();
    assert!(refusal.has(Code::EmptyCommand));
    assert_eq!(refusal.diagnostics[0].file.as_deref(), Some("b.json"));
    assert!(kit.calls().is_empty() && kit.journal().runs().is_empty());
}

#[test]
fn only_the_started_action_must_apply() {
    let for_cards = command("b", json!({ "appliesTo": { "kind": "card" } }));
    let kit = kit([command("a", json!({ "onAfter": ["b"] })), for_cards]);
    assert!(kit.refusal("b").has(Code::DoesNotApply));
    kit.run("a").assert_steps(["a", "b"]);
}

#[test]
fn steps_run_in_the_worktree_and_are_refused_without_one_that_they_need() {
    let kit = kit([leaf("a"), command("needy", json!({ "needsWorkTree": true }))]);
    let on = |action, context| Request::new(action).context(context);
    let run = kit.run(on("a", card("new").with("worktreeBranch", "dark")));
    assert_eq!(run.calls()[0].folder, Path::new("/worktrees/dark"));
    assert_eq!(kit.run("a").calls()[0].folder, Path::new("/project"));
    assert!(kit.refusal(on("needy", card("new"))).has(Code::Worktree));
    assert_mentions(kit.refusal(on("a", card("new").with("worktreeError", "gone"))), "gone");
    let kit = kit.with_runner(|runner| runner.workspace(Files::new()));
    assert!(kit.refusal(on("a", card("new").with("worktreeBranch", "dark"))).has(Code::Worktree));
}

struct Toolless;

#[async_trait]
impl Executor for Toolless {
    async fn check(&self, _: &Call) -> Result<Support, Unsupported> {
        Ok(Support::new().with(Ability::NoTools))
    }

    async fn execute(&self, _: Call, _: Step) -> Result<Output, StepError> {
        Ok("toolless".into())
    }
}

#[test]
fn a_router_picks_the_executor_and_a_refusal_names_those_that_could() {
    let says = |word: &'static str| executor_fn(move |_, _| async move { Ok(word.into()) });
    let router = Router::new().commands(says("shell")).agent("claude", Toolless);
    let kit = kit([leaf("a"), agent("b", json!({})), agent("c", json!({ "toolScope": "none" }))]);
    let kit = kit.with_runner(|runner| runner.executor(router.clone()));
    kit.run("a").assert_output("shell");
    kit.run(Request::new("c").agent("claude")).assert_output("toolless");
    assert_mentions(kit.refusal("b"), "there is no default agent");
    assert_mentions(kit.refusal(Request::new("b").agent("codex")), "runs the agent `codex`");

    let kit = kit.with_runner(|runner| runner.executor(router.other_agents(says("other"))));
    kit.run(Request::new("b").agent("codex")).assert_output("other");
    let refusal = kit.refusal(Request::new("c").agent("codex"));
    assert_mentions(&refusal, "the agent `codex` cannot enforce a limit of no tools");
    assert_mentions(&refusal, "these agents can: `claude`");
}

#[test]
fn a_dry_run_needs_no_backend_and_shows_each_step_that_could_run() {
    let root = json!({
        "command": "make {{paths}}",
        "onBefore": ["t"],
        "retry": { "attempts": 3, "between": ["fix"] },
        "on": [{ "condition": "x", "actionId": "b" }],
    });
    let actions = [
        command("a", root),
        tool("t", json!({})),
        agent("fix", json!({ "prompt": "Fix {{steps.a.output}}" })),
        command("b", json!({ "onAfter": ["c"] })),
        leaf("c"),
    ];
    let runner = Runner::builder().workspace(Files::new()).build();
    let request = Request::new("a").context(Context::files(["x y", "z"]));
    let steps = block_on(runner.dry_run(&catalog(Host::new(), actions), request)).unwrap();
    let outline: Vec<_> =
        steps.iter().map(|it| format!("{} {} {}", it.action, it.phase, it.conditional)).collect();
    let calls = "t before false";
    assert_eq!(
        outline,
        [calls, calls, "a main false", "fix retry true", "b on true", "c after true"]
    );
    assert_eq!(steps[1].input, Some(json!({ "path": "/project/z" })));
    assert_eq!(steps[2].command.as_deref(), Some("make '/project/x y' /project/z"));
    assert_eq!(steps[3].prompt.as_deref(), Some("Fix {{steps.a.output}}"));
}
