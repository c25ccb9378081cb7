//! The texts that the editor has open.

use std::collections::HashMap;
use std::sync::Arc;

use gen_lsp_types::{
    DidChangeTextDocumentParams, TextDocumentContentChangeEvent, TextDocumentItem, Uri,
};
use tokio::sync::watch;

use crate::positions::Positions;

#[derive(Clone)]
pub(crate) struct OpenBuffer {
    pub(crate) text: Arc<str>,
    pub(crate) version: i32,
    pub(crate) language: String,
    /// Whether `text` may be out of date, because a message was lost since it last came whole.
    pub(crate) is_in_doubt: bool,
}

#[derive(Default)]
pub(crate) struct Buffers(watch::Sender<HashMap<Uri, OpenBuffer>>);

impl Buffers {
    pub(crate) fn get(&self, uri: &Uri) -> Option<OpenBuffer> {
        self.0.borrow().get(uri).cloned()
    }

    pub(crate) fn uris(&self) -> Vec<Uri> {
        self.0.borrow().keys().cloned().collect()
    }

    pub(crate) fn open(
        &self,
        TextDocumentItem { uri, language_id, version, text }: TextDocumentItem,
    ) {
        let language = language_id.as_str().into();
        let buffer = OpenBuffer { text: text.into(), version, language, is_in_doubt: false };
        self.0.send_modify(|buffers| drop(buffers.insert(uri, buffer)));
    }

    pub(crate) fn change(&self, params: DidChangeTextDocumentParams) {
        use TextDocumentContentChangeEvent::{
            TextDocumentContentChangePartial as Partial,
            TextDocumentContentChangeWholeDocument as Whole,
        };

        self.0.send_modify(|buffers| {
            let uri = &params.text_document.text_document_identifier.uri;
            let Some(buffer) = buffers.get_mut(uri) else { return };
            buffer.version = params.text_document.version;
            for change in params.content_changes {
                match change {
                    Whole(whole) => (buffer.text, buffer.is_in_doubt) = (whole.text.into(), false),
                    Partial(part) => {
                        let mut text = buffer.text.to_string();
                        text.replace_range(
                            Positions::of(&buffer.text).span(part.range),
                            &part.text,
                        );
                        buffer.text = text.into();
                    }
                }
            }
        });
    }

    pub(crate) fn close(&self, uri: &Uri) {
        self.0.send_modify(|buffers| drop(buffers.remove(uri)));
    }

    /// Marks every buffer as possibly out of date, after a message that could not be read.
    pub(crate) fn doubt_all(&self) {
        self.0.send_modify(|buffers| {
            buffers.values_mut().for_each(|buffer| buffer.is_in_doubt = true)
        });
    }

    /// Waits until a buffer has another version, or is closed.
    pub(crate) async fn changed(&self, uri: &Uri, version: i32) -> Option<OpenBuffer> {
        let mut news = self.0.subscribe();
        let has_changed = |all: &HashMap<Uri, OpenBuffer>| {
            all.get(uri).is_none_or(|buffer| buffer.version != version)
        };
        news.wait_for(has_changed).await.ok()?.get(uri).cloned()
    }
}
