//! This counts the whole process's files and tasks, so it is a test program of its own.
#![cfg(target_os = "linux")]

use std::fs;
use std::time::Duration;

use futures::StreamExt;
use md2_actions::{Context, Event, Project, Request, Status};
use serde_json::json;

const RUNS: usize = 1000;
/// Runs on one card take turns, which keeps the number of processes within any machine's limits.
const CARDS: usize = 25;

fn open_files() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

/// The processes that work in `folder`. One that has ended has no folder.
fn processes_in(folder: &std::path::Path) -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter(|process| fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == folder))
        .count()
}

async fn run_and_cancel(
    project: Project,
    request: Request,
    cancel_after: Option<Duration>,
) -> Status {
    let run = project.start(request).await.unwrap();
    let control = run.control();
    let cancel = async {
        if let Some(delay) = cancel_after {
            tokio::time::sleep(delay).await;
            control.cancel();
        }
    };
    let (events, ()) = tokio::join!(run.events().collect::<Vec<_>>(), cancel);
    assert_eq!(events.iter().filter(|event| matches!(event, Event::RunEnded { .. })).count(), 1);
    match events.last() {
        Some(Event::RunEnded { report, .. }) => report.status,
        last => panic!("the last event is {last:?}"),
    }
}

#[test]
fn a_thousand_runs_with_random_cancels_leave_nothing_behind() {
    // Each waiting run holds its journal and that journal's lock open.
    assert!(rlimit::increase_nofile_limit(4096).unwrap() >= 4096);

    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("actions")).unwrap();
    for (id, command) in [("quick", "echo done"), ("slow", "sleep 600 & echo started; wait")] {
        let action = json!({ "id": id, "label": id, "description": id, "type": "command", "command": command });
        fs::write(folder.path().join(format!("actions/{id}.json")), action.to_string()).unwrap();
    }
    let project = Project::open(folder.path()).unwrap();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().unwrap();
    runtime.block_on(project.run("quick")).unwrap();
    let files_before = open_files();

    let mut random = fastrand::Rng::with_seed(1000);
    let card = |number: usize| Context::card(format!("active/{}.md", number % CARDS));
    let spawn = |number| {
        let action = if random.bool() { "quick" } else { "slow" };
        let cancel_after =
            (action == "slow" || random.bool()).then(|| Duration::from_millis(random.u64(0..3000)));
        runtime.spawn(run_and_cancel(
            project.clone(),
            Request::new(action).context(card(number)),
            cancel_after,
        ))
    };
    let statuses = runtime.block_on(futures::future::try_join_all((0..RUNS).map(spawn))).unwrap();

    assert!(statuses.contains(&Status::Completed) && statuses.contains(&Status::Cancelled));
    assert!(statuses.iter().all(|status| matches!(status, Status::Completed | Status::Cancelled)));
    assert!((0..CARDS).all(|number| !project.is_busy(&card(number))));
    assert!(project.history(&Default::default()).unwrap().iter().all(|run| run.ended_at.is_some()));
    // A task counts as alive, and a killed process as running, for a moment after its end.
    let leftovers =
        || (runtime.metrics().num_alive_tasks(), processes_in(project.root()), open_files());
    let _ = (0..500)
        .take_while(|_| leftovers() != (0, 0, files_before))
        .inspect(|_| std::thread::sleep(Duration::from_millis(10)))
        .count();
    assert_eq!(leftovers(), (0, 0, files_before));
}
