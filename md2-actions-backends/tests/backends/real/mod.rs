//! The real programs, with a scripted model. `scripts/real-agents` installs and isolates them.

mod acp;
mod claude;
mod codex;
mod images;
mod mcp;
mod our_server;

use std::path::PathBuf;
use std::time::Duration;

use md2_actions_core::PermissionMode;
use md2_actions_runner::Channel;

use crate::support::{Bench, Model, Reply, Trial, assert_has, assert_lacks};

/// A file of the installed packages. It is only given out where loopback is the sole network.
fn installed(path: &str) -> String {
    let packages =
        std::env::var_os("MD2_REAL_PACKAGES").expect("run this through scripts/real-agents");
    let devices = std::fs::read_to_string("/proc/net/dev").unwrap();
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(
        devices.contains("lo:") && routes.lines().skip(1).all(|route| route.starts_with("lo")),
        "{routes}"
    );
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    PathBuf::from(packages).join(path.replace("ARCH", architecture)).to_str().unwrap().into()
}

fn home(bench: &Bench) -> PathBuf {
    bench.outside().join("home")
}

/// A command that runs `program` with a new home folder and these variables.
fn isolated(bench: &Bench, variables: &[String], program: &[&str]) -> Vec<String> {
    std::fs::create_dir_all(home(bench)).unwrap();
    let start = ["env".into(), "TMPDIR=/tmp".into(), format!("HOME={}", home(bench).display())];
    start
        .into_iter()
        .chain(variables.iter().cloned())
        .chain(program.iter().map(|&it| it.into()))
        .collect()
}

/// Points Claude Code at `model`, and turns its other traffic off.
fn anthropic_variables(model: &Model) -> Vec<String> {
    let fixed = [
        "ANTHROPIC_API_KEY=dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
        "DISABLE_AUTOUPDATER=1",
        "DISABLE_ERROR_REPORTING=1",
        "DISABLE_TELEMETRY=1",
    ];
    fixed
        .map(String::from)
        .into_iter()
        .chain([format!("ANTHROPIC_BASE_URL={}", model.url)])
        .collect()
}

/// A command that outlives its turn unless it is stopped.
const LONG_COMMAND: &str = "while echo . >>pulse; do sleep 0.05; done";

/// Cancels, and then drops, a run whose agent is in the middle of [`LONG_COMMAND`].
async fn assert_commands_end(bench: &Bench, trial: Trial) {
    for is_dropped in [false, true] {
        bench.write("pulse", "");
        let mut run = trial.start().await;
        tokio::select! {
            report = &mut run => panic!("{report:?}"),
            _ = bench.appears("pulse") => {}
        }
        if is_dropped {
            drop(run);
        } else {
            run.control().cancel();
            run.await;
        }
        let falls_quiet = async {
            let mut before = None;
            while std::mem::replace(&mut before, bench.read("pulse")) != before {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let patience = Duration::from_secs(20);
        tokio::time::timeout(patience, falls_quiet).await.expect("the command went on");
    }
}

/// Continues a conversation on a machine that has never seen its session.
async fn assert_a_lost_session_is_retold(agent: fn(&Model) -> Bench) {
    let model = Model::playing([Reply::text("It is kiwi.")]).await;
    let first = agent(&model).prompt("Name a fruit.").run().await;

    let model = Model::playing([Reply::text("Still kiwi.")]).await;
    let bench = agent(&model);
    let later = bench.prompt("And now?").continuing(&first).run().await;
    assert_eq!(later.output(), "Still kiwi.");
    assert_has(later.said(Channel::Stderr), "cannot be resumed");
    assert_has(model.everything(), "Assistant: It is kiwi.");
}

/// Continues a conversation in its own session, and then in another folder. `make` is a call that runs [`MAKE`].
async fn assert_a_session_follows_its_run(agent: fn(&Model) -> Bench, make: Reply) {
    let model = Model::new(move |asked| {
        if asked.body.to_string().contains("Make it.") && asked.results().is_empty() {
            make.clone()
        } else {
            Reply::text("It is kiwi.")
        }
    })
    .await;
    let mut bench = agent(&model);
    let first = bench.prompt("Name a fruit.").run().await;

    let second = bench.prompt("Again.").continuing(&first).run().await;
    assert_eq!(second.output(), "It is kiwi.");
    assert_lacks(model.everything(), "The conversation so far");

    bench.folder = bench.folder.with_file_name("moved");
    bench.write("note", "");
    let later = bench.prompt("Make it.").continuing(&second);
    later.with(|request| request.permission(PermissionMode::FullAccess)).run().await.output();
    assert_eq!(
        (bench.read("made").as_deref(), bench.read("../project/made")),
        (Some("yes\n"), None)
    );
    let asked = model.requests().into_iter().find(|asked| !asked.results().is_empty()).unwrap();
    assert_has(&asked.body, "It is kiwi.");
}

/// Runs two prompts of one session in a subfolder. The first writes to the run's folder, with the
/// call that `write` makes for a path, and the second must be shown that call's result.
async fn assert_steps_share_a_session_and_a_folder(
    agent: fn(&Model) -> Bench,
    write: fn(&str) -> Reply,
) {
    let model = Model::new(move |asked| match asked.body.to_string().split("@@ ").nth(1) {
        Some(path) if asked.results().is_empty() && !asked.offered().is_empty() => {
            write(path.trim())
        }
        _ => Reply::text("Done."),
    })
    .await;
    let bench = agent(&model);
    bench.write("sub/note", "");
    let steps = "[{ prompt: 'Write @@ {{run-folder}}/plan.md @@ now.', session: s }, { prompt: Once more., session: s }]";
    let ran = bench
        .flow(&format!("{{ cwd: sub, steps: {steps}, returns: '{{{{run-folder}}}}/plan.md' }}"))
        .answering(false)
        .await;

    let written = std::fs::read_to_string(ran.output().as_str().unwrap()).ok();
    assert_eq!(
        (written.as_deref(), ran.approvals().len()),
        (Some("yes\n"), 0),
        "{}",
        ran.everything()
    );
    let later = model
        .requests()
        .into_iter()
        .rfind(|asked| asked.body.to_string().contains("Once more."))
        .unwrap();
    assert_eq!(later.results().len(), 1);
    assert_lacks(model.everything(), "The conversation so far");
}

/// Checks that `mcpServers` adds to the agent's own tools, of which `own` is one.
async fn assert_a_server_stands_beside_its_own_tools(agent: fn(&Model) -> Bench, own: &str) {
    let model =
        Model::playing([Reply::Call("read_text_file", serde_json::json!({ "path": "note.txt" }))])
            .await;
    let bench = crate::mcp::with_server(agent(&model), mcp::filesystem());
    bench.write("note.txt", "public-text");
    bench.flow("{ prompt: Go., mcpServers: [S] }").answering(false).await.output();
    assert!(model.requests().iter().any(|asked| asked.offered().contains(&own)));
    assert_has(model.everything(), "public-text");
}

const MAKE: &str = "echo yes >made";
/// It takes longer than a program is given to leave by itself.
const SLOW_WORK: &str = "sleep 4; echo yes >made";
