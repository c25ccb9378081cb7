//! From an executor's progress to events, with the run's secrets hidden.

use md2_actions_core::{Code, Diagnostic};

use super::Step;
use crate::policy::Preview;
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
                return self.emit(Event::ToolCall { id, name, input }).await;
            }
            Progress::ToolResult { id, outcome, output } => {
                return self.emit(Event::ToolResult { id, outcome, output }).await;
            }
            Progress::Usage(usage) => {
                self.count(usage);
                return self.emit(Event::Usage { usage }).await;
            }
            Progress::Session(id) => {
                self.0.record.lock().conversation.get_or_insert_default().session = Some(id);
                return;
            }
        };
        let was_empty = piece.is_empty();
        let text = self
            .run()
            .prepared
            .secrets
            .hide_in_stream(&mut self.0.record.lock().held.0[stream], piece);
        if was_empty || !text.is_empty() {
            self.pass_on(STREAMS[stream], text).await;
        }
    }

    /// Adds a warning to the run's report, about something that the executor could not do as asked.
    #[doc(hidden)]
    pub fn warn(&self, message: &str) {
        self.run().warn(Diagnostic::warning(Code::Unsupported, self.hidden(message)));
    }

    fn count(&self, usage: crate::Usage) {
        let (ledger, accounts) = (&self.run().ledger, &self.0.assignment.job.accounts);
        ledger.count(accounts, usage);
        let mut record = self.0.record.lock();
        *record.usage.get_or_insert_default() += usage;
        record.overdraft = ledger.overdraft(accounts);
    }

    async fn pass_on(&self, channel: Option<Channel>, text: String) {
        match channel {
            Some(Channel::Stdout) => self.0.record.lock().capture.stdout.push(&text),
            Some(Channel::Stderr) => self.0.record.lock().capture.stderr.push(&text),
            _ => {}
        }
        let event = match channel {
            Some(channel) => Event::Output { channel, text },
            None => Event::Reasoning { text },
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
        self.run().prepared.secrets.hide(&mut text);
        text
    }

    /// Hides the secrets in an event and sends it. Streamed text goes through `report` instead.
    pub(crate) async fn emit(&self, mut event: Event) {
        let secrets = &self.run().prepared.secrets;
        match &mut event {
            Event::UserTurn { text } => secrets.hide(text),
            Event::ToolResult { output, .. } => secrets.hide_in(output),
            Event::ToolCall { name, input, .. } => secrets.hide(name) | secrets.hide_in(input),
            Event::ApprovalAsked { tool, input, reason, preview, .. } => {
                secrets.hide(tool);
                secrets.hide_in(input);
                *preview = Preview::of(tool, input);
                reason.as_mut().is_some_and(|text| secrets.hide(text))
            }
            _ => false,
        };
        self.0.events.send(event).await;
    }
}
