//! What a run wants from the person at stdin: turns, approvals and answers, one at a time.

use std::collections::VecDeque;
use std::io::{BufRead, Write, stderr, stdin};
use std::sync::Arc;

use async_channel::Sender;
use md2_actions_runner::flow::{Answer, Question, QuestionKind};
use md2_actions_runner::{Control, Event};
use parking_lot::Mutex;

use super::ask::is_terminal;
use crate::view::{self, BOLD, DIM, clean_lines, paint};

/// Queues a run's requests for input, and reads stdin for them on one thread. With a reader for
/// each, that of a withdrawn request would take a line meant for the next.
#[derive(Clone)]
pub(super) struct InputQueue {
    recipient: Recipient,
    is_silent: bool,
    state: Arc<Mutex<State>>,
}

#[derive(Clone)]
enum Recipient {
    Run(Control),
    /// It gets each answer with its question's id, or `None` for the end of input.
    Follower(Sender<(String, Option<Answer>)>),
}

#[derive(Default)]
struct State {
    /// The open requests, each with the id of its step or its question. The person sees only the first.
    requests: VecDeque<(Arc<str>, Request)>,
    /// The step that has the live session.
    live_session: Arc<str>,
    is_reading: bool,
    /// Whether input was waiting as the run began, which a script means for the first request.
    has_early_answer: bool,
}

enum Request {
    Turn,
    Approval { id: u64, text: String, offers_always: bool },
    Question { text: String },
}

impl InputQueue {
    pub(super) fn new(control: Control, is_silent: bool) -> Self {
        let state = State { has_early_answer: has_typed_input(), ..State::default() };
        Self { recipient: Recipient::Run(control), is_silent, state: Arc::new(state.into()) }
    }

    pub(super) fn for_follower(answers: Sender<(String, Option<Answer>)>) -> Self {
        Self { recipient: Recipient::Follower(answers), is_silent: false, state: Arc::default() }
    }

    pub(super) fn is_occupied(&self) -> bool {
        !self.state.lock().requests.is_empty()
    }

    /// Whether an event can add or withdraw a request for input.
    pub(super) fn needs(event: &Event) -> bool {
        !matches!(event, Event::Output { .. } | Event::Reasoning { .. })
    }

    pub(super) fn on_event(&self, event: &Event) {
        let step = Arc::from(event.step_id().unwrap_or_default());
        match event {
            Event::UserTurn { live: true, .. } => {
                // The message may have come from another process.
                self.withdraw(|own, request| *own == *step && matches!(request, Request::Turn));
                self.state.lock().live_session = step;
            }
            Event::WaitingForInput => {
                let step = self.state.lock().live_session.clone();
                self.add(step, Request::Turn);
            }
            Event::ApprovalAsked { id, .. } if !is_terminal() => {
                if let Recipient::Run(control) = &self.recipient {
                    control.answer(*id, Answer::nobody());
                }
            }
            Event::ApprovalAsked { id, tool, reason, preview, offers_always, .. } => {
                let text = view::approval(tool, reason.as_deref(), preview);
                self.add(step, Request::Approval { id: *id, text, offers_always: *offers_always });
            }
            Event::QuestionAsked { text, .. } if super::follow::can_ask() => {
                self.add(step, Request::Question { text: text.clone() });
            }
            Event::ApprovalWithdrawn { id: gone, .. } => {
                self.withdraw(
                    |_, request| matches!(request, Request::Approval { id, .. } if id == gone),
                );
            }
            Event::StepEnded { .. } => self.withdraw(|own, _| *own == *step),
            _ => {}
        }
    }

    /// For a follower: asks what is `open` and was not `known`, and stops asking what is gone.
    pub(super) fn set_questions(&self, known: &[Question], open: &[Question]) {
        self.withdraw(|id, _| open.iter().all(|question| question.id != id));
        for question in open.iter().filter(|question| !known.contains(question)) {
            let request = match question.kind {
                QuestionKind::Turn => Request::Turn,
                _ => Request::Question { text: question.text.clone() },
            };
            self.add(question.id.as_str().into(), request);
        }
    }

    fn add(&self, step: Arc<str>, request: Request) {
        let mut state = self.state.lock();
        state.requests.push_back((step, request));
        if state.requests.len() == 1 {
            self.show_first(&mut state);
        }
        if !std::mem::replace(&mut state.is_reading, true) {
            let input_queue = self.clone();
            std::thread::spawn(move || while input_queue.take(read_line().as_deref()) {});
        }
    }

    fn withdraw(&self, is_gone: impl Fn(&str, &Request) -> bool) {
        let mut state = self.state.lock();
        let was_shown =
            state.requests.front().is_some_and(|(step, request)| is_gone(step, request));
        state.requests.retain(|(step, request)| !is_gone(step, request));
        if was_shown {
            self.show_first(&mut state);
        }
    }

    fn show_first(&self, state: &mut State) {
        // What was typed before a request is shown must not approve it unseen.
        if !matches!(state.requests.front(), None | Some((_, Request::Turn)))
            && !std::mem::take(&mut state.has_early_answer)
        {
            drop_typed_input();
        }
        match state.requests.front().map(|(_, request)| request) {
            Some(Request::Turn) if !self.is_silent => {
                prompt("Your turn. The end of input (Ctrl-D) finishes.")
            }
            Some(Request::Approval { text, offers_always, .. }) => {
                view::note(text);
                prompt(match offers_always {
                    true => "y, a for always, or n and then any reason. The default is n.",
                    false => "y, or n and then any reason. The default is n.",
                });
            }
            Some(Request::Question { text }) => {
                view::note(&format!("{} {}", paint(BOLD, "?"), clean_lines(text)));
                prompt("y or n, and then any remark. Ctrl-D leaves the run waiting.");
            }
            _ => {}
        }
    }

    /// Answers the first request with a line, or with the end of input. Returns whether to read
    /// another line.
    fn take(&self, line: Option<&str>) -> bool {
        let mut state = self.state.lock();
        if line.is_none() && is_terminal() {
            // Ctrl-D leaves the cursor after the prompt.
            view::note("");
        }
        if let Some((id, request)) = state.requests.front() {
            let answer = match (request, line) {
                (Request::Turn, Some("")) => {
                    self.show_first(&mut state);
                    return true;
                }
                (Request::Turn, line) => {
                    Some(Answer::new(true).with_text(line.unwrap_or_default()))
                }
                (Request::Approval { offers_always: true, .. }, Some(line))
                    if matches!(&*line.trim().to_lowercase(), "a" | "always") =>
                {
                    Some(Answer::always())
                }
                (Request::Approval { .. }, line) => {
                    line.and_then(answer_in).or(Some(Answer::new(false)))
                }
                (Request::Question { .. }, Some(line)) if answer_in(line).is_none() => {
                    prompt("Begin with y or n.");
                    return true;
                }
                (Request::Question { .. }, line) => line.and_then(answer_in),
            };
            self.recipient.give(id, request, answer);
        }
        state.requests.pop_front();
        if line.is_none() {
            state.requests.retain(|(_, request)| !matches!(request, Request::Question { .. }));
        }
        self.show_first(&mut state);
        state.is_reading = !state.requests.is_empty();
        state.is_reading
    }
}

impl Recipient {
    fn give(&self, id: &str, request: &Request, answer: Option<Answer>) {
        match (self, request, answer) {
            (Self::Follower(answers), _, answer) => {
                drop(answers.send_blocking((id.into(), answer)))
            }
            (Self::Run(control), _, None) => control.postpone_questions(),
            (Self::Run(control), Request::Turn, Some(answer)) if answer.text.is_empty() => {
                control.finish()
            }
            (Self::Run(control), Request::Turn, Some(answer)) => control.send(answer.text),
            (Self::Run(control), Request::Approval { id, .. }, Some(answer)) => {
                _ = control.answer(*id, answer)
            }
            (Self::Run(control), Request::Question { .. }, Some(answer)) => {
                _ = control.reply(id, answer)
            }
        }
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
