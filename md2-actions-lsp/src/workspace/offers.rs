//! The code actions that start and cancel runs. Nothing runs until one is picked.

use std::hash::{DefaultHasher, Hash, Hasher};

use gen_lsp_types::{CodeAction, CodeActionKind, CodeActionParams, Command, Range, Uri};
use md2_actions_core::text::read_text;
use md2_actions_core::{Absence, Apply, Context};
use md2_actions_runner::edit::{Buffer, Target, offers};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Workspace;
use crate::buffers::OpenBuffer;
use crate::editor::plain;
use crate::handshake::RUN;
use crate::job::Order;
use crate::positions::Positions;
use crate::root::path_of;

/// The argument of [`RUN`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Pick {
    /// That of the action's project, for an editor that starts the run by itself.
    #[serde(default)]
    root: String,
    action: String,
    /// The kind of the context to run in.
    kind: String,
    pub(crate) uri: Uri,
    range: Range,
    /// A hash of the range's lines when the action was offered, if the action uses the range.
    fingerprint: Option<String>,
}

/// A code action of kind `refactor`, which all editors list. VS Code's menu hides the kind
/// `source`.
pub(crate) fn code_action(title: &str, command: &str, argument: impl Serialize) -> CodeAction {
    let (title, arguments) = (plain(title), Some(vec![json!(argument)]));
    CodeAction {
        command: Some(Command {
            title: title.clone(),
            command: command.into(),
            arguments,
            tooltip: None,
        }),
        title,
        kind: Some(CodeActionKind::Refactor),
        ..Default::default()
    }
}

impl Workspace {
    pub(crate) fn run_offers(
        &self,
        CodeActionParams { text_document, range, .. }: &CodeActionParams,
    ) -> Vec<CodeAction> {
        let (uri, range) = (&text_document.uri, *range);
        let Some((project, open)) = self.project.as_ref().zip(self.editor.buffers.get(uri)) else {
            return Vec::new();
        };
        let offer = |title: &str, action: &str, kind: &str, uses_range: bool| {
            let fingerprint = uses_range.then(|| fingerprint(&open, range));
            code_action(
                title,
                RUN,
                Pick {
                    root: self.root.path.to_string_lossy().into(),
                    action: action.into(),
                    kind: kind.into(),
                    uri: uri.clone(),
                    range,
                    fingerprint,
                },
            )
        };
        let contexts = self.contexts(uri, &open, range, false).into_iter();
        let contexts: Vec<_> = contexts.map(|(context, _)| context).collect();
        let (catalog, mut all) = (project.catalog(), Vec::new());
        for (action, context) in offers(&catalog, &contexts) {
            let uses_range = context.kind() == "selection" || action.apply == Apply::Insert;
            all.push(offer(&action.label, &action.id, context.kind(), uses_range));
        }
        let defined_here = self.name_of(uri).and_then(|path| {
            let action =
                self.analysis.action_around(&path, self.positions(&path).offset(range.start))?;
            catalog.entry(&action.id).ok()
        });
        if let Some(entry) = defined_here
            && matches!(catalog.absence(entry, &Context::project()), None | Some(Absence::Hidden))
        {
            all.push(offer(
                &format!("Run {}", entry.action.label),
                &entry.action.id,
                "project",
                false,
            ));
        }
        all
    }

    /// Resolves a pick against the buffer's current text. An error says why it cannot run.
    pub(crate) fn order(
        &self,
        Pick { action, kind, uri, range, fingerprint: offered, .. }: Pick,
    ) -> Result<Order, String> {
        if let Some(fault) = &self.fault {
            return Err(fault.to_string());
        }
        let project = self.project.clone().ok_or("no project is open")?;
        if kind == "project" {
            return Ok(Order { project, action, context: Context::project(), uri, target: None });
        }
        let open = self.editor.buffers.get(&uri).ok_or("the buffer was closed")?;
        if offered.is_some_and(|offered| offered != fingerprint(&open, range)) {
            return Err("the text has changed since the action was offered".into());
        }
        let mut contexts =
            self.contexts(&uri, &open, range, is_saved(&uri, &open.text)).into_iter();
        let (context, target) = contexts
            .find(|(context, _)| context.kind() == kind)
            .ok_or(format!("this is no {kind}"))?;
        Ok(Order { project, action, context, uri, target: Some(target) })
    }

    fn contexts(
        &self,
        uri: &Uri,
        open: &OpenBuffer,
        range: Range,
        is_saved: bool,
    ) -> Vec<(Context, Target)> {
        let mut buffer = Buffer::new(open.text.clone()).language(&open.language).saved(is_saved);
        let mut card = None;
        if let Some((file, project)) = self.name_of(uri).zip(self.project.as_ref()) {
            card = project.card_in(&file);
            buffer = buffer.file(file);
        }
        buffer.contexts(Positions::of(&open.text).span(range), card)
    }
}

/// Hashes the whole lines that `range` touches, so that even an empty range detects a change.
fn fingerprint(buffer: &OpenBuffer, range: Range) -> String {
    let (first, last) =
        (range.start.line.min(range.end.line), range.start.line.max(range.end.line));
    let mut lines: Vec<_> =
        buffer.text.split('\n').take(last as usize + 1).skip(first as usize).collect();
    // A selection of whole lines ends at the start of the next, which is no part of it.
    if first < last && range.end.character == 0 {
        lines.truncate((last - first) as usize);
    }
    let mut hasher = DefaultHasher::new();
    lines.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

/// Whether `text` matches the file on disk. Lines are compared, since an editor may change the line
/// endings or add a final one.
fn is_saved(uri: &Uri, text: &str) -> bool {
    // The file may be four times as large as `text`: UTF-16 and CRLF can each double it.
    let on_disk = path_of(uri).and_then(|path| read_text(&path, 4 * text.len() + 8).ok());
    on_disk.is_some_and(|on_disk| on_disk.lines().eq(text.trim_start_matches('\u{feff}').lines()))
}
