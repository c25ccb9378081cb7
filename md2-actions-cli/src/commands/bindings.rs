//! `bindings`.

use std::fs;
use std::path::{Path, PathBuf};

use md2_actions_core::{Code, Refusal};
use md2_actions_project::Project;
use md2_actions_schema::bindings::{Bindings, Language};
use serde_json::json;

use super::{CommandResult, io_refusal};
use crate::arguments::BindingsArgs;
use crate::{Exit, view};

pub(super) fn bindings(project: &Project, args: BindingsArgs, json: bool) -> CommandResult {
    let catalog = project.catalog();
    // Leaving a broken action out would only move the error to whoever calls it.
    let errors: Vec<_> =
        catalog.diagnostics().iter().filter(|problem| problem.is_error()).cloned().collect();
    if !errors.is_empty() {
        return Err(errors.into());
    }
    let bindings = match (args.embed, args.language) {
        (false, language) => Bindings::new(&catalog, language),
        (true, Language::Rust) => Bindings::embedding(&catalog),
        (true, _) => return Err(Refusal::new(Code::Unsupported, "`--embed` is only for Rust")),
    };
    let wanted: Vec<_> = match (&args.out, &args.out_dir) {
        (Some(file), _) => vec![(project.root().join(file), Some(bindings.single_file()))],
        (_, Some(folder)) => folder_content(&project.root().join(folder), bindings.files()),
        _ => {
            let text = bindings.single_file();
            if json {
                view::json(&json!({ "text": text }))
            } else {
                view::raw(&text)
            }
            return Ok(Exit::Success);
        }
    };
    let stale: Vec<_> = wanted.into_iter().filter(|(path, text)| read(path) != *text).collect();
    let names: Vec<_> = stale
        .iter()
        .map(|(path, _)| path.strip_prefix(project.root()).unwrap_or(path).to_string_lossy())
        .collect();
    if !args.check {
        stale.iter().try_for_each(|(path, text)| write(path, text.as_deref()))?;
    }
    let state = if args.check { "stale" } else { "updated" };
    if json {
        view::json(&json!({ state: names }));
    } else {
        names.iter().for_each(|name| view::note(&format!("{state}: {}", view::clean(name))));
    }
    Ok(if args.check && !stale.is_empty() { Exit::Failure } else { Exit::Success })
}

/// Each file's text, with `None` for one that was generated for an action that is gone.
fn folder_content(folder: &Path, files: Vec<(String, String)>) -> Vec<(PathBuf, Option<String>)> {
    let mut wanted: Vec<_> =
        files.into_iter().map(|(name, text)| (folder.join(name), Some(text))).collect();
    let is_left_over = |path: &PathBuf| {
        wanted.iter().any(|output_file| output_file.0.extension() == path.extension())
            && wanted.iter().all(|output_file| output_file.0 != *path)
            && read(path).is_some_and(|text| Bindings::is_generated(&text))
    };
    let left_over: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(is_left_over)
        .collect();
    wanted.extend(left_over.into_iter().map(|path| (path, None)));
    wanted
}

/// Reads a file without its byte-order mark and with `\n` line endings, which a checkout may have
/// changed.
fn read(path: &Path) -> Option<String> {
    fs::read_to_string(path)
        .ok()
        .map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub(super) fn write(path: &Path, text: Option<&str>) -> Result<(), Refusal> {
    let written = match text {
        Some(text) => path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| {
            let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
            std::io::Write::write_all(&mut file, text.as_bytes())?;
            file.commit()
        }),
        None => fs::remove_file(path),
    };
    written.map_err(io_refusal(path.display()))
}
