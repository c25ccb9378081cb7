//! `watch`, which goes on until it is stopped.

use std::collections::HashMap;

use async_channel::Sender;
use futures::StreamExt;
use md2_actions_core::Catalog;
use md2_actions_project::{Cause, Project, WatchEvent, Watcher};
use md2_actions_runner::Event;

use super::CommandResult;
use super::stopping::{BACKLOG, PATIENCE, Stop, drive, signals};
use crate::Exit;
use crate::view::{self, BOLD, RunStyle, RunView, count, paint, with_labels};

/// The number of events that were dropped just before an event, and that event.
type Shown = (usize, WatchEvent);

/// Raises the soft limit on open files. The usual 256 or 1,024 would make runs queue needlessly.
pub(super) fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        /// The most that every macOS grants.
        const WANTED: u64 = 10_240;
        let limit = getrlimit(Resource::Nofile);
        let current = Some(limit.maximum.map_or(WANTED, |hard| hard.min(WANTED)));
        if limit.current.is_some() && limit.current < current {
            let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
        }
    }
}

pub(super) async fn watch(project: &Project, json: bool) -> CommandResult {
    let (signals, watcher) = (signals()?, project.watch()?);
    let control = watcher.control();

    show_errors(&project.catalog());
    view::note(&format!("watching {}", view::clean(&project.root().to_string_lossy())));
    let project = project.clone();
    let feed = async |screen: &Sender<Shown>| pass_on(watcher, screen).await;
    drive(
        Some(BACKLOG),
        feed,
        signals,
        |stop| if stop == Stop::Force { control.force_stop() } else { control.stop() },
        move |events| show(&project, json, events),
    )
    .await;
    Ok(Exit::Cancelled)
}

/// While the output is stuck, events are left out, so that triggers and schedules go on.
async fn pass_on(mut watcher: Watcher, screen: &Sender<Shown>) {
    let mut skipped = 0;
    while let Some(event) = watcher.next().await {
        let is_sent = match skipped {
            0 => tokio::time::timeout(PATIENCE, screen.send((0, event))).await.is_ok(),
            _ => screen.try_send((skipped, event)).is_ok(),
        };
        skipped = if is_sent { 0 } else { skipped + 1 };
    }
}

fn show(project: &Project, json: bool, events: &mut dyn Iterator<Item = Shown>) {
    let mut views = HashMap::new();
    for (skipped, event) in events {
        if skipped > 0 {
            let skipped = count(skipped, "event");
            view::note(&format!(
                "nobody read the output, so it lacks {skipped}; `history` has the runs"
            ));
        }
        match event {
            WatchEvent::Reloaded(catalog) => {
                view::note("reloaded the definitions");
                show_errors(&catalog);
            }
            WatchEvent::Problem(refusal) => view::refusal(&refusal, false),
            WatchEvent::Run { event: Event::RunEnded { report, .. }, .. } if json => {
                view::json(&report)
            }
            WatchEvent::Started { run_id, action, context, cause, .. } if !json => {
                let why = if cause == Cause::Schedule { "scheduled" } else { "triggered" };
                let (catalog, paths) = (project.catalog(), context.paths().join(", "));
                let name = with_labels(&catalog, &action);
                if !view::is_quiet() {
                    view::note(&paint(BOLD, format!("{why}: {name} {paths}").trim_end()));
                }
                let style = RunStyle::of(project, &action).about(if paths.is_empty() {
                    &name
                } else {
                    &paths
                });
                views.insert(run_id, RunView::new(style, false));
            }
            WatchEvent::Run { run_id, event, .. } => {
                if let Some(view) = views.get_mut(&run_id) {
                    view.show(&event);
                }
                if matches!(event, Event::RunEnded { .. }) {
                    views.remove(&run_id);
                }
            }
            _ => {}
        }
    }
}

fn show_errors(catalog: &Catalog) {
    catalog
        .diagnostics()
        .iter()
        .filter(|problem| problem.is_error())
        .for_each(|problem| view::note(&view::diagnostic(problem, None)));
}
