//! Passes the events of a session's runs on to its client.

use std::sync::Arc;

use md2_actions_core::{Context, Refusal};
use md2_actions_project::{Backpressure, Followed};
use md2_actions_runner::{Event, Report, Run};

use super::Session;
use super::messages::{OutputSkipped, RunEvent};

/// What the client has yet to be told of a run.
#[derive(Default)]
pub(super) struct Relay {
    /// How much of its output the client has missed.
    skipped_bytes: usize,
    /// The attempt that has its live session.
    live_session: Option<String>,
}

impl Session {
    pub(super) fn spawn(self: Arc<Self>, run: Run, context: Context) {
        self.begin_relay(run.id(), context.clone());
        if self.is_detached {
            // A question may wait for days, and needs no process for that.
            run.control().postpone_questions();
        }
        let mut follower = self.runs.spawn(run, Backpressure::Wait);
        tokio::spawn(async move {
            while let Ok(Some(news)) = follower.next().await {
                match news {
                    Followed::Event(event) => self.relay(follower.run_id(), &event),
                    _ => self.following.hurry.notify_one(),
                }
            }
            self.following.hurry.notify_one();
            self.watch.check_busy(context);
        });
    }

    pub(super) fn begin_relay(&self, run_id: &str, context: Context) {
        self.watch.check_busy(context);
        self.following.hurry.notify_one();
        self.relays.send_modify(|relays| {
            relays.insert(run_id.into(), Relay::default());
        });
    }

    pub(super) fn relay(&self, run_id: &str, event: &Event) {
        self.relays.send_if_modified(|relays| {
            let relay = relays.entry(run_id.into()).or_default();
            if !self.is_detached {
                self.notify(run_id, relay, event);
            }
            matches!(event, Event::RunEnded { .. }) && relays.remove(run_id).is_some()
        });
    }

    fn notify(&self, run_id: &str, relay: &mut Relay, event: &Event) {
        if let Event::Output { text, .. } | Event::Reasoning { text, .. } = event
            && self.client.is_behind()
        {
            relay.skipped_bytes += text.len();
            return;
        }
        if let bytes @ 1.. = std::mem::take(&mut relay.skipped_bytes) {
            self.client.notify("run/outputSkipped", &OutputSkipped { run_id, bytes });
        }
        let step = match event {
            Event::UserTurn { step_id, live: true, .. } => {
                Some(&**relay.live_session.insert(step_id.clone()))
            }
            Event::WaitingForInput => relay.live_session.as_deref(),
            Event::QuestionAsked { .. } => None,
            event => event.step_id(),
        };
        self.client.notify("run/event", &RunEvent { run_id, step, event });
    }

    /// A run's report, once the client has had all of its events.
    pub(super) async fn wait(&self, run_id: &str) -> Result<Report, Refusal> {
        let _ = self.relays.subscribe().wait_for(|relays| !relays.contains_key(run_id)).await;
        self.runs.wait(&self.project, run_id).await
    }
}
