//! The secrets of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use md2_actions_core::{Code, Diagnostic};
use md2_actions_plan::{Problems, Program};

use crate::secrets::{Secrets, looks_secret};
use crate::services::Services;

/// The secrets in the environment.
#[derive(Clone)]
pub(crate) struct RunSecrets {
    /// The variables that some action of the project names in `secrets`, as far as they are set.
    pub(crate) declared: BTreeMap<String, String>,
    /// Those, and the variables that only look like secrets.
    pub(crate) hidden: Arc<Secrets>,
}

/// The variables in `others` are only hidden, as those are that look like secrets.
pub(crate) fn read_secrets(
    services: &Services,
    declared: &BTreeSet<String>,
    others: &BTreeSet<String>,
) -> RunSecrets {
    let variables = services.workspace.variables();
    let value_of = |name: &String| Some((name.clone(), variable(&variables, name)?.clone()));
    let declared: BTreeMap<_, _> = declared.iter().filter_map(value_of).collect();
    let mut all: BTreeMap<_, _> = others.iter().filter_map(value_of).collect();
    all.extend(variables.into_iter().filter(|(name, value)| looks_secret(name, value)));
    all.extend(declared.clone());
    let mut hidden = Secrets::default();
    all.iter().for_each(|(name, value)| hidden.add_variable(name, value));
    RunSecrets { declared, hidden: hidden.into() }
}

fn variable<'a>(variables: &'a BTreeMap<String, String>, name: &str) -> Option<&'a String> {
    if cfg!(windows) {
        return variables
            .iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(name))
            .map(|found| found.1);
    }
    variables.get(name)
}

impl RunSecrets {
    pub(crate) fn is_set(&self, name: &str) -> bool {
        self.declared.get(name).is_some_and(|value| !value.trim().is_empty())
    }

    /// Reports each secret that a step names, and that has no value.
    pub(super) fn check_set(&self, program: &Program, problems: &mut Problems) {
        for (unit, action) in program.actions().enumerate() {
            let steps = action.flow().map(|flow| flow.all_steps()).unwrap_or_default();
            for name in action.secrets.iter().chain(steps.iter().flat_map(|step| &step.secrets)) {
                if !self.is_set(name) {
                    let message = format!("the environment variable {name} is unset or empty");
                    problems
                        .of(unit)
                        .push(Diagnostic::error(Code::MissingValue, message).at("secrets"));
                }
            }
        }
    }
}
