//! `check`, `list` and `schema`.

use md2_actions_core::{Catalog, Code, Diagnostic, Refusal};
use md2_actions_project::Project;
use md2_actions_schema as schema;
use serde_json::json;

use super::CommandResult;
use crate::Exit;
use crate::arguments::{ContextArgs, SchemaCommand};
use crate::view::{self, DIM, count, paint};

pub(super) fn check(
    project: md2_actions_project::ProjectBuilder,
    portable: bool,
    no_project: Option<Diagnostic>,
    json: bool,
) -> CommandResult {
    let (catalog, tests, mut diagnostics) =
        match project.host(|host| host.portable(portable)).open() {
            Ok(project) => {
                let (catalog, tests) = (project.catalog(), project.tests());
                let all = catalog.diagnostics().iter().chain(tests.diagnostics()).cloned();
                let all = all.chain(project.warnings()).collect();
                (Some(catalog), Some(tests), all)
            }
            Err(refusal) if refusal.has(Code::NotFound) => return Err(refusal),
            Err(refusal) => (None, None, refusal.diagnostics),
        };
    diagnostics.extend(no_project);
    let actions = catalog
        .iter()
        .flat_map(|catalog| catalog.actions())
        .filter(|action| !action.is_builtin())
        .count();
    let errors = diagnostics.iter().filter(|problem| problem.is_error()).count();
    if json {
        view::json(&json!({ "actions": actions, "diagnostics": diagnostics }));
    } else {
        let source = |problem: &Diagnostic| {
            let file = problem.file.as_ref()?;
            catalog.as_ref()?.source(file).or_else(|| tests.as_ref()?.source(file))
        };
        diagnostics
            .iter()
            .for_each(|problem| view::line(&view::diagnostic(problem, source(problem))));
        let warnings = count(diagnostics.len() - errors, "warning");
        view::line(&format!(
            "{}, {}, {warnings}",
            count(actions, "usable action"),
            count(errors, "error")
        ));
    }
    // The process ends next, and freeing a large catalog takes a tenth as long as loading it.
    std::mem::forget(catalog);
    Ok(if errors == 0 { Exit::Success } else { Exit::Failure })
}

pub(super) async fn list(
    project: &Project,
    context: &ContextArgs,
    all: bool,
    json: bool,
) -> CommandResult {
    let (catalog, context) = (project.catalog(), context.resolve(project)?);
    let entries = match all {
        true => project.full_menu(&context).await,
        false => project.runner().menu(&catalog, &context).await,
    };
    if json {
        view::json(&json!({ "actions": entries }));
        return Ok(Exit::Success);
    }
    view::table(entries.iter().map(|entry| {
        [&entry.label, &entry.id, entry.reason.as_ref().unwrap_or(&entry.description)]
            .map(String::clone)
    }));
    mention_errors(&catalog);
    Ok(Exit::Success)
}

pub(super) fn mention_errors(catalog: &Catalog) {
    if let errors @ 1.. = catalog.diagnostics().iter().filter(|problem| problem.is_error()).count()
    {
        let errors = count(errors, "error");
        let hint = format!("The definitions have {errors}; `{} check` explains.", view::program());
        view::note(&paint(DIM, &hint));
    }
}

pub(super) fn schema(
    open: impl Fn() -> Result<Project, Refusal>,
    which: SchemaCommand,
) -> CommandResult {
    let catalog = || open().map(|project| project.catalog());
    let schema = match which {
        SchemaCommand::Action => schema::action_schema(catalog()?.host()),
        SchemaCommand::Yaml => schema::yaml_schema(catalog()?.host()),
        SchemaCommand::Markdown => schema::markdown_schema(catalog()?.host()),
        SchemaCommand::Manifest => schema::manifest_schema(catalog()?.host()),
        SchemaCommand::Test => schema::test_schema(),
        SchemaCommand::Config => md2_actions_project::settings_schema(),
        SchemaCommand::Plugin => md2_actions_project::plugin_schema(),
        SchemaCommand::Protocol => md2_actions_serve::protocol_schema(),
        SchemaCommand::Args { action } => schema::args_schema(catalog()?.find(&action)?),
        SchemaCommand::Output { action } => {
            let catalog = catalog()?;
            schema::run_output_schema(&catalog, catalog.find(&action)?)
        }
    };
    view::raw(&format!("{schema:#}\n"));
    Ok(Exit::Success)
}
