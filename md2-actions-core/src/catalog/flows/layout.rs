//! Which steps of a flow can see which.
//!
//! A step sees only those that are sure to have ended before it, so no value depends on which
//! branch was faster.

use std::collections::HashMap;
use std::iter::successors;

use crate::flow::{Each, Flow, Step, Task};

/// Where a template is in a flow. A `usize` is the number of a step.
#[derive(Clone, Copy)]
pub(super) enum Viewpoint {
    /// Before the first step.
    Start,
    /// In a step's `each`, which has no item of its own yet.
    Items(usize),
    Step(usize),
    /// In a step's `until`, after a round.
    Until(usize),
    /// In `returns`.
    End,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sight {
    Whole,
    /// One failed attempt, from the step's own `between`.
    Attempt,
}

/// The kind of list that a step stands in.
#[derive(Clone, Copy, PartialEq)]
enum List {
    Steps,
    Parallel,
    Between,
    OnFailure,
    Finally,
}

#[derive(Clone, Copy)]
struct Placed<'a> {
    step: &'a Step,
    parent: Option<usize>,
    list: List,
}

#[derive(Default)]
pub(super) struct Layout<'a> {
    by_number: HashMap<usize, Placed<'a>>,
    by_id: HashMap<&'a str, Vec<&'a Step>>,
}

impl<'a> Layout<'a> {
    pub(super) fn of(flow: &'a Flow) -> Self {
        let mut layout = Self::default();
        layout.add(&flow.setup, None, List::Steps);
        layout.add(&flow.steps, None, List::Steps);
        layout.add(&flow.on_failure, None, List::OnFailure);
        layout.add(&flow.finally, None, List::Finally);
        layout
    }

    fn add(&mut self, steps: &'a [Step], parent: Option<usize>, list: List) {
        for step in steps {
            self.by_number.insert(step.number, Placed { step, parent, list });
            if let Some(id) = &step.id {
                self.by_id.entry(id).or_default().push(step);
            }
            let inner =
                if matches!(step.task, Task::Parallel(_)) { List::Parallel } else { List::Steps };
            self.add(step.inner(), Some(step.number), inner);
            self.add(&step.between, Some(step.number), List::Between);
        }
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        self.by_id.keys().copied()
    }

    /// The steps with this id: first those before `at`, nearest first, and then the rest.
    pub(super) fn called(&self, id: &str, at: Viewpoint) -> impl Iterator<Item = &'a Step> + Clone {
        let steps = self.by_id.get(id).map_or(&[][..], Vec::as_slice);
        let (earlier, later) = steps.split_at(match at {
            Viewpoint::Start => 0,
            Viewpoint::Items(number) | Viewpoint::Step(number) => {
                steps.partition_point(|step| step.number < number)
            }
            Viewpoint::Until(number) => {
                let last =
                    self.by_number.get(&number).map_or(number, |placed| placed.step.last_number);
                steps.partition_point(|step| step.number <= last)
            }
            Viewpoint::End => steps.len(),
        });
        earlier.iter().rev().chain(later).copied()
    }

    /// `onFailure` or `finally`, if a step lies under one.
    pub(super) fn ending_of(&self, step: &Step) -> Option<&'static str> {
        match self.outwards(step.number).last()?.list {
            List::OnFailure => Some("onFailure"),
            List::Finally => Some("finally"),
            _ => None,
        }
    }

    /// Whether a step lies inside no other.
    pub(super) fn is_outermost(&self, step: &Step) -> bool {
        self.outwards(step.number).nth(1).is_none()
    }

    /// A step, and then each step around it.
    fn outwards(&self, number: usize) -> impl Iterator<Item = Placed<'a>> {
        let placed = |number| self.by_number.get(&number).copied();
        successors(placed(number), move |inner| placed(inner.parent?))
    }

    /// The `each` whose item is known here, and the number of its step.
    pub(super) fn nearest_each(&self, at: Viewpoint) -> Option<(usize, &'a Each)> {
        let (number, own) = match at {
            Viewpoint::Step(number) | Viewpoint::Until(number) => (number, 0),
            Viewpoint::Items(number) => (number, 1),
            Viewpoint::Start | Viewpoint::End => return None,
        };
        self.outwards(number)
            .skip(own)
            .find_map(|Placed { step, .. }| Some((step.number, step.each.as_ref()?)))
    }

    /// The step whose rounds `{{round}}` counts here.
    pub(super) fn nearest_repeat(&self, at: Viewpoint) -> Option<&'a Step> {
        let (number, own) = match at {
            Viewpoint::Step(number) | Viewpoint::Until(number) => (number, 0),
            Viewpoint::Items(number) => (number, 1),
            Viewpoint::Start | Viewpoint::End => return None,
        };
        self.outwards(number).skip(own).map(|placed| placed.step).find(|step| step.repeat.is_some())
    }

    /// How much of `target` can be seen from here, or why nothing can.
    pub(super) fn sees(&self, at: Viewpoint, target: &Step) -> Result<Sight, &'static str> {
        const LATER: &str = "it has not ended by then";
        const IN_ITEM: &str = "it is inside an `each`; read the list that that step gives";
        let around: Vec<_> = match at {
            Viewpoint::Start => return Err(LATER),
            Viewpoint::Items(number) | Viewpoint::Step(number) => self.outwards(number).collect(),
            Viewpoint::Until(number) if target.number == number => return Ok(Sight::Attempt),
            Viewpoint::Until(number)
                if self.outwards(target.number).any(|outer| outer.step.number == number) =>
            {
                let mut between = self
                    .outwards(target.number)
                    .skip(1)
                    .take_while(|outer| outer.step.number != number);
                return if between.any(|outer| outer.step.each.is_some()) {
                    Err(IN_ITEM)
                } else {
                    Ok(Sight::Whole)
                };
            }
            Viewpoint::Until(number) => self.outwards(number).collect(),
            Viewpoint::End => Vec::new(),
        };
        if around.iter().any(|outer| outer.step.number == target.number) {
            let is_between =
                |inner: &Placed| inner.parent == Some(target.number) && inner.list == List::Between;
            return if around.iter().any(is_between) { Ok(Sight::Attempt) } else { Err(LATER) };
        }
        // Walk up from the target to the first ancestor that is a sibling of a step around `at`.
        for theirs in self.outwards(target.number) {
            if theirs.step.number != target.number && theirs.step.each.is_some() {
                return Err(IN_ITEM);
            }
            let Some(ours) = around.iter().find(|ours| ours.parent == theirs.parent) else {
                continue;
            };
            return match (ours.list, theirs.list) {
                (List::Parallel, List::Parallel) => Err("it is in another branch of `parallel`"),
                (List::OnFailure, List::Finally) => Ok(Sight::Whole),
                _ if theirs.step.number < ours.step.number => Ok(Sight::Whole),
                _ => Err(LATER),
            };
        }
        Ok(Sight::Whole)
    }
}
