//! `watch` and `serve`, which go on until they are stopped.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use md2_actions::{Catalog, Cause, Event, Project, WatchEvent};

use super::stopping::{drive, signals};
use super::{Outcome, io_refusal};
use crate::Exit;
use crate::view::{self, BOLD, RunStyle, RunView, paint};

/// How long the server goes on after a second signal.
const LAST_CHANCE: Duration = Duration::from_secs(5);

pub(super) async fn watch(project: &Project) -> Outcome {
    let (signals, watcher) = (signals()?, project.watch()?);
    let control = watcher.control();
    control.live_events(true);
    show_errors(&project.catalog());
    view::note(&format!("watching {}", view::clean(&project.root().to_string_lossy())));
    let project = project.clone();
    drive(watcher, signals, || control.stop(), move |events| show(&project, events)).await;
    Ok(Exit::Cancelled)
}

fn show(project: &Project, events: &mut dyn Iterator<Item = WatchEvent>) {
    let mut views = HashMap::new();
    for event in events {
        match event {
            WatchEvent::Reloaded(catalog) => {
                view::note("reloaded the definitions");
                show_errors(&catalog);
            }
            WatchEvent::Problem(refusal) => view::refusal(&refusal, false),
            WatchEvent::Started { run_id, action, context, cause, .. } => {
                let why = if cause == Cause::Schedule { "scheduled" } else { "triggered" };
                let line = format!("{why}: {action} {}", context.paths().join(", "));
                view::note(&paint(BOLD, line.trim_end()));
                views
                    .insert(run_id, RunView::new(RunStyle::of(&project.catalog(), &action), false));
            }
            WatchEvent::Run { run_id, step, event, .. } => {
                if let Some(view) = views.get_mut(&run_id) {
                    view.show(step.as_deref(), &event);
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
        .filter(|it| it.is_error())
        .for_each(|it| view::note(&view::diagnostic(it, None)));
}

pub(super) async fn serve(root: &Path) -> Outcome {
    let (input, output) = (std::io::stdin(), std::io::stdout());
    let (mut first, later) = (signals()?, signals()?);
    let stop = first.next().map(drop);
    // A `finally` may never end, and there must be a way out of that.
    let insisted = async {
        later.take(2).count().await;
        tokio::time::sleep(LAST_CHANCE).await;
    };
    tokio::select! {
        served = md2_actions::serve::serve(|| Project::builder(root), input, output, stop) => {
            served.map(|()| Exit::Success).map_err(io_refusal("stdin"))
        }
        () = insisted => Ok(Exit::Cancelled),
    }
}
