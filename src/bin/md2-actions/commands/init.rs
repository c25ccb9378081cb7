//! `init`.

use std::path::Path;

use md2_actions::{Project, schema};
use serde_json::json;

use super::bindings::write;
use super::{Outcome, io_refusal};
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
"#;

/// Replaces no file but the schemas, and adds sample actions only to a project that has none.
pub(super) fn init(root: &Path, json: bool) -> Outcome {
    std::fs::create_dir_all(root).map_err(io_refusal(root.display()))?;
    let project = Project::open(root)?;
    let (catalog, folder) = (project.catalog(), project.actions_folder());
    let to_root = "../".repeat(folder.split_terminator('/').count());
    let mut files = vec![("md2-actions.json".to_owned(), SETTINGS.to_owned())];
    if catalog.entries().all(|entry| entry.action.is_builtin()) {
        let sample = |(name, text): (&str, &str)| {
            (
                format!("{folder}/{name}").trim_start_matches('/').into(),
                text.replace("ROOT", &to_root),
            )
        };
        let samples =
            [("hello.json", COMMAND), ("summarize.md", PROMPT), ("starter.test.yaml", TESTS)];
        files.extend(samples.map(sample));
    }
    files.retain(|(name, _)| !project.root().join(name).exists());
    let schemas = [
        ("action", schema::action_schema(catalog.host())),
        ("yaml", schema::yaml_schema(catalog.host())),
        ("markdown", schema::markdown_schema(catalog.host())),
        ("test", schema::test_schema()),
        ("settings", md2_actions::settings_schema()),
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
        view::line("Next: md2-actions list");
    }
    Ok(Exit::Success)
}
