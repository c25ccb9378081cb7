//! Plugins in a project: manifests, the settings beside them, and what editors are told.

use md2_actions::schema::bindings::Bindings;
use md2_actions::schema::{Checker, yaml_schema};
use md2_actions::{Catalog, Code, Host, Plugin, Project, Registry, executor_fn};
use md2_actions_core::analysis::Analysis;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, as_saved, column};

const MANIFEST: &str = "plugins/database/md2-actions-plugin.json";

fn manifest(name: &str) -> String {
    let input = json!({ "type": "object", "properties": { "text": { "type": "string", "description": "The query." } },
                        "required": ["text"], "additionalProperties": false });
    let query = json!({ "command": ["sh", "${PLUGIN_FOLDER}/query.sh"], "step": "sql", "description": "Asks.", "inputSchema": input });
    let version = json!({ "command": ["sh", "-c", "touch asked; echo '1.10'"], "description": "Its version." });
    let all = json!({ "name": name, "tools": { "query": query }, "placeholders": { "db-version": version },
                      "fields": { "connection": { "type": "string" } } });
    format!("{all:#}")
}

fn with_plugin() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(MANIFEST, manifest("db"));
    sandbox.write(
        "plugins/database/query.sh",
        r#"printf '%s|' "$(cat)" "$MD2_ACTIONS_FIELDS" "$DB" "${PWD##*/}""#,
    );
    sandbox
}

#[test]
fn a_manifest_gives_a_step_its_input_fields_variables_and_folder_however_it_was_saved() {
    let sandbox = with_plugin();
    sandbox.yaml(
        "f",
        "connection: main\nenv: { DB: staging }\nsteps: [{ cwd: actions, sql: 'v{{db-version}}' }]",
    );
    assert_eq!(sandbox.json(&["check"], 0)["diagnostics"], json!([]));
    sandbox.run(&["run", "f", "--dry-run"], 0);
    assert!(!sandbox.root.join("asked").exists());
    for saved in as_saved(&manifest("db")) {
        sandbox.write(MANIFEST, saved);
        assert_eq!(
            sandbox.json(&["run", "f"], 0)["output"],
            r#"{"text":"v1.10"}|{"connection":"main"}|staging|actions|"#
        );
    }
}

#[test]
fn its_actions_and_tests_name_each_other_without_the_prefix_and_start_nothing() {
    let sandbox = with_plugin();
    sandbox.write(
        "plugins/database/actions/one.action.yaml",
        "toolId: query\ninput: { text: '{{db-version}}' }",
    );
    sandbox.write(
        "plugins/database/actions/two.action.yaml",
        "steps: [one, { id: say, command: 'echo {{steps.one.output}}' }]",
    );
    let test = "{ name: t, run: { action: two }, replies: { query: { ok: a }, two#say: { ok: b } }, expect: { steps: [one, two#say], sent: { two#say: echo a } } }";
    sandbox.write("plugins/database/actions/two.test.yaml", format!("tests: [{test}]"));
    assert_eq!(column(&sandbox.json(&["test"], 0)["tests"], "status"), json!(["passed"]));
    assert!(!sandbox.root.join("asked").exists());
    assert_eq!(
        column(&sandbox.json(&["run", "db/two"], 0)["steps"], "action"),
        json!(["db/one", "db/two#say"])
    );
}

#[test]
fn a_faulty_manifest_or_a_taken_name_keeps_the_project_from_opening() {
    let sandbox = with_plugin();
    sandbox.write("plugins/other/md2-actions-plugin.json", manifest("store"));
    let refusal = Project::open(&sandbox.root).unwrap_err().to_string();
    assert!(
        refusal.contains("`db` and `store` both have the placeholder `db-version`"),
        "{refusal}"
    );

    sandbox
        .write("plugins/other/md2-actions-plugin.json", "{ \"name\": \"other\",\n \"tool\": {} }");
    let problem = Project::open(&sandbox.root).unwrap_err().diagnostics.remove(0);
    assert_eq!(
        (problem.file.as_deref(), problem.line),
        (Some("plugins/other/md2-actions-plugin.json"), Some(2))
    );
}

#[test]
fn completion_hover_and_the_schema_know_a_tool() {
    let sandbox = with_plugin();
    let text =
        "steps:\n  - sql: '{{db-version}}'\n  - toolId: db/query\n    input:\n      te\n  - sq\n";
    sandbox.yaml("f", text);
    let (catalog, file) = (sandbox.open().catalog(), "actions/f.action.yaml");
    let checker = Checker::new(&yaml_schema(catalog.host())).unwrap();
    let fits = |step: Value| checker.check(&json!({ "steps": [step] })).is_empty();
    assert!(
        fits(json!({ "sql": "a" })) && fits(json!({ "sql": { "text": "a" }, "timeout": "1s" }))
    );
    assert!(
        !fits(json!({ "sql": { "txet": "a" } }))
            && !fits(json!({ "toolId": "db/query", "input": { "txet": "a" } }))
    );

    let analysis = Analysis::new(catalog);
    let offers = |typed: &str, label: &str| {
        let items =
            analysis.complete(file, text.rfind(typed).unwrap() + typed.len()).unwrap().items;
        items.iter().any(|item| item.label == label)
    };
    assert!(offers("- sq", "sql") && offers("  te", "text") && offers("{{db", "db-version"));
    let hover = |word: &str| analysis.hover(file, text.find(word).unwrap() + 1).unwrap().1;
    assert_eq!(
        [hover("sql"), hover("db-version"), hover("db/query")],
        ["Asks.", "Its version.", "Asks.\nInput: { text: string }"]
    );
}

struct Echo;

impl Plugin for Echo {
    fn name(&self) -> &str {
        "echo"
    }

    fn register(&self, registry: &mut Registry) {
        registry.protocol("echo", |entry| {
            let greeting = entry.settings["options"]["greeting"].clone();
            executor_fn(move |_, _| std::future::ready(Ok(greeting.clone().into())))
        });
    }
}

#[tokio::test]
async fn the_settings_can_name_a_plugins_protocol() {
    let sandbox = Sandbox::new();
    let agent = json!({ "name": "mine", "protocol": "echo", "options": { "greeting": "Hello" } });
    sandbox.write(
        "md2-actions.json",
        json!({ "defaultAgent": "mine", "agents": [agent] }).to_string(),
    );
    sandbox.yaml("f", "prompt: Hi");
    assert_eq!(
        Project::open(&sandbox.root).unwrap_err().diagnostics[0].field.as_deref(),
        Some("agents[0].protocol")
    );
    assert_eq!(
        Project::builder(&sandbox.root).plugin(Echo).open().unwrap().run("f").await.unwrap().output,
        "Hello"
    );
}

#[test]
fn values_add_up_collide_with_files_and_are_embedded() {
    let (sandbox, value) =
        (Sandbox::new(), |id: &'static str| move || vec![json!({ "id": id, "command": "true" })]);
    let open = || {
        Project::builder(&sandbox.root)
            .definitions(value("a/b"))
            .definitions(value("c"))
            .open()
            .unwrap()
    };
    let catalog = open().catalog();
    let embedded = Catalog::from_texts(Host::new(), catalog.texts());
    assert!(["a/b", "c"].iter().all(|id| catalog.get(id).is_some() && embedded.get(id).is_some()));
    assert!(Bindings::embedding(&catalog).single_file().contains(r#"\"command\":\"true\""#));

    sandbox.yaml("other", "id: a/b\ncommand: 'false'");
    assert_eq!(open().catalog().diagnostics()[0].code, Code::DuplicateId);
}

#[test]
fn a_program_of_another_name_names_itself_in_its_advice() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "command: 'false'");
    let ran = sandbox.shell("cp \"$0\" ../mine; ../mine --version; ../mine run f", 1);
    assert!(
        ran.stdout.starts_with("mine ") && ran.stderr.contains(": mine resume"),
        "{}",
        ran.stderr
    );
}

#[test]
fn the_schema_of_a_flows_output_is_that_of_its_last_step() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "steps: [{ command: echo 1, output: { type: number } }]");
    assert_eq!(sandbox.json(&["schema", "output", "f"], 0)["type"], "number");
}

#[test]
fn a_broken_manifest_keeps_nobody_from_a_run_that_is_under_way() {
    let sandbox = Sandbox::new();
    sandbox.yaml("asks", "steps: [ask: Go on?]");
    sandbox.yaml("long", "command: sleep 600");
    let waiting = sandbox.json(&["run", "asks"], 4);
    sandbox.run(&["run", "long", "--detach"], 0);
    sandbox.write(MANIFEST, r#"{"name": "k",}"#);
    assert_eq!(sandbox.json(&["cancel", "last"], 130)["status"], "cancelled");
    assert_eq!(sandbox.json(&["history"], 0)["runs"][1]["status"], "waiting");
    let refused = sandbox.run(&["answer", waiting["runId"].as_str().unwrap(), "--yes"], 2);
    assert!(refused.stderr.contains(MANIFEST), "{}", refused.stderr);
}

#[test]
fn a_placeholder_may_not_take_a_name_that_flows_have() {
    let sandbox = Sandbox::new();
    for name in ["round", "last", "env", "card-id"] {
        let placeholders = json!({ name: { "command": ["true"] } });
        sandbox.write(MANIFEST, json!({ "name": "k", "placeholders": placeholders }).to_string());
        let refusal = sandbox.run(&["list"], 2).stderr;
        assert!(refusal.contains(&format!("plugin `k`: the placeholder `{name}`")), "{refusal}");
    }
}

#[test]
fn what_a_tool_prints_keeps_its_digits_and_its_stderr_is_shown() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "steps: [toolId: k/say]");
    for (printed, ty, output) in [
        ("1234e56", None, json!("1234e56")),
        ("1.10", None, json!("1.10")),
        ("1.10", Some("number"), json!(1.1)),
        ("12", None, json!(12)),
        ("12", Some("string"), json!("12")),
    ] {
        let command = ["sh", "-c", "echo working >&2; echo $0", printed];
        let schema = ty.map_or(json!({}), |ty| json!({ "type": ty }));
        let tools = json!({ "say": { "command": command, "outputSchema": schema } });
        sandbox.write(MANIFEST, json!({ "name": "k", "tools": tools }).to_string());
        let report = sandbox.json(&["run", "f"], 0);
        assert_eq!(
            (&report["output"], &report["steps"][0]["stderr"]),
            (&output, &json!("working\n"))
        );
    }
    assert!(sandbox.run(&["show", "f"], 0).stdout.contains("calls k/say"));
}
