//! What can be seen to be wrong before the first step.

use std::collections::{BTreeMap, HashSet};

use md2_actions_core::{
    Absence, Action, Catalog, Code, Context, Diagnostic, Kind, Refusal, Template,
};

use super::Scene;
use crate::program::{Program, ROOT, UnitId};

/// The problems of a request, by the action that has them.
#[derive(Default)]
pub(crate) struct Problems {
    pub(crate) general: Vec<Diagnostic>,
    by_unit: BTreeMap<UnitId, Vec<Diagnostic>>,
}

impl Problems {
    pub(crate) fn of(&mut self, unit: UnitId) -> &mut Vec<Diagnostic> {
        self.by_unit.entry(unit).or_default()
    }

    /// The warnings, or else the refusal.
    pub(crate) fn conclude(self, program: &Program) -> Result<Vec<Diagnostic>, Refusal> {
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

/// Names the action, unless the fault lies with the request's inputs.
fn attribute(mut problem: Diagnostic, action: &Action) -> Diagnostic {
    if !matches!(problem.code, Code::InvalidArgument | Code::InvalidParam) {
        problem.message = format!("`{}`: {}", action.id, problem.message);
        problem.file.clone_from(&action.origin.file);
    }
    problem
}

pub(crate) fn check_applies(catalog: &Catalog, id: &str, context: &Context) -> Result<(), Refusal> {
    match catalog.absence(catalog.entry(id)?, context) {
        Some(Absence::DoesNotApply(reason)) => {
            Err(Refusal::new(Code::DoesNotApply, format!("`{id}` does not apply here: {reason}")))
        }
        _ => Ok(()),
    }
}

impl Scene<'_> {
    /// Checks that there is something to send, and a value for each placeholder.
    pub(crate) fn check(&self, problems: &mut Vec<Diagnostic>) {
        let (request, action) = (&self.plan.request, self.action());
        if let Some(template) = action.template().filter(|_| !request.follow_up) {
            let field = if action.kind() == Kind::Command { "command" } else { "prompt" };
            let text = template.as_str().trim();
            if text.is_empty() {
                problems
                    .push(Diagnostic::error(Code::EmptyCommand, "the command is empty").at(field));
            }
            let lacks_text = request.prompt.trim().is_empty() || self.unit != ROOT;
            if field == "prompt"
                && text == "{{card-prompt}}"
                && self.args().is_empty()
                && lacks_text
            {
                let message = "it sends only the typed prompt, and none was typed";
                problems.push(Diagnostic::error(Code::MissingValue, message).at(field));
            }
            self.check_values(template, true, field, problems);
        }
        if let Some(typed) = self.spoken_template(&request.prompt).filter(|_| self.unit == ROOT) {
            self.check_values(&typed, false, "prompt", problems);
        }
    }

    /// Reports each placeholder that has no value. It refuses the run if it `is_needed`.
    fn check_values(
        &self,
        template: &Template,
        is_needed: bool,
        field: &str,
        problems: &mut Vec<Diagnostic>,
    ) {
        for (placeholder, written) in template.written() {
            if self.values(placeholder).is_some() {
                continue;
            }
            let message =
                format!("`{written}` has no value in this {} context", self.site.context.kind());
            let problem = if is_needed && !placeholder.is_optional() {
                Diagnostic::error(Code::MissingValue, message)
            } else {
                Diagnostic::warning(Code::MissingValue, message + ", and stays as written")
            };
            problems.push(problem.at(field));
        }
    }
}
