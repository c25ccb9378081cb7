//! `watch` and `serve`, which go on until they are stopped.

use std::collections::HashMap;
use std::path::Path;

use md2_actions::{Catalog, Cause, Event, Project, WatchEvent};

use super::stopping::{drive, interrupted};
use super::{Outcome, io_refusal};
use crate::Exit;
use crate::view::{self, BOLD, RunView, paint};

pub(super) async fn watch(project: &Project) -> Outcome {
    let (stop, watcher) = (interrupted()?, project.watch()?);
    let control = watcher.control();
    show_errors(&project.catalog());
    view::note(&format!("watching {}", view::clean(&project.root().to_string_lossy())));
    drive(watcher, stop, || control.stop(), show).await;
    Ok(Exit::Cancelled)
}

fn show(events: &mut dyn Iterator<Item = WatchEvent>) {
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
                views.insert(run_id, RunView::new(false, false));
            }
            WatchEvent::Run { run_id, event: Event::RunEnded { report, .. }, .. } => {
                views.remove(&run_id).into_iter().for_each(|mut view| view.conclude(&report));
            }
            WatchEvent::Run { run_id, event, .. } => {
                views.get_mut(&run_id).into_iter().for_each(|view| view.show(&event))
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
    md2_actions::serve::serve(|| Project::builder(root), input, output, interrupted()?)
        .await
        .map_err(io_refusal("stdin"))?;
    Ok(Exit::Success)
}
