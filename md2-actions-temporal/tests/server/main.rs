//! The program against Temporal's development server. Run these with `scripts/real-temporal`.

mod cluster;

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, thread};

use serde_json::{Value, json};

use cluster::{Cluster, Process, json_of, until, write};

const ASKING: &str = "
steps:
  - id: before
    command: echo kept >file; basename \"$PWD\"
  - { id: q, ask: Go on? }
  - command: printf '%s %s %s' {{steps.before.output}} {{steps.q.output.text}} \"$(cat file 2>/dev/null)\"";

impl Cluster {
    /// A file that all checkouts know as `$SHARED/name`.
    fn shared(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    fn shell(&self, script: &str) {
        assert!(self.command("sh").args(["-ec", script]).status().unwrap().success(), "{script}");
    }

    fn detach(&self, root: &Path, args: &[&str]) -> String {
        id_of(&self.json(root, &[&["run", "--detach"], args].concat(), 0))
    }

    fn await_status(&self, root: &Path, run_id: &str, status: &str) {
        until(|| self.json(root, &["status", run_id], 0)["status"] == status);
    }

    fn demo(&self, name: &str) -> PathBuf {
        let demo = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/demo");
        self.shell(&format!(
            "cp -R '{demo}' {name}; cd {name}; rm -rf .md2-actions out; git init -q
             git config user.name Test; git config user.email test@example.com; git add .; git commit -qm Start"
        ));
        self.folder.path().join(name)
    }
}

fn id_of(report: &Value) -> String {
    report["runId"].as_str().unwrap().into()
}

fn code_of(refusal: &Value) -> &Value {
    &refusal["diagnostics"][0]["code"]
}

/// Branches end in any order, so the steps are sorted.
fn without_ids_and_times(mut value: Value) -> Value {
    match &mut value {
        Value::Array(items) => {
            items.iter_mut().for_each(|item| *item = without_ids_and_times(item.take()))
        }
        Value::Object(object) => {
            object.retain(|key, _| {
                !matches!(&**key, "id" | "runId" | "failedStep" | "startedAt" | "durationMs")
            });
            object.values_mut().for_each(|field| *field = without_ids_and_times(field.take()));
            if let Some(Value::Array(steps)) = object.get_mut("steps") {
                steps.sort_by_key(Value::to_string);
            }
        }
        _ => {}
    }
    value
}

#[test]
#[ignore = "run by scripts/real-temporal"]
fn the_demo_gives_the_reports_of_local_runs() {
    let cluster = Cluster::start();
    let play = |program: &str, root: &Path| {
        let call = |args: &[&str], exit| {
            let mut command = cluster.command(program);
            command.arg("-C").arg(root).args(args);
            json_of(command, exit)
        };
        let card = ["--card", "active/F_1.md"];
        let mut reports = vec![
            call(&[&["run", "publish"], &card[..]].concat(), 0),
            call(&["run", "headline", "--arg", "topic=Café"], 0),
            call(&["run", "headline"], 2),
            call(&["run", "count", "--file", "site/news.txt"], 0),
            call(&[&["run", "ship"], &card[..]].concat(), 4),
        ];
        reports.push(call(&["answer", &id_of(&reports[4]), "--yes"], 0));
        reports.push(call(&["run", "ship", "--card", "active/B_2.md"], 4));
        reports.push(call(&["answer", &id_of(&reports[6]), "--no", "--text", "not yet"], 1));
        let text = json!(reports).to_string().replace(root.to_str().unwrap(), "ROOT");
        without_ids_and_times(serde_json::from_str(&text).unwrap())
    };
    let (here, there) = (cluster.demo("here"), cluster.demo("there"));
    let _worker = cluster.worker(&there, 1);
    assert_eq!(
        play(env!("CARGO_BIN_EXE_md2-actions-temporal"), &there),
        play("md2-actions", &here)
    );
    // Nothing is left open, so the namespace's retention period tidies all away.
    until(|| {
        cluster.temporal(&["workflow", "count", "-q", "ExecutionStatus='Running'"]).unwrap().trim()
            == "Total: 0"
    });
}

#[test]
#[ignore = "run by scripts/real-temporal"]
fn a_killed_worker_repeats_only_the_step_that_was_under_way() {
    let flow = "
steps:
  - { id: one, command: 'echo {{data}} one >>$SHARED/log; printf %s {{data}}' }
  - command: |
      echo {{data}} two >>$SHARED/log
      if [ -e doomed ]; then echo {{data}} >$SHARED/stalled; sleep 100; fi
      printf %s! {{steps.one.output}}";
    let cluster = Cluster::start();
    let roots = ["a", "b", "c"].map(|name| cluster.checkout(name, &[("flow", flow)]));
    write(&roots[0].join("doomed"), "");
    write(&roots[1].join("list.json"), &json!(Vec::from_iter(0..200)).to_string());
    let [doomed, _b, _c] = roots.each_ref().map(|root| cluster.worker(root, 1));
    let batch = thread::scope(|scope| {
        scope.spawn(|| {
            until(|| !cluster.shared("stalled").is_empty());
            drop(doomed);
        });
        cluster.json(&roots[1], &["run", "flow", "--for-each", "list.json"], 0)
    });
    let outputs: Vec<_> =
        batch["runs"].as_array().unwrap().iter().map(|run| run["output"].clone()).collect();
    assert_eq!(outputs, Vec::from_iter((0..200).map(|record| format!("{record}!"))));

    let (log, mut counts) = (cluster.shared("log"), HashMap::new());
    log.lines().for_each(|line| *counts.entry(line).or_insert(0) += 1);
    assert_eq!(counts.len(), 400);
    counts.retain(|_, count| *count > 1);
    assert_eq!(counts, [(&*format!("{} two", cluster.shared("stalled").trim()), 2)].into());
}

#[test]
#[ignore = "run by scripts/real-temporal"]
fn a_question_outlives_the_server_and_the_workers_and_comes_home() {
    let mut cluster = Cluster::start();
    let roots = ["a", "b"].map(|name| cluster.checkout(name, &[("asking", ASKING)]));
    let first = cluster.worker(&roots[0], 1);
    let runs = [(); 4].map(|()| id_of(&cluster.json(&roots[1], &["run", "asking"], 4)));
    drop(first);
    cluster.restart();
    assert_eq!(cluster.json(&roots[1], &["status", &runs[0]], 0)["questions"][0]["text"], "Go on?");

    let [home, _other] = roots.each_ref().map(|root| cluster.worker(root, 1));
    let answer = |run_id: &str, more: &[&str], exit| {
        cluster.json(
            &roots[1],
            &[&["answer", run_id, "--yes", "--text", "fine"], more].concat(),
            exit,
        )
    };
    assert_eq!(code_of(&answer(&runs[0], &["--question", "other"], 2)), "not-found");
    for run_id in &runs[..3] {
        assert_eq!(answer(run_id, &[], 0)["output"], "a fine kept");
    }
    assert_eq!(code_of(&answer(&runs[0], &[], 2)), "cannot-resume");
    drop(home);
    assert_eq!(answer(&runs[3], &[], 0)["output"], "a fine ");
    if let Some(file) = std::env::var_os("RECORD_HISTORY") {
        fs::write(file, history_of(&cluster.address, &runs[3])).unwrap();
    }
}

/// For `tests/histories`, which gets a new file whenever the workflow changes, and loses none.
#[tokio::main]
async fn history_of(address: &str, run_id: &str) -> Vec<u8> {
    use temporalio_client::{Client, ClientOptions, ConnectionOptions, UntypedWorkflow, Url};

    let target = ConnectionOptions::new(Url::parse(&format!("http://{address}")).unwrap());
    let client = Client::connect(target.build(), ClientOptions::new("default").build()).await;
    let run = client.unwrap().get_workflow_handle::<UntypedWorkflow>(run_id);
    run.fetch_history(Default::default()).to_json().await.unwrap()
}

#[test]
#[ignore = "run by scripts/real-temporal"]
fn runs_on_one_card_take_turns() {
    let cluster = Cluster::start();
    let actions = [
        ("work", "command: echo in >>$SHARED/log; sleep 0.3; echo out >>$SHARED/log"),
        ("hang", "command: echo >$SHARED/hanging; sleep 100"),
    ];
    let roots = ["a", "b"].map(|name| cluster.checkout(name, &actions));
    for root in &roots {
        write(
            &root.join("active/F_1.md"),
            "---\nid: F_1\ninternalId: one\ntitle: One\nstatus: new\n---\n",
        );
        write(&root.join("list.json"), "[1, 2, 3, 4, 5, 6]");
    }
    let _workers = roots.each_ref().map(|root| cluster.worker(root, 3));
    let (root, card) = (&roots[0], ["--card", "active/F_1.md"]);
    cluster.json(root, &[&["run", "work", "--for-each", "list.json"], &card[..]].concat(), 0);
    assert_eq!(cluster.shared("log"), "in\nout\n".repeat(6));

    let hanging = cluster.detach(root, &[&["hang"], &card[..]].concat());
    until(|| !cluster.shared("hanging").is_empty());
    let queued = cluster.detach(root, &[&["work"], &card[..]].concat());
    assert_eq!(cluster.json(root, &["cancel", &queued], 130)["steps"], json!([]));
    cluster.temporal(&["workflow", "terminate", "-w", &hanging]).unwrap();
    cluster.json(root, &[&["run", "work"], &card[..]].concat(), 0);
}

#[test]
#[ignore = "run by scripts/real-temporal"]
fn a_cancel_ends_the_processes_and_runs_finally() {
    let cluster = Cluster::start();
    let tidy = "finally: [{ command: echo tidy >>$SHARED/log }]";
    let slow = format!("steps:\n  - command: sleep 100 & echo $! >$SHARED/pid; wait\n{tidy}");
    let stuck = "steps: [command: 'true']\nfinally: [command: echo >$SHARED/stuck; sleep 100]";
    let root = cluster.checkout(
        "a",
        &[("slow", &slow), ("asking", &format!("{ASKING}\n{tidy}")), ("stuck", stuck)],
    );
    let _worker = cluster.worker(&root, 1);

    let run_id = cluster.detach(&root, &["slow"]);
    until(|| cluster.shared("pid").ends_with('\n'));
    assert_eq!(cluster.json(&root, &["status", &run_id], 0)["status"], "running");
    assert_eq!(cluster.json(&root, &["cancel", &run_id], 130)["steps"][0]["status"], "cancelled");
    let state = fs::read_to_string(format!("/proc/{}/stat", cluster.shared("pid").trim()));
    assert!(state.is_err() || state.unwrap().contains(") Z"));
    assert_eq!(code_of(&cluster.json(&root, &["cancel", &run_id], 2)), "cannot-resume");

    let [ours, theirs] = [(); 2].map(|()| id_of(&cluster.json(&root, &["run", "asking"], 4)));
    cluster.json(&root, &["cancel", &ours], 130);
    cluster.temporal(&["workflow", "cancel", "-w", &theirs]).unwrap();
    cluster.await_status(&root, &theirs, "cancelled");
    assert_eq!(cluster.shared("log"), "tidy\n".repeat(3));

    let run_id = cluster.detach(&root, &["stuck"]);
    until(|| !cluster.shared("stuck").is_empty());
    thread::scope(|scope| {
        let gentle = scope.spawn(|| cluster.program(&root, &["cancel", &run_id]).output());
        cluster.json(&root, &["cancel", &run_id, "--force"], 130);
        gentle.join().unwrap().unwrap()
    });
    assert_eq!(cluster.json(&root, &["status", &run_id], 0)["steps"][1]["status"], "cancelled");
}

#[test]
#[ignore = "run by scripts/real-temporal"]
fn a_large_output_and_a_long_list_are_there_after_a_question() {
    // Each is more than a page of the journal, and the output is more than Temporal takes in one piece.
    let large = "
steps:
  - { id: large, command: 'yes \"é\\\"\" | head -c 4000000' }
  - ask: Go on?
returns: '{{steps.large.output}}'";
    let long = "
steps:
  - { id: list, command: seq 1200 }
  - { id: all, each: '{{steps.list.stdout}}', command: 'printf %s {{item}}', jobs: 2 }
  - ask: Go on?
returns: '{{steps.all.output}}'";
    let cluster = Cluster::start();
    let root = cluster.checkout("a", &[("large", large), ("long", long)]);
    let _worker = cluster.worker(&root, 1);
    let output = |action| {
        let run_id = id_of(&cluster.json(&root, &["run", action], 4));
        cluster.json(&root, &["answer", &run_id, "--yes"], 0)["output"].take()
    };
    assert!(output("large") == "é\"\n".repeat(1_000_000).trim_end());
    assert!(output("long") == json!(Vec::from_iter((1..=1200).map(|item| item.to_string()))));
}

#[test]
#[ignore = "run by scripts/real-temporal"]
fn a_choice_in_each_round_repeats_no_step() {
    let flow = r#"
steps:
  - repeat: { until: "{{ steps.pick.output.choice == 'done' }}", max: 5 }
    steps:
      - { id: work, command: "echo {{round}} >>rounds; wc -l <rounds" }
      - { id: pick, ask: More?, options: [again, done] }
  - { id: total, value: "{{ steps.work.output * 10 }}" }
  - { stop: "{{steps.total.output}}" }
  - fail: This is not reached."#;
    let cluster = Cluster::start();
    let root = cluster.checkout("a", &[("flow", flow)]);
    let _worker = cluster.worker(&root, 1);
    let run_id = id_of(&cluster.json(&root, &["run", "flow"], 4));
    let waiting = cluster.json(&root, &["answer", &run_id, "--choice", "again"], 4);
    let question = waiting["questions"][0]["id"].as_str().unwrap();
    let answer = ["answer", &run_id, "--choice", "done", "--question", question];
    assert_eq!(cluster.json(&root, &answer, 0)["output"], 20);
}

#[test]
#[ignore = "run by scripts/real-temporal"]
fn a_worker_takes_only_what_it_defines_alike_and_hands_over_when_stopped() {
    let cluster = Cluster::start();
    let chat = "{ prompt: Hello, streaming: true, agent: claude }";
    let text = "label: A\ncommand: test -e go || { echo >$SHARED/begun; sleep 100; }; printf new";
    let ours = cluster.checkout(
        "ours",
        &[("a", text), ("chat", chat), ("key", "{ command: 'true', secrets: [KEY] }")],
    );
    let theirs = cluster.checkout(
        "theirs",
        &[("a", "command: printf old"), ("key", "{ command: 'true', secrets: [KEY] }")],
    );
    let mut worker = cluster.worker(&theirs, 1);
    assert_eq!(code_of(&cluster.json(&ours, &["run", "chat"], 2)), "unsupported");
    assert_eq!(cluster.json(&ours, &["run", "key"], 2)["diagnostics"][0]["field"], "secrets");
    assert_eq!(code_of(&cluster.json(&ours, &["status", "nothing"], 2)), "not-found");

    let run_id = cluster.detach(&ours, &["a"]);
    until(|| {
        let said = cluster.program(&ours, &["status", &run_id]).output().unwrap().stderr;
        String::from_utf8(said).unwrap().contains("theirs has other definitions")
    });
    cluster.checkout("theirs", &[("a", &format!("\u{feff}{}", text.replace('\n', "\r\n")))]);
    until(|| !cluster.shared("begun").is_empty());
    cluster.shell(&format!("kill {}", worker.0.id()));
    assert_eq!(worker.0.wait().unwrap().code(), Some(130));

    write(&ours.join("go"), "");
    let _worker = cluster.worker(&ours, 1);
    cluster.await_status(&ours, &run_id, "completed");
}

#[test]
#[ignore = "run by scripts/real-temporal"]
fn it_connects_with_tls_and_a_key() {
    let mut cluster = Cluster::start();
    cluster.shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
         -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>/dev/null",
    );
    let mut gate = cluster.command("node");
    let gate = gate
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/gate.mjs"))
        .stdout(Stdio::piped());
    let mut gate = Process(gate.spawn().unwrap());
    let root = cluster.checkout("a", &[("a", "command: printf hello")]);
    let _worker = cluster.worker(&root, 1);

    cluster.address =
        BufReader::new(gate.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let run = |key: &str, exit| {
        let mut command = cluster.program(&root, &["run", "a"]);
        command.env("TEMPORAL_API_KEY", key).env("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "cert.pem");
        json_of(command, exit)
    };
    assert_eq!(run("right", 0)["output"], "hello");
    assert_eq!(code_of(&run("wrong", 2)), "io");
}

#[test]
#[ignore = "run by scripts/real-temporal"]
fn what_no_worker_fits_waits_and_holds_up_nothing() {
    let cluster = Cluster::start();
    let flow = "
secrets: [KEY]
steps: [command: echo one >>$SHARED/log, command: test -e go || sleep 100, ask: Go on?]";
    let root = cluster.checkout("a", &[("flow", flow)]);
    let edited =
        cluster.checkout("b", &[("flow", &format!("{flow}\n# New.")), ("new", "command: 'true'")]);
    let fit_worker = || {
        let mut worker = cluster.program(&root, &["worker"]);
        Process(worker.env("KEY", "a long secret").stderr(Stdio::null()).spawn().unwrap())
    };
    let await_hindrance = |run_id: &str, words: &str| {
        until(|| {
            let said = cluster.program(&root, &["status", run_id]).output().unwrap().stderr;
            String::from_utf8(said).unwrap().contains(words)
        })
    };
    let mut first = fit_worker();
    let run_id = cluster.detach(&root, &["flow"]);
    until(|| cluster.json(&root, &["status", &run_id], 0)["steps"][0].is_object());
    cluster.shell(&format!("kill {}", first.0.id()));
    first.0.wait().unwrap();
    let unfit = cluster.worker(&root, 1);
    await_hindrance(&run_id, "KEY is unset");
    let unknown = cluster.detach(&edited, &["new"]);
    assert_eq!(cluster.json(&edited, &["cancel", &unknown], 130)["steps"], json!([]));

    write(&root.join("go"), "");
    let _second = fit_worker();
    cluster.await_status(&root, &run_id, "waiting");
    drop(unfit);
    thread::scope(|scope| {
        let stale = scope.spawn(|| cluster.json(&edited, &["answer", &run_id, "--yes"], 2));
        await_hindrance(&run_id, "other definitions");
        cluster.json(&root, &["answer", &run_id, "--no"], 1);
        assert_eq!(code_of(&stale.join().unwrap()), "conflict");
    });
    assert_eq!(cluster.shared("log"), "one\n");
}

#[test]
#[ignore = "run by scripts/real-temporal"]
fn a_run_under_way_is_followed_and_answered() {
    let cluster = Cluster::start();
    // The first branch ends only after the answer, so the run never stops to wait.
    let flow = "
steps:
  - command: echo first
  - parallel:
      - command: until [ -e answered ]; do sleep 0.1; done
      - steps: [{ id: q, ask: Go on? }, { command: 'echo {{steps.q.output.text}} | tee answered' }]";
    let root = cluster.checkout("one", &[("f", flow)]);
    let _worker = cluster.worker(&root, 1);
    let run_id = cluster.detach(&root, &["f"]);
    let mut follower = cluster.program(&root, &["status", &run_id, "--follow"]);
    let mut follower = Process(follower.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(follower.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "first");

    until(|| cluster.json(&root, &["status", &run_id], 0)["questions"][0]["text"] == "Go on?");
    cluster.json(&root, &["answer", &run_id, "--yes", "--text", "gladly"], 0);
    assert!(lines.any(|line| line == "gladly"));
    assert!(follower.0.wait().unwrap().success());
    assert_eq!(cluster.json(&root, &["status", &run_id, "--follow"], 0)["status"], "completed");
}
