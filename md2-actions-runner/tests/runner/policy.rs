//! A host's say over what runs.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures::{StreamExt, future};
use md2_actions_core::{Catalog, Host};
use md2_actions_runner::flow::Answer;
use md2_actions_runner::policy::{Denial, Intent, Operation, Policy};
use md2_actions_runner::testing::{Kit, Reply};
use md2_actions_runner::{
    ErrorKind, Event, Report, Request, Status, StepStatus, ToolOutcome, Tools, Usage, async_trait,
};
use serde_json::{Value, json};

use crate::support::{SECOND, assert_mentions, card, unattended};

fn kit_of(actions: impl IntoIterator<Item = Value>, policy: impl Policy + 'static) -> Kit {
    let catalog = Catalog::from_values(Host::new().custom_tool("count"), actions);
    assert_eq!(catalog.diagnostics(), []);
    Kit::new(catalog).lenient().with_runner(|runner| runner.policy(policy))
}

fn deny_all(_: &Intent) -> Result<(), Denial> {
    Err(Denial::new("not today"))
}

struct AskFirst;

#[async_trait]
impl Policy for AskFirst {
    async fn decide(&self, intent: &Intent) -> Result<(), Denial> {
        intent.ask("it is new").await
    }
}

fn kinds(report: &Report) -> Vec<Option<ErrorKind>> {
    report.steps.iter().map(|step| step.error_kind).collect()
}

#[test]
fn under_a_policy_that_denies_everything_nothing_runs() {
    let work = [
        json!({ "command": "true" }),
        json!({ "prompt": "Go.", "customTools": ["count"] }),
        json!({ "toolId": "count" }),
        json!({ "steps": [{ "moveTo": "ready" }] }),
    ];
    let mut actions = Vec::new();
    for (number, work) in work.iter().enumerate() {
        let (mut action, id) = (work.clone(), format!("a{number}"));
        action["retry"] = json!({ "attempts": 3, "between": ["other"] });
        action["id"] = id.as_str().into();
        let each = json!({ "each": [1, 2], "use": id, "continueOnError": true });
        actions.extend([
            action,
            json!({ "id": format!("linked{number}"), "command": "true", "onBefore": [id] }),
            json!({ "id": format!("flow{number}"), "steps": [{ "parallel": [work, each] }], "onFailure": [work], "finally": [work] }),
        ]);
    }
    actions.push(json!({ "id": "other", "command": "true" }));
    let tool_calls = Arc::new(AtomicUsize::new(0));
    let counted = tool_calls.clone();
    let tools = Tools::new()
        .function("count", "", move |_: Value| future::ok(counted.fetch_add(1, Relaxed)));
    let kit = kit_of(actions, deny_all).with_runner(|runner| runner.tools(tools).policy(deny_all));

    for action in kit.catalog().actions() {
        let run = kit.run(Request::new(&action.id).context(card("new")).prompt("Hi"));
        run.assert_status(Status::Failed);
        for step in &run.report().steps {
            let facts = (step.status, step.error_kind, step.is_final, step.attempt);
            assert_eq!(
                facts,
                (StepStatus::Failed, Some(ErrorKind::Denied), true, 1),
                "{}",
                action.id
            );
            assert!(step.item.is_none_or(|item| item == 0));
        }
        assert_mentions(run.report().error.as_ref().unwrap(), "denied: not today");
    }
    assert_eq!((kit.calls().len(), tool_calls.load(Relaxed)), (0, 0));
}

#[test]
fn a_denied_tool_call_ends_the_agents_step() {
    let deny_tools = |intent: &Intent| match &intent.operation {
        Operation::AgentTool { tool, .. } => Err(Denial::new(format!("no {tool}"))),
        _ => Ok(()),
    };
    let action =
        json!({ "id": "a", "prompt": "Go.", "customTools": ["count"], "retry": { "attempts": 2 } });
    let kit = kit_of([action], deny_tools);
    kit.script(
        "a",
        [
            Reply::ok("Done.").calling("count", json!({})),
            Reply::ok("Done.").asking("Bash", json!({})),
        ],
    );
    let run = kit.run("a");
    assert_eq!(run.tool_calls("count"), [(&json!({}), ToolOutcome::Denied)]);
    let asking = kit.run_with(Request::new("a").interactive(true), |event, _| {
        assert!(!matches!(event, Event::ApprovalAsked { .. }));
    });
    for (run, why) in [(run, "no count"), (asking, "no Bash")] {
        assert_eq!(kinds(run.report()), [Some(ErrorKind::Denied)]);
        assert_mentions(run.report().error.as_ref().unwrap(), why);
    }
}

#[test]
fn a_policy_sees_the_usage_so_far_also_after_a_resume() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = seen.clone();
    let deny_once = move |intent: &Intent| {
        let mut seen = noted.lock().unwrap();
        seen.push((intent.attempt.action.clone(), intent.usage.input_tokens));
        if seen.len() == 2 { Err(Denial::new("too much")) } else { Ok(()) }
    };
    let actions = [
        json!({ "id": "a", "prompt": "Go.", "onAfter": ["b"] }),
        json!({ "id": "b", "prompt": "Go.", "retry": { "attempts": 3, "between": ["c"] } }),
        json!({ "id": "c", "prompt": "Go." }),
    ];
    let kit = kit_of(actions, deny_once);
    for action in ["a", "b"] {
        kit.always(action, Reply::ok("ok").using(Usage::new(5, 0)));
    }
    let run_id = kit.run("a").assert_status(Status::OkButNotAfter).report().run_id.clone();
    let resumed = kit.block_on(kit.runner().resume(kit.catalog(), &run_id, false)).unwrap();
    kit.drive(resumed, unattended).assert_status(Status::Completed);
    assert_eq!(*seen.lock().unwrap(), [("a".into(), 0), ("b".into(), 5), ("b".into(), 5)]);
}

#[test]
fn a_no_has_its_reason_and_is_told_apart_from_a_cancel() {
    let kit =
        kit_of([json!({ "id": "a", "command": "rm x", "retry": { "attempts": 3 } })], AskFirst);
    let request = Request::new("a").interactive(true);
    let refused = kit.run_with(request.clone(), |event, control| {
        if let Event::ApprovalAsked { id, tool, input, reason, .. } = event {
            assert_eq!(
                (&**tool, input, reason.as_deref()),
                ("command", &json!("rm x"), Some("it is new"))
            );
            control.answer(*id, Answer::new(false).with_text("keep x"));
        }
    });
    assert_eq!(kinds(refused.report()), [Some(ErrorKind::Denied)]);
    assert_mentions(refused.report().error.as_ref().unwrap(), "denied: keep x");

    let cancelled = kit.run_with(request, |event, control| {
        if let Event::ApprovalAsked { .. } = event {
            control.cancel();
        }
    });
    assert_eq!(
        kinds(cancelled.assert_status(Status::Cancelled).report()),
        [Some(ErrorKind::Cancelled)]
    );
    assert_mentions(kit.run("a").report().error.as_ref().unwrap(), "nobody is there");
}

#[test]
fn no_timeout_counts_the_time_that_a_person_takes_to_answer() {
    let work = json!({ "id": "work", "prompt": "Go.", "timeout": "10s" });
    let flow =
        json!({ "id": "flow", "timeout": "15s", "steps": [{ "ask": "Now?" }, "work", "work"] });
    for (action, seconds, status) in [
        ("work", 9, Status::Completed),
        ("work", 11, Status::Failed),
        ("flow", 7, Status::Completed),
        ("flow", 8, Status::Failed),
    ] {
        let kit = kit_of([work.clone(), flow.clone()], AskFirst);
        let half = seconds * SECOND / 2;
        kit.always("work", Reply::ok("Done.").after(half).asking("Bash", json!({})).after(half));
        let run = kit.start(Request::new(action).interactive(true));
        let (control, mut events) = (run.control(), run.events());
        let ended = kit.block_on(async {
            loop {
                let event = events.next().await.unwrap();
                if matches!(event, Event::ApprovalAsked { .. } | Event::QuestionAsked { .. }) {
                    kit.clock().advance(3600 * SECOND);
                }
                match event {
                    Event::ApprovalAsked { id, .. } => assert!(control.answer(id, true)),
                    Event::QuestionAsked { id, .. } => {
                        assert!(control.reply(&id, Answer::new(true)))
                    }
                    Event::RunEnded { report, .. } => return report.status,
                    _ => {}
                }
            }
        });
        assert_eq!(ended, status, "{action} {seconds}");
    }
}
