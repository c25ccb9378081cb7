//! Passes the events of a session's runs on to its client.

use std::sync::Arc;

use futures::StreamExt;

use super::Session;
use super::messages::{OutputSkipped, RunEvent};
use crate::watch::runs::events_of;
use crate::{Context, Event, Refusal, Report, Run};

impl Session {
    /// Drives a run on a task of its own, and passes its events on.
    pub(super) fn follow(self: Arc<Self>, run: Run, context: Context) {
        let run_id = run.id().to_owned();
        self.runs.add(&run_id, run.control(), false);
        self.watch.check_busy(context.clone());
        tokio::spawn(async move {
            let events = events_of(run, self.live_events);
            events
                .for_each(async |(step, event)| self.relay(&run_id, step.as_deref(), event))
                .await;
            self.watch.check_busy(context);
        });
    }

    pub(super) fn relay(&self, run_id: &str, step: Option<&str>, event: Event) {
        if let Event::Output { text, .. } | Event::Reasoning { text, .. } = &event
            && self.client.is_behind()
        {
            *self.skipped_bytes.lock().entry(run_id.into()).or_default() += text.len();
            return;
        }
        if let Some(bytes @ 1..) = self.skipped_bytes.lock().remove(run_id) {
            self.client.notify("run/outputSkipped", &OutputSkipped { run_id, bytes });
        }
        self.client.notify("run/event", &RunEvent { run_id, step, event: &event });
        if let Event::RunEnded { report, .. } = event {
            self.runs.end(report);
        }
    }

    pub(super) async fn wait(&self, run_id: &str) -> Result<Report, Refusal> {
        self.runs.wait(run_id, || self.project.record(run_id)).await
    }
}
