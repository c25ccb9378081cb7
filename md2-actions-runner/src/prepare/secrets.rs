//! The secrets of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use md2_actions_core::{Catalog, Code, Diagnostic};
use md2_actions_plan::{EnvFile, Problems, Program, Variables};

use crate::secrets::{Secrets, looks_secret};
use crate::services::Services;

/// The secrets in the environment.
#[derive(Clone)]
pub(crate) struct RunSecrets {
    /// The variables that some action of the project names in `secrets`, as far as they are set.
    pub(crate) declared: BTreeMap<String, String>,
    /// Those, and the variables that only look like secrets.
    pub(crate) hidden: Arc<Secrets>,
    /// All variables, of the process and of the project's `.env` files.
    pub(crate) variables: Variables,
}

/// The variables in `others` are only hidden, as those are that look like secrets.
pub(crate) fn read_secrets(
    services: &Services,
    catalog: &Catalog,
    declared: &BTreeSet<String>,
    others: &BTreeSet<String>,
) -> RunSecrets {
    let variables = services.workspace.variables();
    let value_of = |name: &String| Some((name.clone(), variable(&variables, name)?.clone()));
    let mut all: BTreeMap<_, _> = others.iter().filter_map(value_of).collect();
    let read = |path: &String| {
        let text = services.workspace.read(&services.workspace.folders().repository.join(path));
        (path.clone(), EnvFile::read(path, text.as_deref(), &variables, declared))
    };
    let files: BTreeMap<_, _> = catalog.env_files().iter().map(read).collect();
    for (path, file) in &files {
        // Two files may give one name different values.
        let named =
            file.variables.iter().map(|(name, value)| (name, format!("{name} in {path}"), value));
        let secrets = named.filter(|(name, full, value)| {
            declared.contains(*name) || others.contains(full) || looks_secret(name, value)
        });
        all.extend(secrets.map(|(_, full, value)| (full, value.clone())));
    }
    let declared: BTreeMap<_, _> = declared.iter().filter_map(value_of).collect();
    let alike = variables.iter().filter(|(name, value)| looks_secret(name, value));
    all.extend(alike.chain(&declared).map(|(name, value)| (name.clone(), value.clone())));
    let mut hidden = Secrets::default();
    all.iter().for_each(|(name, value)| hidden.add_variable(name, value));
    RunSecrets {
        declared,
        hidden: hidden.into(),
        variables: Variables { inherited: variables, files },
    }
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
        let mut sources =
            self.variables.files.values().map(|file| &file.variables).chain([&self.declared]);
        sources.any(|source| source.get(name).is_some_and(|value| !value.trim().is_empty()))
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
