//! Reasoning that a model prints between `<think>` and `</think>`, before its answer.
//!
//! Only a block at the start of a message counts. Later on, the tags are something that the answer
//! talks about.
//!
//! | The model prints | The answer is |
//! |---|---|
//! | `<think>Yes? No.</think>No` | `No` |
//! | `Yes? No.</think>No`, because its template opened the tag | `No`. The first part has streamed as answer by then. |
//! | `<think>Yes? Hm` | none: the step fails |
//! | `Write <think>x</think> first` | all of it, since only a block at the start counts |
//! | `The tag </think> ends it`, or the tag in code or JSON | all of it |

use md2_actions_plugin::Progress;
use serde::de::IgnoredAny;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// A whole message without its reasoning, or `None` if the reasoning never ends.
pub(super) fn answer_of(message: &str) -> Option<&str> {
    let mut answer = after_lone_close(message).unwrap_or(message);
    while let Some(thought) = answer.trim_start().strip_prefix(OPEN) {
        answer = thought.split_once(CLOSE)?.1.trim_start();
    }
    Some(answer)
}

/// Some chat templates put the opening tag in the prompt, so the model prints only the closing one.
fn after_lone_close(message: &str) -> Option<&str> {
    let (before, after) = message.split_once(CLOSE)?;
    let is_quoted = before.contains(OPEN)
        || is_in_sentence_or_code(before, after)
        || serde_json::from_str::<IgnoredAny>(message).is_ok();
    (!is_quoted).then(|| after.trim_start())
}

/// Whether a tag between these two texts is one that the answer mentions.
fn is_in_sentence_or_code(before: &str, after: &str) -> bool {
    let is_fence = |line: &&str| ["```", "~~~"].iter().any(|mark| line.trim().starts_with(mark));
    if before.lines().filter(is_fence).count() % 2 == 1 {
        return true;
    }
    let line = before.rsplit('\n').next().unwrap_or_default();
    if line.trim().is_empty() {
        // An indented line is code, and a lower-case word goes on with the tag's sentence.
        let next_word = after.strip_prefix(' ').unwrap_or_default();
        return line.len() >= 4 || next_word.starts_with(char::is_lowercase);
    }
    let is_in_quotes = ['`', '"'].iter().any(|&mark| line.matches(mark).count() % 2 == 1);
    let is_set_apart = line.ends_with([' ', '\'', '(', '*', '“', '‘']);
    let follows_sentence = line.trim_end().ends_with(['.', '?', '!']);
    (is_in_quotes && !after.starts_with('\n')) || (is_set_apart && !follows_sentence)
}

/// Splits a streamed message into reasoning and answer. A tag may be split between pieces.
///
/// A closing tag with no opening one cannot be foreseen, so the text before it is reported as
/// answer.
#[derive(Default)]
pub(super) struct Splitter {
    state: State,
    /// Text that may be the start of a tag.
    held: String,
    /// Blank text before the answer or a tag.
    blank: String,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum State {
    #[default]
    Start,
    Thought,
    AfterThought,
    Answer,
}

impl Splitter {
    pub(super) fn push(&mut self, piece: &str) -> Vec<Progress> {
        let text = std::mem::take(&mut self.held) + piece;
        let (mut rest, mut sorted) = (text.as_str(), Vec::new());
        while !rest.is_empty() {
            rest = match self.state {
                State::Start | State::AfterThought => self.look_for_open(rest),
                State::Thought => {
                    let (thought, rest) = self.look_for_close(rest);
                    sorted.push(Progress::Reasoning(thought.into()));
                    rest
                }
                State::Answer => {
                    sorted.push(Progress::Answer(std::mem::take(&mut self.blank) + rest));
                    ""
                }
            };
        }
        sorted
    }

    /// Ends the message, and returns the text that was held back.
    pub(super) fn finish(&mut self) -> Progress {
        let Self { state, held, blank } = std::mem::take(self);
        match state {
            State::Thought => Progress::Reasoning(held),
            _ => Progress::Answer(blank + &held),
        }
    }

    /// Returns the text that is still to be sorted.
    fn look_for_open<'a>(&mut self, text: &'a str) -> &'a str {
        let visible = text.trim_start();
        if self.state == State::Start {
            self.blank += &text[..text.len() - visible.len()];
        }
        if let Some(thought) = visible.strip_prefix(OPEN) {
            self.blank.clear();
            self.state = State::Thought;
            thought
        } else if OPEN.starts_with(visible) {
            self.held = visible.into();
            ""
        } else {
            self.state = State::Answer;
            visible
        }
    }

    /// Returns the reasoning, and the text that is still to be sorted.
    fn look_for_close<'a>(&mut self, text: &'a str) -> (&'a str, &'a str) {
        if let Some(parts) = text.split_once(CLOSE) {
            self.state = State::AfterThought;
            return parts;
        }
        let tag_start = text.rfind('<').filter(|&at| CLOSE.starts_with(&text[at..]));
        let (thought, held) = text.split_at(tag_start.unwrap_or(text.len()));
        self.held = held.into();
        (thought, "")
    }
}
