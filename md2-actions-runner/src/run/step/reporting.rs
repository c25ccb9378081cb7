//! From an executor's progress to events, with the run's secrets hidden.

use super::LiveStep;
use crate::{Channel, Event, Output, Progress};

/// For each stream, the suffix that is held back because it may be the start of a secret.
#[derive(Default)]
pub(super) struct Held([String; 4]);

/// The streams of text, in the order of [`Held`].
const STREAMS: [fn(String) -> Progress; 4] =
    [Progress::Stdout, Progress::Stderr, Progress::Answer, Progress::Reasoning];

impl LiveStep {
    pub(super) async fn take_progress(&self, mut progress: Progress) {
        let secrets = self.run().secrets();
        match progress {
            Progress::Stdout(text) => {
                self.record.lock().capture.stdout.push(&text);
                return self.stream(0, text).await;
            }
            Progress::Stderr(text) => {
                self.record.lock().capture.stderr.push(&text);
                return self.stream(1, text).await;
            }
            Progress::Answer(text) => return self.stream(2, text).await,
            Progress::Reasoning(text) => return self.stream(3, text).await,
            Progress::ToolCall { ref mut name, ref mut input, .. } => {
                secrets.hide(name);
                secrets.hide_in(input);
            }
            Progress::ToolResult { ref mut output, .. } => {
                secrets.hide_in(output);
            }
            Progress::Usage(usage) => self.count(usage),
            // They are announced once, when the attempt has ended.
            Progress::FilesChanged(files) => {
                return self.record.lock().changed_files.get_or_insert_default().extend(files);
            }
            Progress::Session(ref id) => {
                self.record.lock().conversation.get_or_insert_default().session = Some(id.clone());
            }
            Progress::NotUtf8(Channel::Stderr) => {
                self.record.lock().capture.stderr.is_not_utf8 = true
            }
            Progress::NotUtf8(_) => self.record.lock().capture.stdout.is_not_utf8 = true,
            _ => return,
        }
        self.pass_on(progress).await;
    }

    /// All that has been printed so far.
    pub(crate) fn printed(&self) -> Output {
        self.record.lock().capture.printed()
    }

    pub(crate) fn clear_printed(&self) {
        self.record.lock().capture.replace("", "", true);
    }

    /// Takes what a layer says was printed. `is_new` if none of it has been reported.
    pub(crate) async fn set_printed(
        &self,
        stdout: String,
        stderr: String,
        exact: bool,
        is_new: bool,
    ) {
        {
            let capture = &mut self.record.lock().capture;
            let is_same = matches!(capture.printed(), Output::Printed { stdout: out, stderr: err, .. } if out == stdout && err == stderr);
            if is_same {
                return;
            }
            capture.replace(&stdout, &stderr, exact);
        }
        for (stream, text) in
            [stdout, stderr].into_iter().enumerate().filter(|(_, text)| is_new && !text.is_empty())
        {
            self.stream(stream, text).await;
        }
    }

    async fn stream(&self, stream: usize, piece: String) {
        let was_empty = piece.is_empty();
        let text =
            self.run().secrets().hide_in_stream(&mut self.record.lock().held.0[stream], piece);
        if was_empty || !text.is_empty() {
            self.pass_on(STREAMS[stream](text)).await;
        }
    }

    fn count(&self, usage: crate::Usage) {
        let (usage_tracker, budgets) = (&self.run().usage_tracker, &self.job_context.job.budgets);
        usage_tracker.count(budgets, usage);
        let mut record = self.record.lock();
        *record.usage.get_or_insert_default() += usage;
        record.exceeded = usage_tracker.exceeded(budgets);
        // An executor that never yields must see this before its next request.
        if record.exceeded.is_some() {
            self.stop();
        }
    }

    /// Sends the event for progress whose secrets are hidden.
    pub(crate) async fn pass_on(&self, progress: Progress) {
        if let Some(event) = Event::of_progress(self.id(), progress) {
            self.emit(event).await;
        }
    }

    /// Sends the held-back suffix of each stream, once no more text can follow it.
    pub(crate) async fn release_held_text(&self) {
        let held = std::mem::take(&mut self.record.lock().held);
        for (progress, text) in STREAMS.into_iter().zip(held.0).filter(|(_, text)| !text.is_empty())
        {
            self.pass_on(progress(self.hidden(&text))).await;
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
        self.record.lock().has_masked_input |= has_secret;
    }

    /// Sends an event whose secrets are hidden.
    pub(crate) async fn emit(&self, event: Event) {
        self.events.send(event).await;
        self.break_silence();
    }
}
