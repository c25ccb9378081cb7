//! Which project a command is about.

use std::path::{Path, PathBuf};

use md2_actions_core::{Code, Diagnostic, Refusal};
use md2_actions_project::Project;

use super::CommandResult;
use crate::arguments::{Command, ContextArgs, ScheduleCommand, SchemaCommand};
use crate::{Exit, view};

/// `root`. Relative paths start at `from`.
pub(super) fn print(from: &Path, paths: &[PathBuf], json: bool) -> CommandResult {
    let root_of = |path: &PathBuf| {
        // A new file may be in a folder that does not exist yet.
        let root = Project::find_root(from.join(path).ancestors().find(|path| path.is_dir())?)?;
        Some(root.to_string_lossy().into_owned())
    };
    let roots: Vec<_> = paths.iter().map(root_of).collect();
    if json {
        view::json(&serde_json::json!({ "roots": roots }));
        return Ok(Exit::Success);
    }
    for (path, root) in paths.iter().zip(roots) {
        let lies_outside =
            || Refusal::new(Code::NotFound, format!("{} lies in no project", path.display()));
        view::line(&view::clean(&root.ok_or_else(lies_outside)?));
    }
    Ok(Exit::Success)
}

/// Finds the root of the project around the current folder, and rewrites the paths in `command` to
/// start from that root.
///
/// Without a project, the current folder serves, and the warning says so.
pub(super) fn find(command: &mut Command) -> (PathBuf, Option<Diagnostic>) {
    let needs_none = matches!(
        command,
        Command::Init { .. }
            | Command::Root { .. }
            | Command::Completions { .. }
            | Command::Schema(
                SchemaCommand::Config | SchemaCommand::Protocol | SchemaCommand::Test
            )
    );
    if needs_none {
        return (".".into(), None);
    }
    let Some(root) = Project::find_root(".") else {
        let warning =
            Diagnostic::warning(Code::NotFound, "there is no project in or above this folder")
                .with_help(format!(
                    "name one with `-C DIR`, or make one with `{} init`",
                    crate::view::program()
                ));
        return (".".into(), Some(warning));
    };
    if let Ok(here) = dunce::canonicalize(".")
        && let Ok(from_root) = here.strip_prefix(&root)
    {
        // A card that is no file here may be named by its id.
        let id = context_of(command).and_then(|context| context.card.clone());
        let id = id.filter(|card| {
            !card.exists() && card.extension().is_none_or(|it| !it.eq_ignore_ascii_case("md"))
        });
        for path in paths_in(command) {
            // A path from the root, as `history` prints it, works too.
            if Some(&*path) != id.as_ref() && (path.exists() || !root.join(&path).exists()) {
                *path = from_root.join(&path);
            }
        }
        outputs_of(command).into_iter().for_each(|path| *path = from_root.join(&path));
    }
    (root, None)
}

fn context_of(command: &mut Command) -> Option<&mut ContextArgs> {
    match command {
        Command::List { context, .. } => Some(context),
        Command::History(args) => Some(&mut args.context),
        Command::Run(args) => Some(&mut args.request.context),
        Command::Schedule(ScheduleCommand::Add { request, .. }) => Some(&mut request.context),
        _ => None,
    }
}

/// The files and folders that a command reads.
fn paths_in(command: &mut Command) -> Vec<&mut PathBuf> {
    match command {
        Command::Run(args) => args.request.context.paths().chain(&mut args.each.for_each).collect(),
        command => context_of(command).into_iter().flat_map(ContextArgs::paths).collect(),
    }
}

/// The files and folders that a command writes.
fn outputs_of(command: &mut Command) -> Vec<&mut PathBuf> {
    match command {
        Command::Bindings(args) => args.out.iter_mut().chain(&mut args.out_dir).collect(),
        Command::Test(args) => args.junit.iter_mut().collect(),
        _ => Vec::new(),
    }
}
