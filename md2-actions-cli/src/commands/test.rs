//! `test`.

use md2_actions_core::{Code, Diagnostic};
use md2_actions_project::Project;
use serde_json::json;

use super::CommandResult;
use super::bindings::write;
use super::inspect::mention_errors;
use crate::arguments::TestArgs;
use crate::{Exit, view};

pub(super) fn test(
    project: &Project,
    TestArgs { filter, junit, from }: TestArgs,
    json: bool,
) -> CommandResult {
    if let Some(run) = from {
        let text = project.test_from(&project.find_run(&run)?)?;
        if json {
            view::json(&json!({ "text": text }))
        } else {
            view::raw(&text)
        }
        return Ok(Exit::Success);
    }
    let suite = project.tests().filter(filter.as_deref().unwrap_or_default());
    let report = suite.run();
    // The file is written even if there is no test, so that it never keeps an earlier run's
    // results.
    if let Some(path) = junit {
        write(&project.root().join(path), Some(&view::junit(&report)))?;
    }
    if report.tests.is_empty() {
        return Err(none_found(project, filter.as_deref()).into());
    }
    if json {
        view::json(&report);
    } else {
        view::test_results(&suite, &report, filter.is_none());
        mention_errors(&project.catalog());
    }
    Ok(if report.failures().next().is_none() { Exit::Success } else { Exit::Failure })
}

fn none_found(project: &Project, filter: Option<&str>) -> Diagnostic {
    if let Some(filter) = filter {
        return Diagnostic::error(
            Code::NotFound,
            format!("no test's name or file holds `{filter}`"),
        );
    }
    let folder =
        Some(project.actions_folder()).filter(|path| !path.is_empty()).unwrap_or(".".into());
    Diagnostic::error(Code::NotFound, format!("no `.test.yaml` file in {folder} has a test"))
        .with_help(format!(
            "write one, or make one of a run with `{} test --from RUN`",
            view::program()
        ))
}
