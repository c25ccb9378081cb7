//! What can be seen to be wrong before the first step.

use std::collections::{BTreeMap, HashSet};

use md2_actions_core::{
    Absence, Action, Catalog, Code, Context, Diagnostic, Kind, Placeholder, Refusal, Template,
};

use super::EvalContext;
use crate::program::{Node, Program, ROOT, UnitId};

/// The problems of a request, by the action that has them.
#[derive(Debug, Default)]
pub struct Problems {
    /// Those of no single action.
    pub general: Vec<Diagnostic>,
    by_unit: BTreeMap<UnitId, Vec<Diagnostic>>,
}

impl Problems {
    /// Those of one action.
    pub fn of(&mut self, unit: UnitId) -> &mut Vec<Diagnostic> {
        self.by_unit.entry(unit).or_default()
    }

    /// The warnings, or else the refusal.
    pub fn conclude(self, program: &Program) -> Result<Vec<Diagnostic>, Refusal> {
        let mut all = self.general;
        for (unit, problems) in self.by_unit {
            let action = &program.units[unit].action;
            all.extend(problems.into_iter().map(|problem| attribute(problem, action)));
        }
        // Several actions may declare one arg, and it is one mistake.
        let mut seen = HashSet::new();
        all.retain(|problem| seen.insert((problem.field.clone(), problem.message.clone())));
        if all.iter().any(Diagnostic::is_error) { Err(all.into()) } else { Ok(all) }
    }
}

/// Adds the action's id and file to a problem, unless the fault lies with the request's inputs.
fn attribute(mut problem: Diagnostic, action: &Action) -> Diagnostic {
    if !matches!(problem.code, Code::InvalidArgument | Code::InvalidParam) {
        problem.message = format!("`{}`: {}", action.id, problem.message);
        problem.file.clone_from(&action.origin.file);
    }
    problem
}

/// Refuses an action whose `appliesTo` does not match the context.
pub fn check_applies(catalog: &Catalog, id: &str, context: &Context) -> Result<(), Refusal> {
    match catalog.absence(catalog.entry(id)?, context) {
        Some(Absence::DoesNotApply(reason)) => {
            Err(Refusal::new(Code::DoesNotApply, format!("`{id}` does not apply here: {reason}")))
        }
        _ => Ok(()),
    }
}

impl EvalContext<'_> {
    /// Checks that a node has something to work on, and a value for each placeholder.
    pub fn check(&self, problems: &mut Vec<Diagnostic>) {
        let (program, request) = (&self.plan.program, &self.plan.request);
        for (field, template) in program.templates(self.node) {
            // A follow-up sends the typed text in place of the prompt.
            if !request.follow_up || field != "prompt" {
                self.check_values(template, true, field, problems);
            }
        }
        match program.nodes[self.node] {
            Node::Work => self.check_work(problems),
            Node::Instant
                if program.subject(self.node).kind == Kind::Move
                    && !self.location.context.is_card() =>
            {
                let message = format!(
                    "`moveTo` needs a card, and this is a {} context",
                    self.location.context.kind()
                );
                problems.push(Diagnostic::error(Code::MissingValue, message).at("moveTo"));
            }
            _ => {}
        }
    }

    fn check_work(&self, problems: &mut Vec<Diagnostic>) {
        let (request, unit) = (&self.plan.request, self.unit());
        problems.extend(self.choice().err().into_iter().flat_map(|refusal| refusal.diagnostics));
        if let Some(typed) = self.typed_template(&request.prompt).filter(|_| self.is_root()) {
            self.check_values(&typed, false, "prompt", problems);
        }
        let Some(template) = unit.action.template().filter(|_| !request.follow_up) else { return };
        let lacks_text =
            unit.can_lack_text || (unit.owner == ROOT && request.prompt.trim().is_empty());
        let adds_args = !self.is_in_place()
            && if unit.is_linked { !self.args.is_empty() } else { !unit.action.args.is_empty() };
        match (unit.action.kind(), template.as_str().trim()) {
            (Kind::Command, "") => {
                problems.push(
                    Diagnostic::error(Code::EmptyCommand, "the command is empty").at("command"),
                );
            }
            (Kind::Agent, "{{card-prompt}}") if lacks_text && !adds_args => {
                let message = "it sends only the typed prompt, and none was typed";
                problems.push(Diagnostic::error(Code::MissingValue, message).at("prompt"));
            }
            _ => {}
        }
    }

    /// Reports each placeholder that has no value: as an error if the template `is_needed` and
    /// cannot do without it, and otherwise as a warning.
    fn check_values(
        &self,
        template: &Template,
        is_needed: bool,
        field: &str,
        problems: &mut Vec<Diagnostic>,
    ) {
        for placeholder in template.placeholders() {
            if let Placeholder::Env(name) = placeholder
                && self.is_secret(name)
            {
                let problem = Diagnostic::error(
                    Code::InvalidValue,
                    format!("{name} is a secret, which no template may read"),
                );
                return problems.push(problem.at(field).with_help(format!(
                    "name it in `secrets`, and have the command read `${name}`"
                )));
            }
        }
        for (placeholder, written) in template.required() {
            if let Placeholder::Step { action, .. } = placeholder
                && !self.could_run(action)
            {
                let message = format!("`{action}` is not in this chain, so `{written}` is empty");
                problems.push(Diagnostic::warning(Code::MissingValue, message).at(field));
            }
            if self.value(placeholder).is_some() {
                continue;
            }
            let message = match placeholder {
                Placeholder::Env(name) => format!("the environment variable {name} is unset"),
                Placeholder::BaseBranch => {
                    format!("`{written}` has no value, since the run has no worktree")
                }
                _ => format!(
                    "`{written}` has no value in this {} context",
                    self.location.context.kind()
                ),
            };
            let problem = if is_needed && !template.is_imported() {
                Diagnostic::error(Code::MissingValue, message)
            } else {
                Diagnostic::warning(Code::MissingValue, message + ", and stays as written")
            };
            problems.push(problem.at(field));
        }
    }
}
