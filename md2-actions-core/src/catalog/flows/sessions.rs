//! Finds a session that prompts could use at the same time.

use std::collections::{BTreeSet, HashSet};

use super::{Check, Find};
use crate::flow::{Step, Task};
use crate::{Action, Body, Code, Diagnostic};

/// The sessions of a step, with all that it uses.
#[derive(Default)]
struct Sessions<'a> {
    all: BTreeSet<&'a str>,
    /// Those under an `each` whose items may run at once.
    of_items: BTreeSet<&'a str>,
}

enum Part<'a> {
    Step(&'a Step),
    Action(&'a Action),
}

/// This does not recurse, so a chain may be of any depth.
fn sessions_of<'a>(step: &'a Step, find: Find<'a>) -> Sessions<'a> {
    let (mut found, mut seen, mut stack) =
        (Sessions::default(), HashSet::new(), vec![(Part::Step(step), false)]);
    while let Some((part, is_in_item)) = stack.pop() {
        match part {
            Part::Step(step) => {
                let is_in_item = is_in_item || step.each.as_ref().is_some_and(|each| each.jobs > 1);
                let action = match &step.task {
                    Task::InPlace(action) => Some(&**action),
                    Task::Use { action, .. } => find(action),
                    _ => None,
                };
                let inner = step.inner().iter().chain(step.between.iter()).map(Part::Step);
                stack.extend(inner.chain(action.map(Part::Action)).map(|part| (part, is_in_item)));
            }
            Part::Action(action) if seen.insert((&action.id, is_in_item)) => {
                if let Body::Agent(agent) = &action.body {
                    found.all.extend(agent.session.as_deref());
                    found.of_items.extend(agent.session.as_deref().filter(|_| is_in_item));
                }
                let lists = action
                    .flow()
                    .into_iter()
                    .flat_map(|flow| [&flow.setup, &flow.steps, &flow.on_failure, &flow.finally]);
                let linked = action.links().filter_map(|(_, id)| find(id)).map(Part::Action);
                stack.extend(
                    lists.flatten().map(Part::Step).chain(linked).map(|part| (part, is_in_item)),
                );
            }
            Part::Action(_) => {}
        }
    }
    found
}

impl<'a> Check<'a> {
    /// Checks steps that run in turn or, with `at_once`, together.
    pub(super) fn sessions(&mut self, steps: impl IntoIterator<Item = &'a Step>, at_once: bool) {
        let mut earlier = BTreeSet::new();
        for step in steps {
            let Sessions { all, of_items } = sessions_of(step, self.find);
            if let Some(name) = earlier.intersection(if at_once { &all } else { &of_items }).next()
            {
                let who = if at_once { "branches" } else { "items" };
                let problem = Diagnostic::error(
                    Code::Conflict,
                    format!("{who} that may run at once share the session `{name}`"),
                );
                self.report(
                    problem.at(&step.field).with_help("give each its own, or run them in turn"),
                );
            }
            earlier.extend(all);
        }
    }
}
