//! The events of a run for someone who was not there from its start.

use std::collections::{HashMap, HashSet};

use md2_actions_core::{Catalog, Kind};
use md2_actions_plugin::journal::{JournalEntry, StepStart};
use md2_actions_plugin::{Attempt, Event, Progress, RunRecord, StepReport};

use crate::outline::Outline;

/// Merges what a run's record says with the events that are still to be had, so that each attempt
/// starts and ends exactly once.
#[derive(Debug)]
pub struct CatchUp {
    /// The label and the kind of each action and step.
    parts: HashMap<String, (String, Kind)>,
    started: HashSet<String>,
    ended: HashSet<String>,
    /// How many of the record's steps were looked at.
    recorded: usize,
}

impl CatchUp {
    /// A replay of a run of this action.
    pub fn new(catalog: &Catalog, action: &str) -> Self {
        let parts = Outline::new(catalog, action).map(|outline| outline.parts).unwrap_or_default();
        let parts = parts.into_iter().map(|part| (part.id, (part.label, part.kind))).collect();
        Self { parts, started: HashSet::new(), ended: HashSet::new(), recorded: 0 }
    }

    /// Whether to pass on an event that the run has sent. It is not if the record stood in for it.
    pub fn admit(&mut self, event: &Event) -> bool {
        match (event, event.step_id()) {
            (_, None) => true,
            (_, Some(step)) if self.ended.contains(step) => false,
            (Event::QuestionAsked { .. }, _) => true,
            (Event::StepStarted { .. }, Some(step)) => self.started.insert(step.into()),
            (Event::StepEnded { .. }, Some(step)) => {
                self.started.remove(step) && self.ended.insert(step.into())
            }
            (_, Some(step)) => self.started.contains(step),
        }
    }

    /// Events for the recorded attempts that were not seen to end, but for those that the events
    /// `ahead` have.
    pub fn catch_up(&mut self, record: &RunRecord, ahead: &[&Event]) -> Vec<Event> {
        let told = ahead.iter().filter(|event| matches!(event, Event::StepStarted { .. }));
        let told: HashSet<_> = told.filter_map(|event| event.step_id()).collect();
        let starts = record.entries().iter().filter_map(|entry| match entry {
            JournalEntry::Started(start) => Some((&start.id, start)),
            _ => None,
        });
        let starts: HashMap<_, _> = starts.collect();
        let mut events = Vec::new();
        for (place, step) in record.steps.iter().enumerate() {
            let is_known = match &step.id {
                Some(id) => told.contains(&**id) || !self.ended.insert(id.clone()),
                // The steps of a journal of version 1 have no ids.
                None => place < self.recorded,
            };
            if is_known {
                continue;
            }
            if !step.id.as_ref().is_some_and(|id| self.started.remove(id)) {
                let start = step.id.as_ref().and_then(|id| starts.get(id).copied());
                events.extend(self.beginning_of(step, start));
            }
            events.push(Event::step_ended(step.clone()));
        }
        self.recorded = record.steps.len();
        events
    }

    /// The start of an attempt, and what it printed.
    fn beginning_of(&self, step: &StepReport, start: Option<&StepStart>) -> Vec<Event> {
        let (label, kind) =
            self.parts.get(&step.action).cloned().unwrap_or((step.action.clone(), Kind::Agent));
        // The definition may have changed since.
        let kind = if step.exit_code.is_some() && step.choice.agent.is_none() {
            Kind::Command
        } else {
            kind
        };
        let id = step.id.clone().unwrap_or_default();
        let mut attempt = Attempt::new("", &id, &step.action);
        attempt.number = step.attempt;
        attempt.item = step.item;
        attempt.path = start.map(|start| start.path.clone()).unwrap_or_default();
        let label = start.and_then(|start| start.label.clone()).unwrap_or(label);
        let mut events = vec![Event::step_started(attempt, &label, kind, step.phase, 0)];
        let stdout =
            step.stdout.as_deref().or(step.output.as_str().filter(|_| step.stderr.is_none()));
        let printed = |text: &&str| kind == Kind::Command && !text.is_empty();
        let stdout = stdout.filter(printed).map(|text| Progress::Stdout(text.into()));
        let stderr =
            step.stderr.as_deref().filter(printed).map(|text| Progress::Stderr(text.into()));
        for progress in stdout.into_iter().chain(stderr) {
            events.extend(Event::of_progress(id.clone(), progress));
        }
        events
    }
}
