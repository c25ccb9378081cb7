//! From an executor's progress to events, with the run's secrets hidden.

use md2_actions_core::{Code, Diagnostic};

use super::Step;

use crate::{Channel, Event, Progress};

/// For each stream, the suffix that is held back because it may be the start of a secret.
#[derive(Default)]
pub(super) struct Held([String; 4]);

/// The streams of text, in the order of [`Held`]. `None` is the agent's reasoning.
const STREAMS: [Option<Channel>; 4] =
    [Some(Channel::Stdout), Some(Channel::Stderr), Some(Channel::Answer), None];

impl Step {
    /// Reports progress. It waits while the host is behind with reading events.
    pub async fn report(&self, progress: Progress) {
        if let Some(observe) = &self.1 {
            observe(&progress);
        }
        let (stream, piece) = match progress {
            Progress::Stdout(text) => (0, text),
            Progress::Stderr(text) => (1, text),
            Progress::Answer(text) => (2, text),
            Progress::Reasoning(text) => (3, text),
            Progress::ToolCall { id, name, input } => {
                return self.emit(Event::ToolCall { step_id: self.id(), id, name, input }).await;
            }
            Progress::ToolResult { id, outcome, output } => {
                return self
                    .emit(Event::ToolResult { step_id: self.id(), id, outcome, output })
                    .await;
            }
            Progress::Usage(usage) => {
                self.count(usage);
                return self.emit(Event::Usage { step_id: self.id(), usage }).await;
            }
            Progress::Session(id) => {
                self.0.record.lock().conversation.get_or_insert_default().session = Some(id);
                return;
            }
            Progress::NotUtf8(channel) => {
                let capture = &mut self.0.record.lock().capture;
                match channel {
                    Channel::Stderr => capture.stderr.is_not_utf8 = true,
                    Channel::Stdout | Channel::Answer => capture.stdout.is_not_utf8 = true,
                }
                return;
            }
        };
        let was_empty = piece.is_empty();
        let text = {
            let mut record = self.0.record.lock();
            match STREAMS[stream] {
                Some(Channel::Stdout) => record.capture.stdout.push(&piece),
                Some(Channel::Stderr) => record.capture.stderr.push(&piece),
                _ => {}
            }
            self.run().secrets().hide_in_stream(&mut record.held.0[stream], piece)
        };
        if was_empty || !text.is_empty() {
            self.pass_on(STREAMS[stream], text).await;
        }
    }

    /// Adds a warning to the run's report, about something that the executor could not do as asked.
    pub fn warn(&self, message: &str) {
        self.run().warn(Diagnostic::warning(Code::Unsupported, message));
    }

    fn count(&self, usage: crate::Usage) {
        let (usage_tracker, budgets) = (&self.run().usage_tracker, &self.0.job_context.job.budgets);
        usage_tracker.count(budgets, usage);
        let mut record = self.0.record.lock();
        *record.usage.get_or_insert_default() += usage;
        record.exceeded = usage_tracker.exceeded(budgets);
        // An executor that never yields must see this before its next request.
        if record.exceeded.is_some() {
            self.stop();
        }
    }

    async fn pass_on(&self, channel: Option<Channel>, text: String) {
        let step_id = self.id();
        let event = match channel {
            Some(channel) => Event::Output { step_id, channel, text },
            None => Event::Reasoning { step_id, text },
        };
        self.0.events.send(event).await;
    }

    /// Sends the held-back suffix of each stream, once no more text can follow it.
    pub(crate) async fn release_held_text(&self) {
        let held = std::mem::take(&mut self.0.record.lock().held);
        for (channel, text) in STREAMS.into_iter().zip(held.0).filter(|(_, text)| !text.is_empty())
        {
            self.pass_on(channel, self.hidden(&text)).await;
        }
    }

    pub(crate) fn hidden(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.run().secrets().hide(&mut text);
        text
    }

    /// Hides the secrets in a text that goes to the agent.
    pub(crate) fn hide_from_agent(&self, text: &mut String) {
        let has_secret = self.run().secrets().hide(text);
        self.0.record.lock().has_masked_input |= has_secret;
    }

    /// Hides the secrets in an event and sends it. Streamed text goes through `report` instead.
    pub(crate) async fn emit(&self, mut event: Event) {
        let secrets = self.run().secrets();
        match &mut event {
            Event::ToolResult { output, .. } => secrets.hide_in(output),
            Event::ToolCall { name, input, .. } => secrets.hide(name) | secrets.hide_in(input),

            _ => false,
        };
        self.0.events.send(event).await;
    }
}
