//! Plugins on a bare runner and in a kit: tools, placeholders, layers and observers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use md2_actions_core::{Catalog, Code, Context, ContextKind, Host};
use md2_actions_runner::flow::Answer;
use md2_actions_runner::testing::{Conformance, FakeClock, Kit, Reply, Rule};
use md2_actions_runner::{
    Call, Clock, Event, Executor, Layer, Output, Plugin, Progress, Registry, Request, Runner,
    Status, Step, StepError, Tool, ToolCall, ToolError, Tools, async_trait, executor_fn,
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

struct Named<F>(&'static str, F);

impl<F: Fn(&mut Registry)> Plugin for Named<F> {
    fn name(&self) -> &str {
        self.0
    }

    fn register(&self, registry: &mut Registry) {
        self.1(registry);
    }
}

fn plugin(name: &'static str, register: impl Fn(&mut Registry)) -> impl Plugin {
    Named(name, register)
}

#[derive(Deserialize, JsonSchema)]
struct Query {
    text: String,
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Rows {
    rows: usize,
}

async fn query(call: ToolCall, input: Query) -> Result<Rows, ToolError> {
    call.report(Progress::Stderr("querying".into())).await;
    Ok(Rows { rows: input.text.split(' ').take(input.limit.unwrap_or(usize::MAX)).count() })
}

fn db() -> impl Plugin {
    plugin("db", |registry| {
        registry.tool(Tool::new("query", query).step("sql"));
    })
}

fn flow(text: &str) -> [(&'static str, &str); 1] {
    [("f.action.yaml", text)]
}

#[test]
fn a_step_of_its_kind_calls_the_tool_with_a_typed_output() {
    let steps =
        "steps: [{ id: a, sql: one two }, { sql: { text: '{{steps.a.output.rows}} b c' } }]";
    let run = Kit::from_plugin(db(), flow(steps)).run("f");
    run.assert_output(json!({ "rows": 3 }))
        .assert_sent("f#a", "one two")
        .assert_sent("db/query", "2 b c");
    assert_eq!(run.report().steps[0].stderr.as_deref(), Some("querying"));
}

#[test]
fn mistakes_in_a_call_are_found_at_load() {
    let host = Registry::new().plugin(db()).declare_in(Host::new().knows_all_tools(true));
    for (step, code, field) in [
        ("{ toolId: db/qeury }", Code::UnknownTool, "steps[0].toolId"),
        ("{ sql: { txet: a } }", Code::UnknownField, "steps[0].sql.txet"),
        ("{ toolId: db/query, input: { limit: 1 } }", Code::MissingField, "steps[0].input"),
        ("{ sql: { text: a, most: 1 } }", Code::UnknownField, "steps[0].sql.most"),
        (
            "{ id: a, sql: a }, { sql: { text: a, limit: '{{steps.a.output}}' } }",
            Code::InvalidValue,
            "steps[1]",
        ),
        ("{ sql: [a] }", Code::InvalidValue, "steps[0].sql"),
        ("{ sql: a, command: b }", Code::Conflict, "steps[0].sql"),
        ("{ sql: a, input: { text: b } }", Code::Conflict, "steps[0].input"),
        ("{ sqll: a }", Code::UnknownField, "steps[0].sqll"),
        (
            "{ id: a, sql: a }, { ask: '{{steps.a.output.rwos}}' }",
            Code::UnknownPlaceholder,
            "steps[1].ask",
        ),
    ] {
        let catalog = Catalog::from_texts(host.clone(), flow(&format!("steps: [{step}]")));
        let found: Vec<_> =
            catalog.diagnostics().iter().map(|it| (it.code, it.field.as_deref())).collect();
        assert_eq!(found, [(code, Some(field))], "{step}");
    }
}

#[test]
fn a_name_that_is_taken_twice_names_both_plugins_and_refuses_runs() {
    let other = plugin("store", |registry| {
        registry.tool(Tool::new("find", query).step("sql"));
    });
    let runner = Runner::builder().plugin(db()).plugin(other).build();
    let catalog = Catalog::from_texts(
        runner.declare_in(Host::new()),
        flow("toolId: db/query\ninput: { text: a }"),
    );
    let refusal = futures::executor::block_on(runner.run(&catalog, "f")).unwrap_err().to_string();
    assert!(refusal.contains("`db` and `store`") && refusal.contains("`sql`"), "{refusal}");
}

#[test]
fn a_second_queue_key_and_a_step_that_is_no_word_are_refused() {
    let queue = |name| {
        plugin(name, move |it| _ = it.context_kind(ContextKind::new("sheet").queue_by(name)))
    };
    let refusal = Registry::new().plugin(queue("a")).plugin(queue("b")).check().unwrap_err();
    assert!(refusal.to_string().contains("`a` and `b`"), "{refusal}");
    let spaced = plugin("db", |it| _ = it.tool(Tool::new("query", query).step("a b")));
    assert!(Registry::new().plugin(spaced).check().unwrap_err().to_string().contains("step `a b`"));
}

/// Its step `which` gives the field `base`.
fn with_field() -> impl Plugin {
    async fn which(call: ToolCall, _: Value) -> Result<Value, ToolError> {
        Ok(call.fields.get("base").cloned().unwrap_or_default())
    }
    plugin("db", |registry| {
        registry
            .field("base", json!({ "type": "string" }))
            .tool(Tool::new("which", which).step("which"));
        registry.actions([
            ("plain.action.yaml", "steps: [which: {}]"),
            ("own.action.yaml", "{ base: own, steps: [which: {}] }"),
            ("fixed.action.yaml", "steps: [{ which: {}, base: fixed }]"),
        ]);
    })
}

#[test]
fn a_field_reaches_inner_steps_and_used_actions() {
    for (step, base) in [
        ("{ which: {} }", "flow"),
        ("{ steps: [which: {}], base: group }", "group"),
        ("db/plain", "flow"),
        ("db/own", "own"),
        ("{ use: db/plain, base: given }", "given"),
        ("{ use: db/own, base: given }", "given"),
        ("{ use: db/fixed, base: given }", "fixed"),
    ] {
        let text = format!("{{ base: flow, steps: [{step}] }}");
        Kit::from_plugin(with_field(), flow(&text)).run("f").assert_output(base);
    }
}

#[test]
fn a_finished_step_has_changed_if_its_field_has() {
    let text = |fields| format!("{{ {fields}, steps: [{{ id: a, which: {{}} }}, fail: No.] }}");
    for (fields, has_changed) in [("base: b, x-note: a", true), ("base: a, x-note: b", false)] {
        let kit = Kit::from_plugin(with_field(), flow(&text("base: a, x-note: a")));
        let id = kit.run("f").report().run_id.clone();
        let edited = Catalog::from_texts(
            Registry::new().plugin(with_field()).declare_in(Host::new()),
            flow(&text(fields)),
        );
        assert_eq!(kit.block_on(kit.runner().resume_obstacle(&edited, &id)).is_some(), has_changed);
    }
}

#[test]
fn plugins_add_to_one_kind_of_context() {
    let adding = |name| {
        plugin(name, move |registry| {
            _ = registry.context_kind(ContextKind::new("selection").placeholder(name))
        })
    };
    let mut registry = Registry::new();
    registry.plugin(adding("first")).plugin(adding("second")).check().unwrap();
    assert_eq!(
        Vec::from_iter(registry.declare_in(Host::new()).placeholders()),
        ["first", "second"]
    );
}

#[test]
fn a_placeholder_is_computed_wherever_a_step_reads_it_and_only_then() {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = plugin("counter", |registry| {
        let count = count.clone();
        registry.placeholder("next", "", move |_| {
            std::future::ready(Ok(format!("{}\r\n", count.fetch_add(1, Relaxed) + 1)))
        });
    });
    let steps = "
steps:
  - { id: a, command: 'echo {{next}} {{next}}' }
  - { id: b, ask: 'Is it {{next}}?' }
  - { id: c, if: { value: '{{next}}', equals: '0' }, command: 'echo {{next}}' }
returns: '{{next}}'";
    let kit = Kit::from_plugin(counter, flow(steps));
    kit.block_on(kit.runner().dry_run(kit.catalog(), "f")).unwrap();
    assert_eq!(count.load(Relaxed), 0);

    kit.always("f#a", Reply::ok("")).answer("f#b", [Answer::new(true)]);
    kit.run("f").assert_sent("f#a", "echo 1 1").assert_sent("f#b", "Is it 2?").assert_output("4");
}

#[test]
fn a_placeholder_that_fails_or_hangs_fails_its_step() {
    let faulty = plugin("faulty", |registry| {
        registry.placeholder("down", "", async |_| Err(ToolError::new("no server")));
        registry.placeholder("slow", "", |_| std::future::pending());
    });
    let kit = Kit::from_plugin(
        faulty,
        [
            ("a.action.yaml", "command: echo {{down}}"),
            ("b.action.yaml", "timeout: 1s\ncommand: echo {{slow}}"),
        ],
    );
    assert!(
        kit.run("a")
            .report()
            .error
            .as_ref()
            .unwrap()
            .contains("`{{down}}` cannot be computed: no server")
    );
    assert!(kit.run("b").report().error.as_ref().unwrap().contains("1s"));
    kit.always("a", Reply::ok(""));
    kit.run(Request::new("a").context(Context::project().with("down", "given")))
        .assert_sent("a", "given");
}

#[derive(Default)]
struct Cache(Mutex<HashMap<String, Output>>);

#[async_trait]
impl Layer for Cache {
    async fn execute(
        &self,
        call: Call,
        step: Step,
        next: &dyn Executor,
    ) -> Result<Output, StepError> {
        let key = call.text();
        if let Some(output) = self.0.lock().get(&key) {
            return Ok(output.clone());
        }
        let output = next.execute(call, step).await?;
        self.0.lock().insert(key, output.clone());
        Ok(output)
    }
}

#[test]
fn the_obvious_cache_gives_the_same_run_again() {
    let cached = plugin("cached", |registry| _ = registry.plugin(db()).layer(Cache::default()));
    let steps = "
steps: [{ id: a, command: build }, { id: b, prompt: Think }, { id: c, sql: one }]
returns: ['{{steps.a.stdout}}', '{{steps.a.stderr}}', '{{steps.b.output}}', '{{steps.c.output.rows}}']";
    let kit = Kit::from_plugin(cached, flow(steps));
    kit.script("f#a", [Reply::ok("built").stderr("careful")]).script("f#b", [Reply::ok("thought")]);
    let wanted = json!(["built", "careful", "thought", 1]);
    kit.run("f").assert_output(wanted.clone());
    let again = kit.run("f");
    again.assert_output(wanted).assert_not_run("db/query");
    assert!(
        again
            .events()
            .iter()
            .any(|event| matches!(event, Event::Output { text, .. } if text == "built"))
    );
}

struct Waits(&'static str, FakeClock, Arc<Mutex<Vec<&'static str>>>);

#[async_trait]
impl Layer for Waits {
    async fn execute(
        &self,
        call: Call,
        step: Step,
        next: &dyn Executor,
    ) -> Result<Output, StepError> {
        let pause = step.pause_timeouts();
        self.1.sleep(Duration::from_secs(60)).await;
        drop(pause);
        self.2.lock().push(self.0);
        next.execute(call, step).await
    }
}

#[test]
fn layers_stack_in_order_forward_check_and_wait_outside_the_timeout() {
    let (kit, order) =
        (Kit::from_texts(flow("prompt: Hi\ntoolScope: none\ntimeout: 1s")), Arc::default());
    let layers = ["outer", "inner"]
        .map(|name| Arc::new(Waits(name, kit.clock().clone(), Arc::clone(&order))));
    let waiting = plugin("waiting", |registry| {
        _ = registry.layer(layers[0].clone()).layer(layers[1].clone())
    });
    let kit = kit.with_runner(|runner| runner.plugin(waiting));
    kit.always("f", Reply::ok("Hello")).run("f").assert_output("Hello");
    assert_eq!(*order.lock(), ["outer", "inner"]);
}

#[test]
fn an_observer_hears_the_end() {
    let ends = Arc::new(Mutex::new(Vec::new()));
    let watching = plugin("watching", |registry| {
        let ends = ends.clone();
        registry.observer(move |_| {
            let ends = ends.clone();
            Box::new(move |event| {
                if let Event::RunEnded { report, .. } = event {
                    ends.lock().push(report.status);
                }
            })
        });
    });
    Kit::from_plugin(watching, flow("command: go")).always("f", Reply::ok("")).run("f");
    assert_eq!(*ends.lock(), [Status::Completed]);
}

fn kit_with_a_real_tool() -> Kit {
    let files = [
        ("step.action.yaml", "toolId: drop"),
        ("agent.action.yaml", "prompt: Go\ncustomTools: [drop]"),
    ];
    let tools = Tools::new().function("drop", "", async |_: Value| Ok("real"));
    Kit::new(Catalog::from_texts(tools.declare_in(Host::new()), files))
        .with_runner(|runner| runner.tools(tools))
}

fn fails(test: impl FnOnce()) -> bool {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(test)).is_err()
}

#[test]
fn the_kit_sees_real_tools_and_a_reply_takes_their_place() {
    let kit = kit_with_a_real_tool();
    kit.always("agent", Reply::ok("").calling("drop", json!({ "table": "users" })));
    assert!(fails(|| _ = kit.run("step").assert_output("real").assert_not_run("drop")));
    assert!(fails(|| _ = kit.run("agent").assert_not_run("drop")));
    kit.run("agent").assert_sent("drop", "users");
    kit.tool("drop", Reply::fail("no")).run("step").assert_status(Status::Failed);
}

#[test]
fn a_name_that_matches_nothing_or_an_unseen_failure_fails_the_test() {
    let kit = kit_with_a_real_tool();
    assert!(fails(|| _ = kit.run("step").tool_calls("dorp")));
    assert!(fails(|| _ = kit.run(Request::new("step").context(Context::new("tabel")))));
    assert!(fails(
        || _ = kit.always("agent", Reply::ok("").calling("dorp", json!({}))).run("agent")
    ));
    assert!(fails(
        || _ = kit.always("agent", Reply::fail("down")).run("agent").assert_sent("agent", "Go")
    ));
}

#[test]
fn the_conformance_suite_finds_a_cache_that_loses_output_and_an_agent_that_takes_no_repair() {
    let seen = Arc::new(AtomicUsize::new(0));
    let forgetful = executor_fn(move |_, step| {
        let is_first = seen.fetch_add(1, Relaxed) == 0;
        async move {
            if is_first {
                step.report(Progress::Stdout("pong".into())).await;
            }
            Ok(Output::Streamed)
        }
    });
    let clock = FakeClock::new();
    let broken =
        |suite: Conformance| clock.block_on(suite.clock(clock.clone()).run()).unwrap_err().broken();
    assert!(broken(Conformance::commands(forgetful, "unused")).contains(&Rule::Repeat));

    let deaf = executor_fn(async |call, _| {
        Ok(if call.text().contains("form") { "unseen" } else { "pong" }.into())
    });
    let broken =
        broken(Conformance::prompts(deaf, "unused").usage(md2_actions_runner::Usage::new(5, 1)));
    assert!(
        [Rule::TypedOutput, Rule::Repair, Rule::Usage].iter().all(|rule| broken.contains(rule)),
        "{broken:?}"
    );
}
