//! What a run wants from the person at stdin: turns, approvals and answers, one at a time.

use std::collections::VecDeque;
use std::io::{BufRead, Write, stderr, stdin};
use std::sync::Arc;

use async_channel::Sender;
use md2_actions_runner::{Answer, Question, QuestionKind};
use parking_lot::Mutex;

use super::ask::is_terminal;
use crate::view::{self, DIM, paint};

const ONLY_ALWAYS: &str = "The agent cannot allow it just once: a for always, or n and then any reason. The default is n.";

/// Queues a run's questions, and reads stdin for them on one thread. With a reader for each, that of
/// a withdrawn question would take a line meant for the next.
#[derive(Clone)]
pub(super) struct InputQueue {
    /// It gets each question with its answer, or with `None` for the end of input.
    answers: Sender<(Question, Option<Answer>)>,
    is_silent: bool,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The person sees only the first.
    open: VecDeque<Question>,
    is_reading: bool,
    /// Whether input was waiting as the run began, which a script means for the first question.
    has_early_answer: bool,
}

impl InputQueue {
    pub(super) fn new(answers: Sender<(Question, Option<Answer>)>, is_silent: bool) -> Self {
        let state = State::default();
        Self { answers, is_silent, state: Arc::new(state.into()) }
    }

    /// Lets what has been typed already answer the first question.
    pub(super) fn accept_typed_input(&self) {
        self.state.lock().has_early_answer = has_typed_input();
    }

    pub(super) fn is_occupied(&self) -> bool {
        !self.state.lock().open.is_empty()
    }

    pub(super) fn add(&self, question: Question) {
        let mut state = self.state.lock();
        state.open.push_back(question);
        if state.open.len() == 1 {
            self.show_first(&mut state);
        }
        if !std::mem::replace(&mut state.is_reading, true) {
            let queue = self.clone();
            std::thread::spawn(move || while queue.take(read_line().as_deref()) {});
        }
    }

    /// Stops asking a question. Returns its kind, if it was still to be answered here.
    pub(super) fn withdraw(&self, id: &str) -> Option<QuestionKind> {
        let mut state = self.state.lock();
        let index = state.open.iter().position(|question| question.id == id)?;
        let question = state.open.remove(index)?;
        if index == 0 {
            if is_terminal() {
                // The cursor is still after its prompt.
                view::note("");
            }
            self.show_first(&mut state);
        }
        Some(question.kind)
    }

    fn show_first(&self, state: &mut State) {
        let Some(question) = state.open.front() else { return };
        if question.kind == QuestionKind::Turn {
            if !self.is_silent {
                prompt("Your turn. The end of input (Ctrl-D) finishes.");
            }
            return;
        }
        // What was typed before a question is shown must not approve it unseen.
        if !std::mem::take(&mut state.has_early_answer) {
            drop_typed_input();
        }
        let Some(call) = &question.call else {
            view::note(&view::question_text(question));
            return prompt(match question.options.is_empty() {
                true => "y or n, and then any remark. Ctrl-D leaves the run waiting.",
                false => {
                    "An option or its number, or n, and then any remark. Ctrl-D leaves the run waiting."
                }
            });
        };
        view::note(&view::approval(&call.tool, call.reason.as_deref(), &call.preview()));
        prompt(match call.can_last {
            _ if call.must_last => ONLY_ALWAYS,
            true => "y, a for always, or n and then any reason. The default is n.",
            false => "y, or n and then any reason. The default is n.",
        });
    }

    /// Answers the first question with a line, or with the end of input. Returns whether to read
    /// another line.
    fn take(&self, line: Option<&str>) -> bool {
        let mut state = self.state.lock();
        if line.is_none() && is_terminal() {
            // Ctrl-D leaves the cursor after the prompt.
            view::note("");
        }
        if let Some(question) = state.open.front() {
            let offers_always = question.call.as_ref().is_some_and(|call| call.can_last);
            let must_last = question.call.as_ref().is_some_and(|call| call.must_last);
            let answer = match (question.kind, line) {
                (QuestionKind::Turn, Some("")) => {
                    self.show_first(&mut state);
                    return true;
                }
                (QuestionKind::Turn, line) => {
                    Some(Answer::new(true).with_text(line.unwrap_or_default()))
                }
                (_, Some(line))
                    if offers_always && matches!(&*line.trim().to_lowercase(), "a" | "always") =>
                {
                    Some(Answer::always())
                }
                (_, Some(line)) if must_last && answer_in(line).is_some_and(|it| it.approved) => {
                    prompt(ONLY_ALWAYS);
                    return true;
                }
                (QuestionKind::Approval, line) => line.and_then(answer_in).or(Some(false.into())),
                (QuestionKind::Question, Some(line)) if !question.options.is_empty() => {
                    let Some(answer) =
                        choice_in(line, question).or(answer_in(line).filter(|it| !it.approved))
                    else {
                        prompt("Begin with an option, its number, or n.");
                        return true;
                    };
                    Some(answer)
                }
                (QuestionKind::Question, Some(line)) if answer_in(line).is_none() => {
                    prompt("Begin with y or n.");
                    return true;
                }
                (QuestionKind::Question, line) => line.and_then(answer_in),
            };
            let _ = self.answers.send_blocking((question.clone(), answer));
        }
        state.open.pop_front();
        if line.is_none() {
            state.open.retain(|question| question.kind != QuestionKind::Question);
        }
        self.show_first(&mut state);
        state.is_reading = !state.open.is_empty();
        state.is_reading
    }
}

fn prompt(hint: &str) {
    view::note(&paint(DIM, hint));
    if is_terminal() {
        let _ = stderr().write_all(b"> ");
    }
}

fn has_typed_input() -> bool {
    #[cfg(unix)]
    return rustix::io::ioctl_fionread(stdin()).is_ok_and(|bytes| bytes > 0);
    #[cfg(not(unix))]
    false
}

fn drop_typed_input() {
    #[cfg(unix)]
    let _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
}

fn read_line() -> Option<String> {
    let line = stdin().lock().split(b'\n').next()?.ok()?;
    Some(String::from_utf8_lossy(&line).trim_end().into())
}

/// Reads an option or its number, and the remark after it. An option may be a number too, and goes first.
fn choice_in(line: &str, question: &Question) -> Option<Answer> {
    let (word, remark) = line.trim().split_once([' ', ',', ':']).unwrap_or((line.trim(), ""));
    let numbered = || question.options.get(word.parse::<usize>().ok()?.checked_sub(1)?);
    let first =
        || Some(Answer::choose(question.option(word).or_else(numbered)?).with_text(remark.trim()));
    question.option(line).map(Answer::choose).or_else(first)
}

/// Reads `y`, `yes`, `n` or `no`, and the remark after it.
fn answer_in(line: &str) -> Option<Answer> {
    let (word, remark) = line.trim().split_once([' ', ',', ':']).unwrap_or((line.trim(), ""));
    let approved = match &*word.to_lowercase() {
        "y" | "yes" => true,
        "n" | "no" => false,
        _ => return None,
    };
    Some(Answer::new(approved).with_text(remark.trim()))
}
