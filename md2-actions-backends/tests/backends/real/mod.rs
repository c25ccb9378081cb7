//! The real programs, with a scripted model. `scripts/real-agents` installs and isolates them.

mod acp;
mod claude;
mod codex;
mod mcp;

use std::path::PathBuf;
use std::time::Duration;

use crate::support::{Bench, Model, Trial};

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
