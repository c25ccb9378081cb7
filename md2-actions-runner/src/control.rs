use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use crate::watched::Watched;
use crate::{Answer, Next, Question, QuestionKind};

/// A handle to cancel a run and to answer what it asks. No method waits, and none has any effect
/// after the run's end.
///
/// That of a [`Batch`](crate::Batch) stands for all of its runs.
#[derive(Debug, Clone, Default)]
pub struct Control(Arc<Watched<State>>);

/// The level of `cancels` that stops a `finally`.
pub(crate) const FORCED: u32 = 2;

#[derive(Debug, Default)]
struct State {
    /// 0, 1 after a cancel, or [`FORCED`].
    cancels: u32,
    are_questions_postponed: bool,
    /// All that waits for a person, by its id, with a number that tells the order of asking.
    open: HashMap<String, (u64, Question)>,
    /// The answers that the run has yet to take.
    approvals: HashMap<u64, Decision>,
    replies: VecDeque<(String, Answer)>,
    inputs: VecDeque<Next>,
    /// The last number of a question. The runs of a batch share it.
    last_number: Arc<AtomicU64>,
    /// The runs of a batch.
    members: Vec<Weak<Watched<State>>>,
}

/// The answer to a request for approval.
#[derive(Debug, Clone)]
pub(crate) struct Decision {
    pub(crate) answer: Answer,
    /// Whether it came through [`Control::reply`], so that the events' reader may still be asking.
    pub(crate) is_from_elsewhere: bool,
}

/// What a driver hears from its control.
pub(crate) enum Signal {
    Cancel,
    Reply(String, Answer),
    /// Nobody answers questions any more.
    Postponed,
}

impl Control {
    /// Stops the current steps, and runs no further ones. A queued run leaves the queue.
    ///
    /// A flow still runs its `finally`, however often this is called.
    pub fn cancel(&self) {
        self.update_all(|state| state.cancels = state.cancels.max(1));
    }

    /// Cancels the run, and stops its `finally` too. The report then has a warning.
    pub fn force_cancel(&self) {
        self.update_all(|state| state.cancels = FORCED);
    }

    /// Sends a message to the live session, as soon as it waits for one.
    pub fn send(&self, text: impl Into<String>) {
        self.give_input(Next::Message(text.into()));
    }

    /// Ends the live session once it has answered what was sent, and lets the chain go on.
    pub fn finish(&self) {
        self.give_input(Next::Finish);
    }

    /// Answers an [`Event::ApprovalAsked`](crate::Event::ApprovalAsked). Returns whether it was open.
    ///
    /// The decision is a `bool`, or an [`Answer`] with a remark such as the reason for a no.
    pub fn answer(&self, id: u64, decision: impl Into<Answer>) -> bool {
        let answer = decision.into();
        self.any(|state| {
            let asked = state
                .find(|number, question| number == id && question.kind == QuestionKind::Approval);
            asked.is_some_and(|id| state.settle(&id, answer.clone(), false))
        })
    }

    /// All that waits for a person now, oldest first: questions, approvals and turns.
    pub fn questions(&self) -> Vec<Question> {
        let mut open = Vec::new();
        for control in self.family() {
            control.0.read(|state| open.extend(state.open.values().cloned()));
        }
        open.sort_unstable_by_key(|(number, _)| *number);
        open.into_iter().map(|(_, question)| question).collect()
    }

    /// Answers any of the [`questions`](Self::questions) by its id, which for an `ask` is that of its
    /// [`Event::QuestionAsked`](crate::Event::QuestionAsked). Returns whether it was open,
    /// and has [accepted](Question::accept) the answer.
    ///
    /// For a turn, the text of a yes is the message. Any other answer finishes the session.
    pub fn reply(&self, id: &str, answer: Answer) -> bool {
        self.any(|state| state.settle(id, answer.clone(), true))
    }

    /// Says that nobody answers this one of the [`questions`](Self::questions): an approval is denied,
    /// a live session finishes, and the question of an `ask` leaves the run waiting.
    pub fn dismiss(&self, question: &Question) {
        match question.kind {
            QuestionKind::Question => self.postpone_questions(),
            QuestionKind::Approval | QuestionKind::Turn => {
                self.reply(&question.id, Answer::nobody());
            }
        }
    }

    /// Says that nobody will answer questions now, though the request was interactive.
    ///
    /// The run then stops as [`Status::Waiting`](crate::Status::Waiting) once only questions are left.
    pub fn postpone_questions(&self) {
        self.update_all(|state| state.are_questions_postponed = true);
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.cancels() > 0
    }

    /// A control for one run of this batch. What is done to it leaves the other runs alone.
    pub(crate) fn new_member(&self) -> Self {
        self.0.update(|batch| {
            let member = Arc::new(Watched::new(State {
                cancels: batch.cancels,
                are_questions_postponed: batch.are_questions_postponed,
                inputs: std::mem::take(&mut batch.inputs),
                last_number: batch.last_number.clone(),
                ..State::default()
            }));
            batch.members.retain(|member| member.strong_count() > 0);
            batch.members.push(Arc::downgrade(&member));
            Self(member)
        })
    }

    fn members(&self) -> Vec<Self> {
        self.0.read(|state| state.members.iter().filter_map(Weak::upgrade).map(Self).collect())
    }

    fn family(&self) -> impl Iterator<Item = Self> {
        std::iter::once(self.clone()).chain(self.members())
    }

    fn update_all(&self, change: impl Fn(&mut State)) {
        // A member that joins after this has inherited the change.
        self.0.update(&change);
        self.members().iter().for_each(|member| member.0.update(&change));
    }

    fn any(&self, settle: impl Fn(&mut State) -> bool) -> bool {
        self.family().any(|control| control.0.update(&settle))
    }

    /// Gives an input to the session that has waited longest, or else to the next that will.
    fn give_input(&self, input: Next) {
        let waiting_since =
            |control: &Self| control.0.read(|state| state.turn().map(|id| state.open[&id].0));
        let members = self.members();
        let waiting = members.iter().filter_map(|member| Some((waiting_since(member)?, member)));
        let first = waiting.min_by_key(|(number, _)| *number).map(|(_, member)| member);
        first.or(members.first()).unwrap_or(self).0.update(|state| {
            state.turn().and_then(|id| state.open.remove(&id));
            state.inputs.push_back(input);
        });
    }

    pub(crate) fn are_questions_postponed(&self) -> bool {
        self.0.read(|state| state.are_questions_postponed)
    }

    pub(crate) fn cancels(&self) -> u32 {
        self.0.read(|state| state.cancels)
    }

    pub(crate) async fn cancelled(&self, times: u32) {
        self.0.wait(|state| (state.cancels >= times).then_some(())).await;
    }

    /// Waits for a reply, for a cancel beyond the `cancels` already seen, or for questions to be
    /// postponed.
    pub(crate) async fn signal(&self, cancels: u32, is_attended: bool) -> Signal {
        let news = |state: &mut State| {
            if let Some((id, answer)) = state.replies.pop_front() {
                return Some(Signal::Reply(id, answer));
            }
            if state.cancels > cancels {
                return Some(Signal::Cancel);
            }
            (is_attended && state.are_questions_postponed).then_some(Signal::Postponed)
        };
        self.0.wait(news).await
    }

    /// Opens a question until it is answered or the result is dropped.
    pub(crate) fn ask(&self, question: Question) -> Asked {
        let id = question.id.clone();
        let number = self.0.update(|state| {
            let number = state.last_number.fetch_add(1, Ordering::Relaxed) + 1;
            // A turn needs nobody if its message was sent ahead.
            if question.kind != QuestionKind::Turn || state.inputs.is_empty() {
                state.open.insert(id.clone(), (number, question));
            }
            number
        });
        Asked { control: self.clone(), id, number }
    }

    /// Closes all of these questions and returns true, unless one has just been answered.
    pub(crate) fn close_unanswered<'a>(
        &self,
        mut ids: impl Iterator<Item = &'a String> + Clone,
    ) -> bool {
        self.0.update(|state| {
            let are_open = ids.clone().all(|id| state.open.contains_key(id));
            are_open && ids.all(|id| state.open.remove(id).is_some())
        })
    }

    pub(crate) async fn next_input(&self) -> Next {
        self.0.wait(|state| state.inputs.pop_front()).await
    }

    /// Drops the unread inputs of a live session that has ended, so the next session does not get
    /// them.
    pub(crate) fn discard_inputs(&self) {
        self.0.update(|state| state.inputs.clear());
    }
}

impl State {
    fn find(&self, is_wanted: impl Fn(u64, &Question) -> bool) -> Option<String> {
        let found = self.open.values().find(|(number, question)| is_wanted(*number, question));
        found.map(|(_, question)| question.id.clone())
    }

    /// The id of the open turn. A run has one live session at a time.
    fn turn(&self) -> Option<String> {
        self.find(|_, question| question.kind == QuestionKind::Turn)
    }

    fn settle(&mut self, id: &str, answer: Answer, is_from_elsewhere: bool) -> bool {
        let Some(Ok(answer)) = self.open.get(id).map(|(_, question)| question.accept(answer))
        else {
            return false;
        };
        let Some((number, question)) = self.open.remove(id) else { return false };
        match question.kind {
            QuestionKind::Question => self.replies.push_back((question.id, answer)),
            QuestionKind::Approval => {
                self.approvals.insert(number, Decision { answer, is_from_elsewhere });
            }
            QuestionKind::Turn if answer.approved && !answer.text.trim().is_empty() => {
                self.inputs.push_back(Next::Message(answer.text));
            }
            QuestionKind::Turn => self.inputs.push_back(Next::Finish),
        }
        true
    }
}

/// A question that can be answered until this is dropped.
pub(crate) struct Asked {
    control: Control,
    id: String,
    /// An approval has this as its id in events.
    pub(crate) number: u64,
}

impl Asked {
    /// Waits for the answer to a request for approval.
    pub(crate) async fn decision(&self) -> Decision {
        self.control.0.wait(|state| state.approvals.remove(&self.number)).await
    }
}

impl Drop for Asked {
    fn drop(&mut self) {
        self.control.0.update(|state| {
            state.open.remove(&self.id);
            state.approvals.remove(&self.number);
        });
    }
}
