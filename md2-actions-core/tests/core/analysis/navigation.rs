use md2_actions_core::Code;

use super::*;

const FLOW: &str = "f.action.yaml";

fn hover(path: &str, text: &str) -> Option<String> {
    let (analysis, offset) = typed(path, text);
    analysis.hover(path, offset).map(|(_, text)| text)
}

/// The file that is jumped to, and its text from there to the end of the line.
fn definition(path: &str, text: &str) -> Option<String> {
    let (analysis, offset) = typed(path, text);
    let found = analysis.definition(path, offset)?;
    let rest = analysis.text(&found.path)?[found.span.start..].lines().next()?;
    Some(format!("{} {rest}", found.path))
}

/// The new texts of these files, after a rename at the `|` of the first.
fn renamed(files: &[(&str, &str)], name: &str) -> Result<Vec<String>, Code> {
    let texts: Vec<_> = files.iter().map(|(path, text)| (*path, text.replace('|', ""))).collect();
    let plain: Vec<_> = texts.iter().map(|(path, text)| (*path, text.as_str())).collect();
    let changes =
        analysis_on(host(), &plain).rename(files[0].0, files[0].1.find('|').unwrap(), name);
    let changes = changes.map_err(|refusal| refusal.diagnostics[0].code)?;
    let apply = |(path, mut text): (&str, String)| {
        for fix in changes.get(path).into_iter().flatten().rev() {
            text.replace_range(fix.span.clone(), &fix.text);
        }
        text
    };
    Ok(texts.into_iter().map(apply).collect())
}

#[test]
fn hover_tells_of_actions_keys_and_placeholders() {
    assert_eq!(
        hover(FLOW, "steps: [rev|iew]").unwrap(),
        "Review it (agent)\nArg depth: number, required. How far to look.\n\
         Output: { verdict: string, notes: { line: number }[] }"
    );
    assert_eq!(
        hover(FLOW, "steps: [{ ea|ch: [1] }]").unwrap(),
        "Runs it once for each item of a list, or line."
    );
    assert_eq!(hover(FLOW, "command: x {{sel|ection}}").unwrap(), "The selected text.");
    assert_eq!(hover(FLOW, "prompt: '{{steps.review.output.ver|dict}}'").unwrap(), "string");
    assert_eq!(hover(FLOW, "command: ec|ho"), None);
}

#[test]
fn a_definition_is_that_of_an_action_a_step_or_an_arg() {
    for (path, text, wanted) in [
        ("a.json", r#"{"onAfter": ["re|view"]}"#, "review.md review"),
        (FLOW, "steps: [li|nt]", "lint.action.yaml command: lint"),
        (
            FLOW,
            "steps:\n- id: lint\n  command: x\n- ask: Is {{steps.l|int.output}}?",
            "f.action.yaml lint",
        ),
        ("a.test.yaml", "replies: { rev|iew: { ok: 1 } }", "review.md review"),
    ] {
        assert_eq!(definition(path, text).as_deref(), Some(wanted), "{text}");
    }
    assert!(
        definition(FLOW, "steps: [{ use: review, with: { dep|th: 1 } }]")
            .unwrap()
            .starts_with("review.md depth,")
    );
    assert_eq!(definition(FLOW, "steps: [nob|ody]"), None);
    assert_eq!(definition(FLOW, "command: li|nt"), None);
}

#[test]
fn references_leave_out_words_that_only_look_alike() {
    let text = "steps:\n  - lint\n  - command: lint {{steps.lint.stdout}}\n    label: lint\n";
    let analysis = analysis_on(host(), &[(FLOW, text)]);
    let found = analysis.references("lint.action.yaml", 3, false);
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| (&*it.path, it.span.start))),
        [(FLOW, 11), (FLOW, 42)]
    );
}

#[test]
fn a_rename_changes_every_link_step_placeholder_and_test() {
    let files = [
        ("old.md", "---\r\nname: o|ld\r\n---\r\nThe old one.\r\n"),
        (
            "a.json",
            r#"{ "id": "a", "label": "old", "description": "😀", "type": "command", "onBefore": ["\u006fld"],
            "command": "echo old \"{{ steps.old.output }}\"", "on": [{ "condition": "old", "actionId": "old" }],
            "retry": { "attempts": 2, "between": ["old"] } }"#,
        ),
        (
            FLOW,
            "steps:\n  - 'old'\n  - parallel: [{ use: old, id: old }]\n  - prompt: >\n      Is\n      {{steps.old.stdout}}\nfinally: [{ use: old, id: own }]\n",
        ),
        ("g.action.yaml", "steps: [{ id: old, command: x }, { ask: '{{steps.old.output}}' }]"),
        (
            "a.test.yaml",
            "tests:\n  - name: old\n    run: { action: old }\n    replies: { old: { ok: old }, 'g#old': { ok: 1 } }\n    expect: { steps: [old], notRun: ['f#old'], sent: { old: old } }\n",
        ),
    ];
    let wanted = [
        "---\r\nname: new\r\n---\r\nThe old one.\r\n",
        r#"{ "id": "a", "label": "old", "description": "😀", "type": "command", "onBefore": ["new"],
            "command": "echo old \"{{ steps.new.output }}\"", "on": [{ "condition": "old", "actionId": "new" }],
            "retry": { "attempts": 2, "between": ["new"] } }"#,
        "steps:\n  - 'new'\n  - parallel: [{ use: new, id: new }]\n  - prompt: >\n      Is\n      {{steps.new.stdout}}\nfinally: [{ use: new, id: own }]\n",
        files[3].1,
        "tests:\n  - name: old\n    run: { action: new }\n    replies: { new: { ok: old }, 'g#old': { ok: 1 } }\n    expect: { steps: [new], notRun: ['f#new'], sent: { new: old } }\n",
    ];
    assert_eq!(renamed(&files, "new").unwrap(), wanted);
}

#[test]
fn an_id_that_came_from_the_files_name_is_written() {
    for (text, wanted) in [
        ("# Note\r\n---\r\ncommand: x|\r\n", "# Note\r\n---\r\nid: new\r\ncommand: x\r\n"),
        ("  steps:|\n    - lint\n", "  id: new\n  steps:\n    - lint\n"),
        (r#"{"command"|: "x"}"#, r#"{"id": "new", "command": "x"}"#),
    ] {
        let files = [(FLOW, text), ("g.action.yaml", "steps: [f]")];
        assert_eq!(renamed(&files, "new").unwrap(), [wanted, "steps: [new]"]);
    }
}

#[test]
fn a_step_is_renamed_within_its_flow_and_its_tests() {
    let files = [
        (FLOW, "steps: [{ id: li|nt, command: x }, { ask: '{{steps.lint.output}}' }]"),
        ("a.test.yaml", "replies: { 'f#lint': { ok: 1 }, lint: { ok: 1 } }\ntests: []"),
    ];
    assert_eq!(
        renamed(&files, "new").unwrap(),
        [
            "steps: [{ id: new, command: x }, { ask: '{{steps.new.output}}' }]",
            "replies: { 'f#new': { ok: 1 }, lint: { ok: 1 } }\ntests: []"
        ]
    );
}

#[test]
fn a_rename_that_would_break_something_is_refused() {
    let link = [(FLOW, "steps: [li|nt, { id: mine, command: x }]")];
    assert_eq!(renamed(&link, "Review"), Err(Code::DuplicateId));
    assert_eq!(renamed(&link, "mine"), Err(Code::DuplicateId));
    assert_eq!(renamed(&link, "a: b"), Err(Code::InvalidValue));
    assert!(renamed(&link, "true").is_err());
    let hiding =
        "onBefore: [lint]\nsteps: [{ id: x, command: x }, { ask: '{{steps.lint.output}}' }]";
    assert_eq!(
        renamed(&[(FLOW, &hiding.replace("id: x", "id: |x"))], "lint"),
        Err(Code::DuplicateId)
    );
    assert_eq!(renamed(&[(FLOW, &hiding.replace("[lint", "[|lint"))], "x"), Err(Code::DuplicateId));
    assert_eq!(renamed(&[(FLOW, "steps: [md2.cus|tom-prompt]")], "new"), Err(Code::ReadOnly));

    let catalog = analysis_on(host(), &[])
        .catalog()
        .with_values([serde_json::json!({ "id": "v", "steps": ["lint"] })]);
    assert!(
        Analysis::new(catalog)
            .rename("lint.action.yaml", 0, "new")
            .unwrap_err()
            .has(Code::UnknownAction)
    );
}

#[test]
fn a_step_is_renamed_in_expressions_sections_and_the_round_before_but_not_in_raw_text() {
    let flow = |id: &str, at_cursor: &str| {
        format!(
            "steps:
  - id: {id}
    prompt: '{{% if last.{id}.output %}}é{{% endif %}}{{% raw %}}{{{{steps.aa.output}}}}{{% endraw %}}'
    repeat: {{ until: '{{{{ not steps.{at_cursor}.output or (steps.{id}.status==\"failed\") }}}}', max: 2 }}"
        )
    };
    assert_eq!(renamed(&[("f.action.yaml", &flow("aa", "a|a"))], "b"), Ok(vec![flow("b", "b")]));
}
