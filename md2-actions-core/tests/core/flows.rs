use md2_actions_core::Catalog;

use crate::support::*;

/// A flow `f` beside an action that takes an integer, one that gives a list, and others.
fn with_helpers(text: &str) -> Catalog {
    load([
        yaml("f", text),
        yaml("count", "{ command: x, args: [{ name: n, type: integer, required: true }] }"),
        yaml(
            "list",
            "{ command: x, output: { type: array, items: [{ name: size, type: integer }] } }",
        ),
        yaml("asks", "steps: [{ ask: Go? }]"),
        yaml("links", "{ command: x, onBefore: [asks] }"),
        yaml("inner", "steps: [{ id: inside, command: x }]"),
    ])
}

/// `A` stands for a step with the id `a`, and `READ` for one that reads it.
fn check(text: &str) -> String {
    let text = text
        .replace("READ", "{ command: 'x {{steps.a.output}}' }")
        .replace('A', "{ id: a, command: x }");
    problems(&with_helpers(&text))
}

#[test]
fn a_step_sees_what_ended_before_it() {
    for text in [
        "steps: [A, { parallel: [READ, { steps: [READ] }] }]",
        "steps: [{ parallel: [{ steps: [A] }] }, READ]",
        "steps: [{ each: [1], steps: [A, READ] }]",
        "{ setup: [A, READ], steps: [READ], onFailure: [READ], finally: [READ] }",
        "{ setup: [A, { ask: Go? }], steps: [asks], returns: '{{steps.a.status}}' }",
        "steps: [{ steps: [A], retry: { attempts: 2, between: [READ] } }]",
        "{ steps: [A], onFailure: [READ], finally: [READ], returns: '{{steps.a.status}}' }",
    ] {
        assert_eq!(check(text), "", "{text}");
    }
}

#[test]
fn a_step_sees_nothing_that_could_depend_on_speed() {
    for (text, field) in [
        ("steps: [READ, A]", "steps[0]"),
        ("steps: [{ parallel: [A, READ] }]", "steps[0].parallel[1]"),
        ("steps: [{ each: [1], steps: [A] }, READ]", "steps[1]"),
        ("steps: [{ id: a, steps: [READ] }]", "steps[0].steps[0]"),
        ("steps: [inner, { command: 'x {{steps.inside.output}}' }]", "steps[1]"),
        ("{ steps: [READ], finally: [A] }", "steps[0]"),
        ("{ steps: [A], setup: [READ] }", "setup[0]"),
    ] {
        assert_eq!(check(text), format!("unknown-placeholder {field}.command"), "{text}");
    }
}

#[test]
fn values_are_checked_from_step_to_step() {
    for (step, expected) in [
        ("{ use: count, with: { n: '{{steps.list.output.0.size}}' } }", ""),
        ("{ use: count, each: '{{steps.list.output}}', with: { n: '{{item.size}}' } }", ""),
        ("{ use: count, with: { n: '{{steps.list.stdout}}' } }", ""),
        ("{ use: count, with: { n: '{{steps.list.output}}' } }", "invalid-value steps[1].with.n"),
        ("{ use: count, with: { n: 1.5 } }", "invalid-value steps[1].with.n"),
        ("{ use: count, with: { n: many } }", "invalid-value steps[1].with.n"),
        ("{ use: count, with: { n: 1, other: 1 } }", "unknown-field steps[1].with.other"),
        ("count", "missing-field steps[1].with"),
        ("{ command: 'x {{steps.list.output.0.name}}' }", "unknown-placeholder steps[1].command"),
        (
            "{ command: 'x {{item.name}}', each: '{{steps.list.output}}' }",
            "unknown-placeholder steps[1].command",
        ),
        ("{ command: x, each: '{{steps.list.output.0.size}}' }", "invalid-value steps[1].each"),
        ("{ command: 'x {{index}}' }", "unknown-placeholder steps[1].command"),
    ] {
        assert_eq!(check(&format!("steps: [list, {step}]")), expected, "{step}");
    }
    assert_eq!(
        check("{ steps: [list], output: { type: boolean }, returns: '{{steps.list.output}}' }"),
        "invalid-value returns"
    );
}

#[test]
fn a_step_is_checked_by_itself() {
    for (text, expected) in [
        ("steps: []", "invalid-value steps"),
        ("steps: [{ id: a }]", "missing-field steps[0]"),
        ("steps: [{ command: x, ask: y }]", "conflict steps[0].ask"),
        ("steps: [{ command: x, with: {} }]", "conflict steps[0].with"),
        ("steps: [{ command: x, jobs: 2 }]", "conflict steps[0].jobs"),
        ("steps: [A, A]", "duplicate-id steps[1].id"),
        ("steps: [list, list]", ""),
        ("steps: [gone]", "unknown-action steps[0]"),
        ("steps: [{ use: f }]", "cycle steps[0].use"),
        ("{ setup: [f], steps: [A] }", "cycle setup[0]"),
        ("{ setup: [A], steps: [A] }", "duplicate-id steps[0].id"),
        ("{ setup: [A], command: x }", "conflict setup"),
        ("{ steps: [A], finally: [{ steps: [{ ask: y }] }] }", "conflict finally[0].steps[0].ask"),
        ("{ steps: [asks], onFailure: [{ steps: [links] }] }", "conflict onFailure[0].steps[0]"),
        ("steps: [{ command: x, if: '{{card-title}} == x' }]", "invalid-value steps[0].if"),
        ("steps: [{ command: x, if: '!{{card-title}}' }]", "invalid-value steps[0].if"),
        ("steps: [{ command: x, unless: steps.a.output }]", "invalid-value steps[0].unless"),
        ("steps: [{ command: x, each: steps.a.stdout }]", "?invalid-value steps[0].each"),
        ("steps: [{ ask: x, cwd: a }]", "?conflict steps[0].cwd"),
        ("steps: [{ run: x }]", "unknown-field steps[0].run"),
    ] {
        assert_eq!(check(text), expected, "{text}");
    }
}

#[test]
fn a_problem_has_its_line_and_column() {
    let catalog = with_helpers("steps:\n  - list\n  - use: count\n    with:\n      n: [1]\n");
    let problem = &catalog.diagnostics()[0];
    assert_eq!((problem.line, problem.column), (Some(5), Some(10)));
}

#[test]
fn a_flow_is_checked_again_when_an_action_that_it_uses_changes() {
    let catalog = with_helpers("steps: [{ use: count, with: { n: 1 } }]");
    let changed = catalog
        .with_file("count.action.yaml", Some("{ command: x, args: [{ name: n, type: boolean }] }"));
    assert_eq!(problems(&changed), "invalid-value steps[0].with.n");
}

#[test]
fn setup_steps_are_numbered_first() {
    let catalog = with_helpers("{ steps: [{ command: x }], setup: [{ steps: [list] }] }");
    let action = catalog.get("f").unwrap();
    let steps = action.flow().unwrap().all_steps();
    let numbered: Vec<_> = steps.iter().map(|step| (step.number, &*step.field)).collect();
    assert_eq!(numbered, [(1, "setup[0]"), (2, "setup[0].steps[0]"), (3, "steps[0]")]);
    assert_eq!(action.callees(), ["list"]);
}
