//! What the server asks of the editor, with fallbacks for editors that lack a capability.

mod asking;
mod editing;
mod progress;
mod scratch;

use std::sync::Arc;

use gen_lsp_types::{
    InitializeParams, MessageType, ShowDocumentParams, ShowDocumentRequest,
    ShowMessageNotification, ShowMessageParams,
};
use md2_actions_runner::{Report, Status};
use parking_lot::Mutex;

pub(crate) use asking::Unanswered;

use crate::buffers::Buffers;
use crate::client::Client;
use crate::root::uri_of;
use scratch::{Scratch, ScratchFile};

/// An output that must go in a message is cut to this many bytes.
const MAX_MESSAGE_BYTES: usize = 2000;

pub(crate) struct Editor {
    pub(crate) client: Arc<Client>,
    pub(crate) buffers: Buffers,
    pub(crate) abilities: Abilities,
    scratch: Mutex<Scratch>,
}

pub(crate) struct Abilities {
    pub(crate) has_code_action_literals: bool,
    applies_edits: bool,
    has_versioned_edits: bool,
    /// Whether it applies an edit for version 0 to any later version too.
    ignores_version_zero: bool,
    shows_documents: bool,
    shows_progress: bool,
}

impl Abilities {
    fn of(InitializeParams { capabilities, client_info, .. }: &InitializeParams) -> Self {
        let is_called = |name: &str| client_info.as_ref().is_some_and(|client| client.name == name);
        let (workspace, window) = (capabilities.workspace.as_ref(), capabilities.window.as_ref());
        let code_action = capabilities
            .text_document
            .as_ref()
            .and_then(|abilities| abilities.code_action.as_ref());
        let edits = workspace.and_then(|abilities| abilities.workspace_edit.as_ref());
        Self {
            has_code_action_literals: code_action
                .is_some_and(|abilities| abilities.code_action_literal_support.is_some()),
            applies_edits: workspace.is_some_and(|abilities| abilities.apply_edit == Some(true)),
            has_versioned_edits: edits
                .is_some_and(|abilities| abilities.document_changes == Some(true)),
            ignores_version_zero: is_called("Neovim"),
            // Helix supports `window/showDocument` without announcing it.
            shows_documents: is_called("helix")
                || window
                    .and_then(|abilities| abilities.show_document.as_ref())
                    .is_some_and(|abilities| abilities.support),
            shows_progress: window
                .is_some_and(|abilities| abilities.work_done_progress == Some(true)),
        }
    }
}

impl Editor {
    pub(crate) fn new(client: Arc<Client>, params: &InitializeParams) -> Self {
        Self {
            client,
            buffers: Buffers::default(),
            abilities: Abilities::of(params),
            scratch: Mutex::default(),
        }
    }

    pub(crate) fn tell(&self, kind: MessageType, text: &str) {
        self.client
            .notify::<ShowMessageNotification>(ShowMessageParams { kind, message: plain(text) });
    }

    /// Opens a text in a buffer of its own. Returns its file, unless the editor cannot do that.
    async fn open_scratch(&self, name: &str, extension: &str, text: &str) -> Option<ScratchFile> {
        if !self.abilities.shows_documents {
            return None;
        }
        let file = self.scratch.lock().write(name, extension, text).ok()?;
        let params = ShowDocumentParams {
            uri: uri_of(&file.path),
            external: None,
            take_focus: Some(true),
            selection: None,
        };
        self.client.request::<ShowDocumentRequest>(params).await?.success.then_some(file)
    }

    /// Shows a run's text in a buffer, or else in a message.
    pub(crate) async fn show(&self, report: &Report, text: &str, extension: &str) {
        let Report { action, run_id, status, .. } = report;
        let kind =
            if *status == Status::Completed { MessageType::Info } else { MessageType::Error };
        if self.open_scratch(action, extension, text).await.is_none() {
            let start = &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)];
            let cut = if start.len() < text.len() { "…" } else { "" };
            self.tell(
                kind,
                &format!("{}{cut}\n(`md2-actions history {run_id}` has the run)", start.trim_end()),
            );
        }
    }
}

/// Replaces control characters, which could steer a terminal, and breaks up Markdown links, which
/// can run a command in VS Code.
pub(crate) fn plain(text: &str) -> String {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}").replace("](", "] (")
}
