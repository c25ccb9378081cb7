//! The editor's progress display.

use gen_lsp_types::{
    ProgressNotification, ProgressParams, ProgressToken, WorkDoneProgressBegin,
    WorkDoneProgressCreateParams, WorkDoneProgressCreateRequest, WorkDoneProgressEnd,
    WorkDoneProgressReport,
};
use serde::Serialize;

use super::{Editor, plain};

/// A progress indicator in the editor. Dropping this ends it.
pub(crate) struct Progress<'a> {
    editor: &'a Editor,
    /// `None` if the editor does not show progress.
    token: Option<ProgressToken>,
}

impl Editor {
    pub(crate) async fn begin_progress(&self, token: &str, title: &str) -> Progress<'_> {
        let token = ProgressToken::String(token.into());
        let params = WorkDoneProgressCreateParams { token: token.clone() };
        let is_shown = self.abilities.shows_progress
            && self.client.request::<WorkDoneProgressCreateRequest>(params).await.is_some();
        let progress = Progress { editor: self, token: is_shown.then_some(token) };
        progress.send(WorkDoneProgressBegin {
            title: plain(title),
            cancellable: Some(true),
            ..Default::default()
        });
        progress
    }
}

impl Progress<'_> {
    pub(crate) fn report(&self, text: &str) {
        self.send(WorkDoneProgressReport {
            cancellable: Some(true),
            message: Some(plain(text)),
            percentage: None,
        });
    }

    fn send(&self, value: impl Serialize) {
        if let Some(token) = self.token.clone() {
            let params = ProgressParams { token, value: serde_json::json!(value) };
            self.editor.client.notify::<ProgressNotification>(params);
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.send(WorkDoneProgressEnd::default());
    }
}
