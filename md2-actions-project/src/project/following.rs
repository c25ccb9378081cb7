//! Follows a run that any process has under way, or has had.

use std::collections::VecDeque;
use std::time::Duration;

use md2_actions_core::Refusal;
use md2_actions_runner::CatchUp;
use md2_actions_runner::flow::Question;
use md2_actions_runner::{Event, Status};

use super::Project;
use crate::state::{FeedLine, FeedReader};

const POLL: Duration = Duration::from_millis(40);

/// What a [`Follower`] learns.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Followed {
    /// One of the run's events. An attempt that ended before it could be followed has only its
    /// start, its output and its end. [`Event::RunEnded`] comes whenever the run stops.
    Event(Event),
    /// Some output is left out here, because it came too fast or too long ago.
    Gap,
    /// All that waits for a person has changed to this. [`Project::answer`] takes the answers.
    Questions(Vec<Question>),
}

/// Reads a run's events from its start. It never holds the run up, and dropping it changes nothing.
#[derive(Debug)]
pub struct Follower {
    project: Project,
    run_id: String,
    feed: FeedReader,
    catch_up: CatchUp,
    questions: Vec<Question>,
    ready: VecDeque<Followed>,
    has_read_record: bool,
    /// The length of the journal when the run last stopped, until it goes on.
    stopped_at: Option<u64>,
    is_over: bool,
}

impl Project {
    /// Follows a run, whichever process has it.
    ///
    /// # Errors
    /// If there is no such run, or its journal cannot be read.
    pub fn follow(&self, run_id: &str) -> Result<Follower, Refusal> {
        let action = self.bare_record(run_id)?.start.request.action;
        Ok(Follower {
            project: self.clone(),
            run_id: run_id.into(),
            feed: self.0.journal.live.feed(run_id),
            catch_up: CatchUp::new(&self.catalog(), &action),
            questions: Vec::new(),
            ready: VecDeque::new(),
            has_read_record: false,
            stopped_at: None,
            is_over: false,
        })
    }
}

impl Follower {
    /// Waits for the next news. It is `None` after the run's end. A run that stops to wait for an
    /// answer is followed on, once any process has given that.
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Errors
    /// If the journal can no longer be read.
    pub async fn next(&mut self) -> Result<Option<Followed>, Refusal> {
        while self.ready.is_empty() && !self.is_over {
            self.look()?;
            if self.ready.is_empty() {
                tokio::time::sleep(POLL).await;
            }
        }
        Ok(self.ready.pop_front())
    }

    fn look(&mut self) -> Result<(), Refusal> {
        let journal = &self.project.0.journal;
        // This is asked first, so that the lines of a run that has stopped are all there.
        let is_live = journal.is_live(&self.run_id);
        let length = journal.length(&self.run_id).ok();
        if self.stopped_at.is_some() && self.stopped_at == length {
            return Ok(());
        }
        self.stopped_at = None;
        let questions = is_live.then(|| journal.live.questions(&self.run_id));

        let lines = self.feed.read();
        let has_more = matches!(lines.last(), Some(FeedLine::End));
        self.pass_on(lines)?;
        match questions {
            _ if has_more => {}
            Some(questions) => self.set_questions(questions),
            None => self.stop(length)?,
        }
        Ok(())
    }

    fn pass_on(&mut self, lines: Vec<FeedLine>) -> Result<(), Refusal> {
        // Only the record has the attempts that ended before this file began.
        if !self.has_read_record || matches!(lines.first(), Some(FeedLine::File(_))) {
            let ahead = lines.iter().filter_map(|line| match line {
                FeedLine::Event(event) => Some(event),
                _ => None,
            });
            let record = self.project.record(&self.run_id)?;
            let earlier = self.catch_up.catch_up(&record, &Vec::from_iter(ahead));
            self.ready.extend(earlier.into_iter().map(Followed::Event));
            self.has_read_record = true;
        }
        for line in lines {
            match line {
                FeedLine::Event(event) if self.catch_up.admit(&event) => {
                    self.ready.push_back(Followed::Event(event))
                }
                FeedLine::Gap => self.ready.push_back(Followed::Gap),
                _ => {}
            }
        }
        Ok(())
    }

    fn stop(&mut self, length: Option<u64>) -> Result<(), Refusal> {
        let record = self.project.record(&self.run_id)?;
        if record.status == Status::Running {
            return Ok(());
        }
        self.ready.extend(self.catch_up.catch_up(&record, &[]).into_iter().map(Followed::Event));
        (self.is_over, self.stopped_at) = (record.status != Status::Waiting, length);
        self.set_questions(record.questions.clone());
        self.ready.push_back(Followed::Event(Event::run_ended(record.into())));
        Ok(())
    }

    fn set_questions(&mut self, questions: Vec<Question>) {
        if questions != self.questions {
            self.questions.clone_from(&questions);
            self.ready.push_back(Followed::Questions(questions));
        }
    }
}
