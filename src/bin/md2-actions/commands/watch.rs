//! `watch` and `serve`, which go on until they are stopped.

use std::collections::HashMap;
use std::path::Path;
use std::pin::pin;

use futures::{FutureExt, StreamExt};
use md2_actions::{Catalog, Cause, Event, Project, WatchEvent};

use super::{Outcome, interrupted, io_refusal};
use crate::Exit;
use crate::view::{self, BOLD, RunView, paint};

pub(super) async fn watch(project: &Project) -> Outcome {
    let (mut stop, mut watcher) = (pin!(interrupted()?.fuse()), project.watch()?);
    let (control, mut views) = (watcher.control(), HashMap::new());
    show_errors(&project.catalog());
    view::note(&format!("watching {}", view::clean(&project.root().to_string_lossy())));
    loop {
        let event = tokio::select! {
            () = &mut stop => { control.stop(); continue }
            event = watcher.next() => event,
        };
        match event {
            None => return Ok(Exit::Cancelled),
            Some(WatchEvent::Reloaded(catalog)) => {
                view::note("reloaded the definitions");
                show_errors(&catalog);
            }
            Some(WatchEvent::Problem(refusal)) => view::refusal(&refusal, false),
            Some(WatchEvent::Started { run_id, action, context, cause, .. }) => {
                let why = if cause == Cause::Schedule { "scheduled" } else { "triggered" };
                view::note(&paint(
                    BOLD,
                    format!("{why}: {action} {}", context.paths().join(", ")).trim_end(),
                ));
                views.insert(run_id, RunView::new(false, false));
            }
            Some(WatchEvent::Run { run_id, event: Event::RunEnded { report, .. }, .. }) => {
                views.remove(&run_id).into_iter().for_each(|mut view| view.conclude(&report));
            }
            Some(WatchEvent::Run { run_id, event, .. }) => {
                views.get_mut(&run_id).into_iter().for_each(|view| view.show(&event))
            }
            Some(_) => {}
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
    let (input, output) = (tokio::io::stdin(), tokio::io::stdout());
    md2_actions::serve::serve(|| Project::builder(root), input, output, interrupted()?)
        .await
        .map_err(io_refusal("stdin"))?;
    Ok(Exit::Success)
}
