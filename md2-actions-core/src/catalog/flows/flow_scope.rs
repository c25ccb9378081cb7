//! What a template at one place in an action can read, for completion and hover.

use super::known::Known;
use super::layout::{Layout, Viewpoint};
use super::{Check, Find};
use crate::{Action, Placeholder};

pub(crate) struct FlowScope<'a> {
    check: Check<'a>,
    at: Viewpoint,
}

impl<'a> FlowScope<'a> {
    /// `field` is the template's path, such as `steps[1].command`.
    pub(crate) fn new(action: &'a Action, field: &str, find: Find<'a>) -> Self {
        let steps = action.flow().map(|flow| flow.all_steps()).unwrap_or_default();
        let innermost = steps.into_iter().rev().find_map(|step| {
            Some((step.number, field.strip_prefix(&step.field)?.strip_prefix('.')?))
        });
        let at = match innermost {
            Some((number, key)) if key.starts_with("each") => Viewpoint::Items(number),
            Some((number, key)) if key.starts_with("repeat") => Viewpoint::Until(number),
            Some((number, _)) => Viewpoint::Step(number),
            None if field.starts_with("returns") => Viewpoint::End,
            None => Viewpoint::Start,
        };
        let layout = action.flow().map(Layout::of).unwrap_or_default();
        Self { check: Check { find, action, layout, problems: Vec::new() }, at }
    }

    pub(crate) fn has_item(&self) -> bool {
        self.check.layout.nearest_each(self.at).is_some()
    }

    pub(crate) fn has_rounds(&self) -> bool {
        self.check.layout.nearest_repeat(self.at).is_some()
    }

    /// The ids that can follow `last.`.
    pub(crate) fn ids_in_round(&self) -> Vec<String> {
        self.check
            .layout
            .ids()
            .filter(|id| self.check.in_last_round(id, self.at).is_ok())
            .map(String::from)
            .collect()
    }

    /// The ids of the steps and linked actions whose output this template can read.
    pub(crate) fn step_ids(&self) -> Vec<&str> {
        let action = self.check.action;
        let links = action.on_before.iter().chain(&action.retry.between).map(String::as_str);
        let ids = self.check.layout.ids().chain(links);
        ids.filter(|id| self.check.output(id, self.at).is_ok()).collect()
    }

    /// The type of a placeholder's value, in words.
    pub(crate) fn type_of(&self, placeholder: &Placeholder) -> Option<String> {
        self.known(placeholder).map(|known| known.to_string())
    }

    /// The keys of a placeholder's value.
    pub(crate) fn keys_of(&self, placeholder: &Placeholder) -> Vec<String> {
        self.known(placeholder).map(|known| known.keys()).unwrap_or_default()
    }

    fn known(&self, placeholder: &Placeholder) -> Option<Known> {
        match placeholder {
            // Outside a flow, any action may be in the chain.
            Placeholder::Step { action, path } if self.check.action.flow().is_none() => {
                Known::of_action((self.check.find)(action)).at_path(path)
            }
            _ => self.check.placeholder(placeholder, self.at).ok(),
        }
    }
}
