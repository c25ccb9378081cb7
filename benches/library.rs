//! The costs inside the library, each beside the work that it is compared with.
#![allow(missing_docs)]

use std::hint::black_box;
use std::process::Command;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use md2_actions::{Catalog, Context, Host, Limits, Output, Runner, executor_fn};
use serde_json::{Value, json};

const ACTIONS: usize = 10_000;
const STEPS: usize = 1000;

fn definition(id: &str, mut fields: Value) -> String {
    (fields["id"], fields["label"], fields["description"]) =
        (id.into(), id.into(), "Made for a benchmark.".into());
    format!("{fields:#}")
}

/// Prompts and commands in chains of four, with a filter on every other one and a rule on every third.
fn mixed(number: usize) -> String {
    let mut fields = match number % 2 {
        0 => {
            json!({ "type": "agent", "prompt": "Review {{card-file}}, and list what is unclear. ".repeat(12) })
        }
        _ => {
            json!({ "type": "command", "command": "test -f {{card-file}}", "appliesTo": { "kind": "card" } })
        }
    };
    if number % 4 < 3 {
        fields["onAfter"] = json!([format!("a{}", number + 1)]);
    }
    if number.is_multiple_of(3) {
        fields["on"] = json!([{ "condition": format!(r"\d+ of {number} failed"), "actionId": "md2.custom-prompt" }]);
    }
    definition(&format!("a{number}"), fields)
}

fn catalog(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..ACTIONS {
        std::fs::write(folder.path().join(format!("a{number}.json")), mixed(number)).unwrap();
    }
    let load = || Catalog::load(Host::new(), folder.path(), "");
    let (catalog, card) = (load(), Context::card("active/F_1.md"));
    assert_eq!(catalog.diagnostics(), []);

    let mut group = criterion.benchmark_group("10,000 actions");
    group.bench_function("load", |bencher| bencher.iter_with_large_drop(load));
    group.bench_function("menu", |bencher| {
        bencher.iter(|| catalog.menu(black_box(&card)).collect::<Vec<_>>())
    });
    let edits = [("recheck a command", "test -f", "test -s"), ("recheck a link", "a5002", "a5003")];
    for (name, from, to) in edits {
        let changed = mixed(5001).replace(from, to);
        assert_eq!(catalog.with_file("a5001.json", Some(&changed)).diagnostics(), []);
        group.bench_function(name, |bencher| {
            bencher.iter(|| catalog.with_file("a5001.json", Some(&changed)))
        });
    }
}

fn steps(criterion: &mut Criterion) {
    let command = |id: &str, after: &[String]| {
        (
            format!("{id}.json"),
            definition(id, json!({ "type": "command", "command": ":", "onAfter": after })),
        )
    };
    let ids: Vec<_> = (1..STEPS).map(|number| format!("s{number}")).collect();
    let catalog = Catalog::from_texts(
        Host::new(),
        ids.iter().map(|id| command(id, &[])).chain([command("root", &ids)]),
    );
    let runner =
        Runner::builder().executor(executor_fn(|_, _| async { Ok(Output::Streamed) })).build();

    let mut group = criterion.benchmark_group("steps");
    group.bench_function("start sh", |bencher| {
        let mut shell = Command::new("/bin/sh");
        // Cargo's library path would slow down its start.
        shell.args(["-c", ":"]).env_remove("LD_LIBRARY_PATH");
        bencher.iter(|| shell.status().unwrap())
    });
    group.throughput(Throughput::Elements(STEPS as u64));
    group.bench_function("plan and run 1,000 empty ones", |bencher| {
        bencher.iter(|| {
            assert_eq!(
                futures::executor::block_on(runner.run(&catalog, "root")).unwrap().steps.len(),
                STEPS
            )
        });
    });
}

fn items(criterion: &mut Criterion) {
    let runner =
        Runner::builder().executor(executor_fn(|_, _| async { Ok(Output::Streamed) })).build();
    let mut group = criterion.benchmark_group("a flow");
    for count in [1000, 10_000] {
        let step = json!({ "each": Vec::from_iter(0..count), "jobs": 8, "command": ": {{item}}" });
        let mut limits = Limits::default();
        limits.steps = count;
        let file = ("flow.action.yaml", json!({ "steps": [step] }).to_string());
        let catalog = Catalog::from_texts(Host::new().with_limits(limits), [file]);
        group.bench_function(format!("{count} items"), |bencher| {
            bencher.iter(|| {
                let report = futures::executor::block_on(runner.run(&catalog, "flow")).unwrap();
                assert_eq!(report.steps.len() as u64, count);
            });
        });
    }
}

/// A loop with its journal on disk. Each round reads the one before.
fn rounds(criterion: &mut Criterion) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut group = criterion.benchmark_group("a loop");
    for count in [100, 1000] {
        let (folder, until) =
            (tempfile::tempdir().unwrap(), format!("{{{{ steps.n.output == {count} }}}}"));
        let step = json!({ "id": "n", "value": "{{ (last.n.output | default(0)) + 1 }}", "repeat": { "until": until, "max": count } });
        std::fs::create_dir(folder.path().join("actions")).unwrap();
        std::fs::write(
            folder.path().join("actions/loop.action.yaml"),
            json!({ "steps": [step] }).to_string(),
        )
        .unwrap();
        let project = md2_actions::Project::open(folder.path()).unwrap();
        let run = || runtime.block_on(project.run("loop")).unwrap();
        let journal = folder.path().join(format!(".md2-actions/runs/{}.jsonl", run().run_id));
        println!("{count} rounds: a journal of {} bytes", journal.metadata().unwrap().len());
        group.bench_function(format!("{count} rounds"), |bencher| {
            bencher.iter(|| assert_eq!(run().output, count))
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_secs(1)).measurement_time(Duration::from_secs(3));
    targets = catalog, steps, items, rounds
}
criterion_main!(benches);
