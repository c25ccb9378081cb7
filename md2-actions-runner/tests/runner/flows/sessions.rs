//! Sessions, and the options that prompts inherit.

use md2_actions_core::{Host, Kind, PermissionMode};
use md2_actions_runner::Call;
use md2_actions_runner::testing::{Kit, Reply};

use super::catalog_on;

fn kit(text: &str) -> Kit {
    let kit = Kit::new(catalog_on(Host::new().with_default_agent("claude"), text));
    for action in kit.catalog().actions() {
        let steps = action.flow().map(|flow| flow.all_steps()).unwrap_or_default();
        let inline =
            steps.iter().filter(|step| step.task.kind() != Kind::Flow).map(|step| &step.name);
        for name in inline.chain(action.flow().is_none().then_some(&action.id)) {
            kit.always(name, Reply::ok("Done."));
        }
    }
    kit
}

/// The messages of a call's conversation, and then its own.
fn said(call: &Call) -> String {
    let earlier = call.prompt().unwrap().conversation.iter().flat_map(|it| &it.turns);
    earlier.map(|turn| turn.user.clone()).chain([call.text()]).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_session_spans_used_actions_and_one_begun_in_an_item_is_that_items() {
    let kit = kit("steps:
  - { prompt: a, session: s }
  - each: [x, y]
    steps: [{ prompt: '{{item}}1', session: own }, { prompt: '{{item}}2', session: own }]
  - other
  - { id: end, prompt: c, session: s }
# other
{ prompt: b, session: s }");
    let run = kit.run("f");
    assert_eq!(
        Vec::from_iter(run.calls().iter().map(said)),
        ["a", "x1", "x1 x2", "y1", "y1 y2", "a b", "a b c"]
    );
    assert!(
        run.report().steps.iter().all(|step| step.conversation.as_ref().unwrap().turns.len() == 1)
    );

    for (step, expected) in
        [(None, "a b c more"), (Some("other"), "a b more"), (Some("1"), "a more")]
    {
        let request =
            kit.block_on(kit.runner().follow_up_at(&run.report().run_id, step, "more")).unwrap();
        assert_eq!(said(&kit.run(request).calls()[0]), expected);
    }
}

#[test]
fn a_use_changes_only_what_it_names_and_a_denial_reaches_all_under_it() {
    let kit = kit("deny: [WebFetch]
steps: [{ use: review, model: opus, deny: [Edit] }, review]
# review
{ model: haiku, permissionMode: approve-for-me, steps: [prompt: Look.] }");
    let run = kit.run("f");
    let follow_up =
        kit.run(kit.block_on(kit.runner().follow_up(&run.report().run_id, "more")).unwrap());
    let expected = [("opus", "WebFetch Edit"), ("haiku", "WebFetch")];
    for (call, (model, denied)) in run.calls().iter().zip(expected) {
        let prompt = call.prompt().unwrap();
        assert_eq!(
            (prompt.choice.model.as_deref(), &*prompt.denied_tools.join(" ")),
            (Some(model), denied)
        );
        assert_eq!(prompt.choice.permission_mode, Some(PermissionMode::ApproveForMe));
    }
    assert!(follow_up.calls()[0].prompt().unwrap().denied_tools.contains(&"WebFetch".into()));
}

#[test]
fn two_calls_have_one_key_only_if_they_ask_for_the_same() {
    let run = kit("steps: [command: pwd, command: pwd, { command: pwd, cwd: sub }, { command: pwd, stdin: a }, { command: pwd, x-db: b }]").run("f");
    let keys = Vec::from_iter(run.calls().iter().map(Call::key));
    assert_eq!((&keys[0], std::collections::BTreeSet::from_iter(&keys).len()), (&keys[1], 4));
}
