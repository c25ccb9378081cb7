//! What the server asks of the editor, with fallbacks for editors that lack a capability.

mod asking;
mod editing;
mod progress;
mod scratch;

use std::sync::Arc;

use gen_lsp_types::{
    MessageType, ShowDocumentParams, ShowDocumentRequest, ShowMessageNotification,
    ShowMessageParams,
};
use md2_actions_runner::{Report, Status};
use parking_lot::Mutex;

pub(crate) use asking::Unanswered;

use crate::buffers::Buffers;
use crate::client::Client;
use crate::handshake::Abilities;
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

impl Editor {
    pub(crate) fn new(client: Arc<Client>, abilities: Abilities) -> Self {
        Self { client, buffers: Buffers::default(), abilities, scratch: Mutex::default() }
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
                &format!(
                    "{}{cut}\n(`{} history {run_id}` has the run)",
                    start.trim_end(),
                    md2_actions_project::wording::program()
                ),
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
