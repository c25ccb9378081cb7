//! Asks the person. The protocol has no request for free text, so that is typed into a file.

use std::time::Duration;

use gen_lsp_types::{MessageActionItem, MessageType, ShowMessageRequest, ShowMessageRequestParams};
use md2_actions_core::text::read_text;
use md2_actions_runner::flow::Answer;

use super::scratch::{ScratchFile, Stamp};
use super::{Editor, plain};
use crate::root::uri_of;

const DIVIDER: &str =
    "---- Write above this line, and save. Save without writing to give no answer. ----";
/// How often the answer file is polled. An editor reports saves only for the server's languages.
const POLL: Duration = Duration::from_millis(100);
const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(PartialEq)]
pub(crate) enum Unanswered {
    /// The person has closed the question.
    Dismissed,
    /// The editor has no way to show the question.
    Unable,
}

impl Editor {
    pub(crate) async fn confirm(&self, question: &str, options: &[String]) -> Option<Answer> {
        if !options.is_empty() {
            let labels: Vec<_> = options.iter().map(String::as_str).collect();
            return self
                .choose("question", question, &labels)
                .await
                .ok()
                .map(|index| Answer::choose(labels[index]));
        }
        match self.offer_buttons(question, &["Yes", "No"]).await {
            Ok(choice) => return Some(Answer::new(choice == 0)),
            Err(Unanswered::Dismissed) => return None,
            Err(Unanswered::Unable) => {}
        }
        let question = format!("{question}\n\nWrite yes or no. A remark may follow.");
        let answer = self.ask_in_file("question", &question, |text| {
            let (word, remark) =
                text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
            let is_yes = match &*word.trim_end_matches([',', '.', ':', '!']).to_lowercase() {
                "yes" | "y" => true,
                "no" | "n" => false,
                _ => return None,
            };
            Some(Answer::new(is_yes).with_text(remark.trim()))
        });
        answer.await.ok()
    }

    /// Asks the person to choose one of `labels`, and returns its index.
    pub(crate) async fn choose(
        &self,
        name: &str,
        question: &str,
        labels: &[&str],
    ) -> Result<usize, Unanswered> {
        let chosen = self.offer_buttons(question, labels).await;
        if chosen != Err(Unanswered::Unable) {
            return chosen;
        }
        let question = format!("{question}\n\nWrite one of these:\n{}", labels.join("\n"));
        let index = |text: &str| {
            let exact = labels.iter().position(|label| *label == text.trim());
            exact.or_else(|| {
                labels.iter().position(|label| label.to_lowercase() == text.trim().to_lowercase())
            })
        };
        self.ask_in_file(name, &question, index).await
    }

    pub(crate) async fn ask(&self, name: &str, question: &str) -> Result<String, Unanswered> {
        self.ask_in_file(name, question, |text| Some(text.into())).await
    }

    /// Asks with buttons, whatever capabilities the editor announces: Eglot has them without saying
    /// so. Helix refuses the request, which gives `Unable`.
    async fn offer_buttons(&self, question: &str, labels: &[&str]) -> Result<usize, Unanswered> {
        let button = |label: &&str| MessageActionItem { title: plain(label), ..Default::default() };
        let actions = Some(labels.iter().map(button).collect());
        let params =
            ShowMessageRequestParams { kind: MessageType::Info, message: plain(question), actions };
        let chosen =
            self.client.request::<ShowMessageRequest>(params).await.ok_or(Unanswered::Unable)?;
        let index =
            chosen.and_then(|button| labels.iter().position(|label| plain(label) == button.title));
        index.ok_or(Unanswered::Dismissed)
    }

    /// Waits until the file is saved with a text that `understand` accepts, or with none.
    async fn ask_in_file<T>(
        &self,
        name: &str,
        question: &str,
        understand: impl Fn(&str) -> Option<T>,
    ) -> Result<T, Unanswered> {
        let form = format!("\n{DIVIDER}\n{}\n", plain(question));
        let mut file = self.open_scratch(name, "txt", &form).await.ok_or(Unanswered::Unable)?;
        loop {
            let text = self.next_save(&mut file).await.ok_or(Unanswered::Dismissed)?;
            let text = text.replace("\r\n", "\n");
            let answer = text.split(DIVIDER).next().unwrap_or_default().trim_matches('\n');
            if answer.trim().is_empty() {
                return Err(Unanswered::Dismissed);
            }
            match understand(answer) {
                Some(answer) => return Ok(answer),
                None => self.tell(
                    MessageType::Warning,
                    "That is none of the choices. Change it, and save again.",
                ),
            }
        }
    }

    /// The file's text once it has been written again. `None` if its buffer is closed before that.
    async fn next_save(&self, file: &mut ScratchFile) -> Option<String> {
        let (uri, mut was_open, mut last) = (uri_of(&file.path), false, file.stamp);
        loop {
            tokio::time::sleep(POLL).await;
            let (stamp, is_open) = (Stamp::of(&file.path), self.buffers.get(&uri).is_some());
            if stamp == file.stamp && was_open && !is_open {
                return None;
            }
            // An editor may remove or empty a file while saving it, so wait until two polls agree.
            if stamp != file.stamp && stamp == last {
                file.stamp = stamp;
                return read_text(&file.path, MAX_ANSWER_BYTES).ok();
            }
            (was_open, last) = (was_open || is_open, stamp);
        }
    }
}
