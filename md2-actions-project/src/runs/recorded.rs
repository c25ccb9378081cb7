//! Follows a run through its files, whichever process has it or has had it.

use std::collections::{HashSet, VecDeque};

use md2_actions_core::Refusal;
use md2_actions_runner::{CatchUp, Event, Question, Status};

use super::{Followed, POLL};
use crate::Project;
use crate::state::{FeedLine, FeedReader};

#[derive(Debug)]
pub(super) struct Recorded {
    project: Project,
    run_id: String,
    feed: FeedReader,
    catch_up: CatchUp,
    /// The ids of the questions that the follower knows to be open.
    questions: HashSet<String>,
    ready: VecDeque<Followed>,
    has_read_record: bool,
    /// The length of the journal when the run last stopped, until it goes on.
    stopped_at: Option<u64>,
    is_over: bool,
}

impl Recorded {
    pub(super) fn new(project: &Project, run_id: &str) -> Result<Self, Refusal> {
        let action = project.bare_record(run_id)?.start.request.action;
        Ok(Self {
            project: project.clone(),
            run_id: run_id.into(),
            feed: project.journal().live.feed(run_id),
            catch_up: CatchUp::new(&project.catalog(), &action),
            questions: HashSet::new(),
            ready: VecDeque::new(),
            has_read_record: false,
            stopped_at: None,
            is_over: false,
        })
    }

    pub(super) async fn next(&mut self) -> Result<Option<Followed>, Refusal> {
        while self.ready.is_empty() && !self.is_over {
            self.look()?;
            if self.ready.is_empty() {
                tokio::time::sleep(POLL).await;
            }
        }
        Ok(self.ready.pop_front())
    }

    pub(super) async fn resumed(&self) {
        let has_grown = |length| Some(length) != self.stopped_at;
        while !self.project.journal().length(&self.run_id).is_ok_and(has_grown) {
            tokio::time::sleep(POLL * 5).await;
        }
    }

    fn look(&mut self) -> Result<(), Refusal> {
        let journal = self.project.journal();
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
        let open = questions.iter().map(|question| question.id.clone()).collect();
        let known = std::mem::replace(&mut self.questions, open);
        self.ready.extend(known.difference(&self.questions).cloned().map(Followed::Closed));
        let new = questions.into_iter().filter(|question| !known.contains(&question.id));
        self.ready.extend(new.map(Followed::Asked));
    }
}
