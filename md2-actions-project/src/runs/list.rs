//! The runs that a window lists, kept up to date.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::SystemTime;

use md2_actions_core::Refusal;
use md2_actions_runner::{Question, Status};

use crate::{HistoryQuery, Project, RunSummary, io_refusal};

/// How many new runs one refresh can find.
const NEWEST: usize = 200;

/// Each run of any process that is under way or waits, and those that ended last.
#[derive(Debug)]
pub struct RunList {
    project: Project,
    ended: usize,
    known: BTreeMap<String, Known>,
    /// The length of each of the newest journals. There are none before the first refresh.
    lengths: Option<HashMap<String, u64>>,
    /// When a run had last begun or stopped, as those were measured.
    measured_after: Option<SystemTime>,
}

/// A run, with all that waits for a person in it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ListedRun {
    /// The run.
    pub summary: RunSummary,
    /// Its open questions, approvals and turns.
    pub questions: Vec<Question>,
}

#[derive(Debug)]
struct Known {
    run: ListedRun,
    /// The length of the journal that it was read from.
    length: u64,
}

impl Project {
    /// A list of the runs that are under way or wait, and of the last `ended` others.
    pub fn run_list(&self, ended: usize) -> RunList {
        RunList {
            project: self.clone(),
            ended,
            known: BTreeMap::new(),
            lengths: None,
            measured_after: None,
        }
    }

    /// One run, as a [`RunList`] has it.
    ///
    /// # Errors
    /// If there is no such run, or its journal cannot be read.
    pub fn listed_run(&self, run_id: &str) -> Result<ListedRun, Refusal> {
        let journal = self.journal();
        let mut summary = journal
            .summary(run_id)
            .map_err(|error| io_refusal(format_args!("the run {run_id} cannot be read"), &error))?;
        // A running journal is long and still grows, so it is not added up at each look.
        if summary.status != Status::Running {
            journal.complete(&mut summary);
        }
        let questions = match summary.status {
            Status::Running => journal.live.questions(run_id),
            Status::Waiting => self.bare_record(run_id)?.questions,
            _ => Vec::new(),
        };
        Ok(ListedRun { summary, questions })
    }
}

impl RunList {
    /// The runs as they are now, newest first. It reads only the journals that have changed, so it
    /// can be called several times a second.
    ///
    /// # Errors
    /// If the history cannot be listed.
    pub fn refresh(&mut self) -> Result<Vec<&ListedRun>, Refusal> {
        for run_id in self.candidates()? {
            let known = self.known.remove(&run_id);
            self.known.extend(self.read(&run_id, known).map(|known| (run_id, known)));
        }
        let mut ended: Vec<_> = self
            .known
            .values()
            .map(|known| &known.run.summary)
            .filter(|run| !is_open(run))
            .collect();
        ended.sort_by_key(|run| Reverse(run.ended_at.unwrap_or(run.started_at)));
        let older: Vec<_> = ended.iter().skip(self.ended).map(|run| run.run_id.clone()).collect();
        for run_id in older {
            self.known.remove(&run_id);
        }
        Ok(self.known.values().rev().map(|known| &known.run).collect())
    }

    /// The ids of the runs that may belong in the list.
    fn candidates(&mut self) -> Result<HashSet<String>, Refusal> {
        let journal = self.project.journal();
        let mut ids: HashSet<_> = self.known.keys().cloned().collect();
        // An old run that is resumed is found among the live ones.
        ids.extend(journal.live.ids());
        let last_change = self.project.state().last_change_of_locks();
        if last_change.is_some() && last_change == self.measured_after {
            return Ok(ids);
        }

        let newest = journal.newest_ids(NEWEST.max(self.ended));
        let newest = newest.map_err(|error| io_refusal("the history cannot be read", &error))?;
        let measure = |id: &String| Some((id.clone(), journal.length(id).ok()?));
        let lengths: HashMap<_, _> = newest.iter().filter_map(measure).collect();
        if let Some(before) = &self.lengths {
            ids.extend(newest.into_iter().filter(|id| before.get(id) != lengths.get(id)));
        } else {
            let all = self.project.list_runs(&HistoryQuery::new())?;
            ids.extend(all.into_iter().filter(is_open).map(|run| run.run_id));
            ids.extend(newest.into_iter().take(self.ended));
        }
        (self.lengths, self.measured_after) = (Some(lengths), last_change);
        Ok(ids)
    }

    /// A run that has been deleted, or is of a later release, gives nothing.
    fn read(&self, run_id: &str, known: Option<Known>) -> Option<Known> {
        let journal = self.project.journal();
        let length = journal.length(run_id).ok()?;
        match known.filter(|known| known.length == length) {
            Some(known) if known.run.summary.status != Status::Running => Some(known),
            Some(mut known) if journal.is_live(run_id) => {
                known.run.questions = journal.live.questions(run_id);
                Some(known)
            }
            _ => Some(Known { run: self.project.listed_run(run_id).ok()?, length }),
        }
    }
}

fn is_open(run: &RunSummary) -> bool {
    matches!(run.status, Status::Running | Status::Waiting)
}
