//! `init`.

use std::path::Path;

use md2_actions_project::Project;
use md2_actions_schema as schema;
use serde_json::json;

use super::bindings::write;
use super::{CommandResult, io_refusal};
use crate::workflows::{WORKFLOWS, Workflow};
use crate::{Exit, view};

const SETTINGS: &str = r#"{
  "$schema": ".schemas/md2-actions-settings.json",
  "agents": [],
  "tools": { "mcpServers": {}, "custom": {} }
}
"#;

const COMMAND: &str = r#"{
  "$schema": "ROOT.schemas/md2-actions-action.json",
  "id": "hello",
  "label": "Say hello",
  "description": "Greets someone, to show that commands run.",
  "type": "command",
  "command": "echo Hello, {{args.name}}",
  "args": [{ "name": "name", "type": "string", "default": "world" }]
}
"#;

const PROMPT: &str = "---
# yaml-language-server: $schema=ROOT.schemas/md2-actions-markdown.json
name: summarize
description: Summarizes a file.
scope: single-file
toolScope: read-only
output:
  type: object
  items:
    - { name: summary, type: string }
---
Read {{paths}}, and summarize it in three sentences.
";

const FLOW: &str = r#"# yaml-language-server: $schema=ROOT.schemas/md2-actions-yaml.json
label: Plan a card
description: Has an agent plan a card, and moves the card on once you agree.
appliesTo: { kind: card }
steps:
  - id: draft
    prompt: "Read {{card-file}}, and plan {{card-title}} in five short steps. Change no file."
  - id: agree
    ask: Go ahead with this plan?
  - moveTo: NEXT_STATE
"#;

const CARD: &str = "---
id: F_1
title: Greet people by name
status: FIRST_STATE
---
The greeting should use the name of whoever is logged in.
";

const TESTS: &str = r#"# yaml-language-server: $schema=ROOT.schemas/md2-actions-test.json
# `md2-actions test` runs these. The replies stand in for the command and the agent.
tests:
  - name: hello greets the name that it is given
    run: { action: hello, args: { name: Ada } }
    replies:
      hello: { ok: "Hello, Ada" }
    expect:
      status: completed
      sent: { hello: "echo Hello, Ada" }

  - name: summarize asks again for an answer of the wrong type
    run: { action: summarize, context: { kind: file, file: notes.txt } }
    replies:
      summarize: { ok: It is short., then: { ok: { summary: It is short. } } }
    expect:
      output: { summary: It is short. }
      sent: { summarize: notes.txt }

  - name: a plan that is declined does not move the card
    run: { action: plan, context: { kind: card, file: F_1.md, title: Dark mode } }
    replies:
      plan#draft: { ok: Paint it black. }
      plan#agree: { approve: false }
    expect:
      status: failed
      steps: [plan#draft, plan#agree]
      sent: { plan#draft: Dark mode }
"#;

/// Replaces no file but the schemas, and adds sample actions only to a project that has none.
pub(super) fn init(
    opener: &super::Opener,
    root: &Path,
    workflows: &[String],
    json: bool,
) -> CommandResult {
    std::fs::create_dir_all(root).map_err(io_refusal(root.display()))?;
    let project = opener(root).open()?;
    let catalog = project.catalog();
    let mut files = vec![("md2-actions.json".to_owned(), SETTINGS.to_owned())];
    for Workflow { name, action, tests } in WORKFLOWS
        .into_iter()
        .filter(|workflow| workflows.iter().any(|wanted| wanted == workflow.name))
    {
        let folder = project.actions_folder();
        let to_root = "../".repeat(folder.split_terminator('/').count());
        for (ending, schema, text) in [("action", "yaml", action), ("test", "test", tests)] {
            let header = format!(
                "# yaml-language-server: $schema={to_root}.schemas/md2-actions-{schema}.json\n"
            );
            files.push((in_folder(&folder, &format!("{name}.{ending}.yaml")), header + text));
        }
    }
    let is_new = workflows.is_empty() && catalog.entries().all(|entry| entry.action.is_builtin());
    if is_new {
        files.extend(samples(&project));
    }
    files.retain(|(name, _)| !project.root().join(name).exists());
    let schemas = [
        ("action", schema::action_schema(catalog.host())),
        ("yaml", schema::yaml_schema(catalog.host())),
        ("markdown", schema::markdown_schema(catalog.host())),
        ("test", schema::test_schema()),
        ("settings", md2_actions_project::settings_schema()),
    ];
    files.extend(schemas.map(|(name, schema)| {
        (format!(".schemas/md2-actions-{name}.json"), format!("{schema:#}\n"))
    }));
    files.iter().try_for_each(|(name, text)| write(&project.root().join(name), Some(text)))?;
    let names: Vec<_> = files.iter().map(|file| &file.0).collect();
    if json {
        view::json(&json!({ "written": names }));
    } else {
        names.iter().for_each(|name| view::line(&format!("wrote {}", view::clean(name))));
        let is_here = dunce::canonicalize(".").is_ok_and(|here| here == project.root());
        let quoted_root = view::clean(&root.to_string_lossy()).replace('\'', r"'\''");
        let flag = if is_here { String::new() } else { format!(" -C '{quoted_root}'") };
        if workflows.is_empty() {
            view::line(&format!(
                "\nReady workflows, which `md2-actions{flag} init WORKFLOW` adds:"
            ));
            view::table(
                WORKFLOWS
                    .iter()
                    .map(|workflow| [workflow.name.to_owned(), workflow.description().into()]),
            );
            view::line("");
        }
        view::line(&format!(
            "Try this:\nmd2-actions{flag} {}",
            workflows
                .first()
                .map_or(if is_new { "run hello" } else { "list" }.into(), |name| format!(
                    "show {name}"
                ))
        ));
    }
    Ok(Exit::Success)
}

fn in_folder(folder: &str, name: &str) -> String {
    format!("{folder}/{name}").trim_start_matches('/').to_owned()
}

/// The path and the text of each sample, for this project's folders and states.
fn samples(project: &Project) -> Vec<(String, String)> {
    let (catalog, folder) = (project.catalog(), project.actions_folder());
    let to_root = "../".repeat(folder.split_terminator('/').count());
    let states = Vec::from_iter(catalog.host().states());
    let first_state = states.first().copied().unwrap_or_default();
    let flow = match states.get(1) {
        Some(state) => FLOW.replace("NEXT_STATE", &json!(state).to_string()),
        None => FLOW.replace("  - moveTo: NEXT_STATE\n", ""),
    };
    let actions = [
        ("hello.json", COMMAND),
        ("summarize.md", PROMPT),
        ("plan.action.yaml", &flow),
        ("starter.test.yaml", TESTS),
    ];

    let mut files = Vec::from(
        actions.map(|(name, text)| (in_folder(&folder, name), text.replacen("ROOT", &to_root, 1))),
    );
    if let Ok(cards) = project.folders().active_cards.strip_prefix(project.root())
        && project.cards().is_empty()
    {
        files.push((
            in_folder(&cards.to_string_lossy(), "F_1.md"),
            CARD.replace("FIRST_STATE", first_state),
        ));
    }
    files
}
