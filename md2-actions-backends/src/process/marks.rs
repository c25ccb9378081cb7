//! Which attempt a process belongs to.
//!
//! Each program that a step starts gets the variable `MD2_ACTIONS_STEPS`. It holds a `RUN/ATTEMPT`
//! mark for that step, and one for each step that this process itself runs under.

use md2_actions_plugin::Attempt;
use tokio::process::Command;

const VARIABLE: &str = "MD2_ACTIONS_STEPS";

fn inherited() -> String {
    std::env::var(VARIABLE).unwrap_or_default()
}

pub(crate) fn set_mark(command: &mut Command, attempt: Option<&Attempt>) {
    if let Some(Attempt { run_id, id, .. }) = attempt {
        command.env(VARIABLE, format!("{} {run_id}/{id}", inherited()).trim_start());
    }
}

/// The runs and attempts in the variable's value.
fn marks(value: &str) -> impl Iterator<Item = (&str, &str)> {
    value.split_whitespace().filter_map(|mark| mark.split_once('/'))
}

/// The ids of the runs whose steps started this process, directly or not.
pub fn outer_runs() -> Vec<String> {
    marks(&inherited()).map(|(run, _)| run.into()).collect()
}

/// Ends the processes that a run has left behind. Those of the attempts in `ended` are spared,
/// since a finished step may leave a process in the background.
///
/// This works only on Linux, where another process's environment can be read.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub async fn stop_orphans(run_id: &str, ended: Vec<String>) {
    #[cfg(target_os = "linux")]
    {
        let ended = std::collections::HashSet::<_>::from_iter(ended);
        let orphan = |folder: std::fs::DirEntry| {
            let id = folder.file_name().to_str()?.parse().ok()?;
            let environment = std::fs::read(folder.path().join("environ")).ok()?;
            let environment = String::from_utf8_lossy(&environment);
            let value = environment
                .split('\0')
                .find_map(|entry| entry.strip_prefix(VARIABLE)?.strip_prefix('='))?;
            marks(value)
                .any(|(run, attempt)| run == run_id && !ended.contains(attempt))
                .then_some(id)
        };
        let orphans =
            std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(orphan).collect();
        super::groups::Groups::around(&orphans).await.stop().await;
    }
}
