//! The ways to make a catalog.

use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use serde_json::Value;

use super::findings::Earlier;
use super::link::link;
use super::{Catalog, Inner};
use crate::read::File;
use crate::read::files::{Files, Found, SYSTEM_PROMPT};
use crate::{Code, Diagnostic, Format, Host, Refusal};

/// The least work worth a thread: fewer files are read faster than a thread starts.
const FILES_PER_BATCH: usize = 200;

const BUILTINS: [&str; 2] = [
    r#"{
        "id": "md2.convert-remarkable-images-to-text",
        "label": "Convert reMarkable images to text",
        "description": "Writes out the handwritten pages that a card links to.",
        "type": "agent",
        "hidden": true,
        "prompt": "Read the handwritten reMarkable images that {{card-file}} links to. Add what each one says to that file as Markdown, below the image. Change nothing else."
    }"#,
    r#"{
        "id": "md2.custom-prompt",
        "label": "Custom prompt",
        "description": "Sends what you type to an agent.",
        "type": "agent",
        "streaming": true,
        "prompt": "{{card-prompt}}"
    }"#,
];

impl Catalog {
    /// Reads the project at `root`: the definitions in `actions_folder`, which is a path from the
    /// root, the plugins, and `MDLANG.md`. What cannot be read becomes a diagnostic, and so does an
    /// actions folder that is missing while nothing else defines an action.
    pub fn load(host: Host, root: impl Into<PathBuf>, actions_folder: &str) -> Self {
        let source = Files::new(&host, Some(root.into()), plain_folder(actions_folder));
        Self::read(host, source)
    }

    /// Reads files that are given as paths and texts, and touches no disk.
    ///
    /// Each `.json`, `.md` and `.action.yaml` file is a definition, but for those of plugins and `MDLANG.md`.
    /// A name that no format claims gives a warning.
    pub fn from_texts(
        host: Host,
        files: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>,
    ) -> Self {
        Self::from_project_texts(host, "", files)
    }

    /// Like `from_texts`, for all of a project's files. Only those in `actions_folder` are read as
    /// definitions, beside plugins and the folders of the host's formats.
    pub fn from_project_texts(
        host: Host,
        actions_folder: &str,
        files: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>,
    ) -> Self {
        let texts = files.into_iter().map(|(path, text)| (path.into(), Some(text.as_ref().into())));
        let mut source = Files::new(&host, None, plain_folder(actions_folder));
        source.texts.extend(texts);
        Self::read(host, source)
    }

    /// Reads definitions that are values with the keys of a YAML action, such as rows of a database.
    pub fn from_values(host: Host, definitions: impl IntoIterator<Item = Value>) -> Self {
        Self::from_texts(host, [("", ""); 0]).with_values(definitions)
    }

    /// A copy of the catalog with these values as definitions beside its files. They replace any
    /// values that it was given before.
    #[must_use]
    pub fn with_values(&self, definitions: impl IntoIterator<Item = Value>) -> Self {
        let Inner { host, source, all_files, system_prompt, .. } = &*self.0;
        let mut files = all_files.clone();
        files.retain(|file| !file.is_value());
        // A host that gives values needs no actions folder.
        files.retain(|file| !source.is_actions_folder(&file.path) || file.is_broken());
        let place = files.partition_point(|file| file.format != Format::Builtin);
        files.splice(
            place..place,
            definitions.into_iter().map(|given| Arc::new(File::of_value(given, host))),
        );
        Self::assemble(host.clone(), source.clone(), files, system_prompt.clone(), None)
    }

    /// The catalog as it would be if the file at `path` held `text`, or was deleted.
    ///
    /// No other definition is read again, so this is fast enough to check text as it is typed.
    #[must_use]
    pub fn with_file(&self, path: &str, text: Option<&str>) -> Self {
        self.with_files(&[(path, text)])
    }

    pub(crate) fn with_files(&self, changes: &[(&str, Option<&str>)]) -> Self {
        let Inner { host, source, all_files, system_prompt, .. } = &*self.0;
        let (mut source, mut files) = (Files::clone(source), all_files.clone());
        source.texts.extend(changes.iter().map(|&(path, text)| (path.into(), text.map(Arc::from))));
        let read = |path: &str, format, text| {
            Arc::new(File::read(path.into(), format, text, host, &source))
        };
        let is_changed = |wanted: &str| changes.iter().any(|(path, _)| *path == wanted);
        for file in files
            .iter_mut()
            .filter(|file| file.attachments.iter().any(|attachment| is_changed(&attachment.path)))
        {
            *file = read(&file.path, file.format, Ok(file.text.clone()));
        }
        for &(path, text) in changes {
            let place = place_of(&files, path);
            if let Some(Found { format, error, .. }) =
                source.classify(path.into()).filter(|_| text.is_some())
            {
                let content = error.map_or_else(|| source.read(path, host.limits()), Err);
                files.splice(place, [read(path, format, content)]);
            } else if text.is_none() {
                files.drain(place);
            }
        }
        let system_prompt = if is_changed(SYSTEM_PROMPT) {
            read_system_prompt(&source, host)
        } else {
            system_prompt.clone()
        };
        Self::assemble(host.clone(), source, files, system_prompt, Some(&self.0))
    }

    /// Whether creating or changing the file at this path would change the catalog.
    pub(crate) fn is_affected_by(&self, path: &str) -> bool {
        let mut attachments = self.0.files.iter().flat_map(|file| &file.attachments);
        path == SYSTEM_PROMPT
            || self.0.source.classify(path.into()).is_some()
            || attachments.any(|attachment| attachment.path == path)
    }

    fn read(host: Host, mut source: Files) -> Self {
        let found = source.list();
        let read = |Found { path, format, error }: &Found| {
            let text = error.clone().map_or_else(|| source.read(path, host.limits()), Err);
            Arc::new(File::read(path.clone(), *format, text, &host, &source))
        };
        let mut files = map_in_parallel(&found, read);
        // The host's limits may be too low for the built-in actions, so those get the defaults.
        let stock = host.clone().with_limits(crate::Limits::default());
        let builtin = |text: &str| {
            File::read(String::new(), Format::Builtin, Ok(text.into()), &stock, &source)
        };
        if host.has_builtins {
            files.extend(BUILTINS.map(builtin).map(Arc::new));
        }
        let system_prompt = read_system_prompt(&source, &host);
        Self::assemble(host.into(), source, files, system_prompt, None)
    }

    fn assemble(
        host: Arc<Host>,
        source: Files,
        all_files: Vec<Arc<File>>,
        system_prompt: Result<Arc<str>, Refusal>,
        earlier: Option<&Inner>,
    ) -> Self {
        let attachments: HashSet<_> =
            all_files.iter().flat_map(|file| &file.attachments).map(|it| &it.path).collect();
        let mut files = all_files.clone();
        files.retain(|file| {
            matches!(file.format, Format::Manifest | Format::Builtin)
                || !attachments.contains(&file.path)
        });
        drop_later_copies(&mut files, &source);
        let earlier = earlier.and_then(|old| Earlier::new(&old.linked, &old.files, &files));
        let mut linked = link(&files, &host, system_prompt.is_ok(), earlier);
        linked.diagnostics.extend(system_prompt.as_ref().err().into_iter().flat_map(at_start));
        linked.diagnostics.extend(host.check().err().into_iter().flat_map(|it| it.diagnostics));
        Self(Arc::new(Inner {
            host,
            source,
            all_files,
            files,
            system_prompt,
            linked,
            secret_names: OnceLock::new(),
            env_files: OnceLock::new(),
            tool_manifests: OnceLock::new(),
        }))
    }
}

fn plain_folder(folder: &str) -> String {
    let folder = folder.trim_end_matches('/').trim_start_matches("./");
    if folder == "." { "" } else { folder }.to_owned()
}

/// The index range of the file with this path, or the empty range at which to insert it.
pub(super) fn place_of(files: &[Arc<File>], path: &str) -> std::ops::Range<usize> {
    let start = files.partition_point(|file| !file.path.is_empty() && *file.path < *path);
    let is_there = !path.is_empty() && files.get(start).is_some_and(|file| file.path == path);
    start..start + usize::from(is_there)
}

/// Where several folders of one reader hold a file of the same name, keeps only the first folder's.
fn drop_later_copies(files: &mut Vec<Arc<File>>, source: &Files) {
    let rank = |file: &File| {
        if file.format != Format::Custom {
            return None;
        }
        let claim = source.claim(&file.path)?;
        Some(((claim.rank.0, claim.name.to_lowercase()), claim.rank.1))
    };
    let mut firsts = HashMap::new();
    for (name, folder) in files.iter().filter_map(|file| rank(file)) {
        firsts.entry(name).and_modify(|first| *first = folder.min(*first)).or_insert(folder);
    }
    files.retain(|file| rank(file).is_none_or(|(name, folder)| firsts[&name] == folder));
}

/// The problems of the system prompt, each placed at the start of its file.
fn at_start(refusal: &Refusal) -> impl Iterator<Item = Diagnostic> {
    refusal.diagnostics.iter().map(|problem| Diagnostic {
        line: Some(1),
        column: Some(1),
        ..problem.clone().in_file(SYSTEM_PROMPT)
    })
}

fn read_system_prompt(source: &Files, host: &Host) -> Result<Arc<str>, Refusal> {
    match source.read(SYSTEM_PROMPT, host.limits()) {
        Err(refusal) if refusal.has(Code::NotFound) => Ok("".into()),
        text => Ok(text?.trim().replace("\r\n", "\n").into()),
    }
}

/// Threads take one batch at a time, so that none waits for a slower one to finish its share.
fn map_in_parallel<T: Sync, U: Send>(items: &[T], map: impl Fn(&T) -> U + Sync) -> Vec<U> {
    if items.len() < 2 * FILES_PER_BATCH {
        return items.iter().map(map).collect();
    }
    let (batches, next): (Vec<_>, _) =
        (items.chunks(FILES_PER_BATCH).collect(), AtomicUsize::new(0));
    let work = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(batch) = batches.get(index) else { return done };
            done.push((index, batch.iter().map(&map).collect::<Vec<_>>()));
        }
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(batches.len());
    let mut done = thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let mut done = work();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().flat_map(|(_, results)| results).collect()
}
