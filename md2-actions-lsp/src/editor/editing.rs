//! Changes to the editor's texts.

use std::ops::Range;
use std::time::Duration;

use gen_lsp_types::{
    ApplyWorkspaceEditParams, ApplyWorkspaceEditRequest, DocumentChange, Edit,
    OptionalVersionedTextDocumentIdentifier, TextDocumentEdit, TextDocumentIdentifier, TextEdit,
    Uri, WorkspaceEdit,
};
use md2_actions_runner::edit::{Proposal, Target};

use super::{Editor, plain};
use crate::positions::Positions;

/// How long an editor may take to report the change that an edit has made.
const ECHO_TIME: Duration = Duration::from_secs(2);

impl Editor {
    /// The edits of an open buffer name its version, so that the editor drops them if it has a later one.
    pub(crate) fn workspace_edit(&self, files: Vec<(Uri, Vec<TextEdit>)>) -> WorkspaceEdit {
        if !self.abilities.has_versioned_edits {
            return WorkspaceEdit {
                changes: Some(files.into_iter().collect()),
                ..Default::default()
            };
        }
        // Neovim skips the version check for version 0, so send 1 instead. That is safe because its
        // first change takes a buffer's version past 1.
        let least = i32::from(self.abilities.ignores_version_zero);
        let change = |(uri, edits): (Uri, Vec<TextEdit>)| {
            let version = self
                .buffers
                .get(&uri)
                .map(|buffer| if buffer.version == 0 { least } else { buffer.version });
            DocumentChange::TextDocumentEdit(TextDocumentEdit {
                text_document: OptionalVersionedTextDocumentIdentifier {
                    version,
                    text_document_identifier: TextDocumentIdentifier { uri },
                },
                edits: edits.into_iter().map(Edit::TextEdit).collect(),
            })
        };
        WorkspaceEdit {
            document_changes: Some(files.into_iter().map(change).collect()),
            ..Default::default()
        }
    }

    /// Puts a run's output into a buffer. An error says why it must be shown instead.
    pub(crate) async fn apply(
        &self,
        uri: &Uri,
        target: &Target,
        proposal: &Proposal,
        label: &str,
    ) -> Result<(), String> {
        let buffer = self.buffers.get(uri).ok_or("the buffer was closed")?;
        let edit = target.edit(proposal, &buffer.text).map_err(|why| why.to_string())?;
        if buffer.is_in_doubt {
            return Err(
                "a message of the editor could not be read, so the text may have changed".into()
            );
        }
        let range = Positions::of(&buffer.text).range(&edit.range);
        let edits = vec![(uri.clone(), vec![TextEdit { range, new_text: edit.text.clone() }])];
        let params = ApplyWorkspaceEditParams {
            label: Some(plain(label)),
            edit: self.workspace_edit(edits),
            metadata: None,
        };
        let is_applied = self.abilities.applies_edits
            && self
                .client
                .request::<ApplyWorkspaceEditRequest>(params)
                .await
                .is_some_and(|response| response.applied);
        if !is_applied {
            return Err("the editor did not take the edit".into());
        }
        // Neovim drops an edit that a keystroke has overtaken, and still says that it applied it.
        let echo = tokio::time::timeout(ECHO_TIME, self.buffers.changed(uri, buffer.version)).await;
        match echo {
            Ok(Some(later))
                if was_dropped(edit.range.clone(), &edit.text, &buffer.text, &later.text) =>
            {
                Err("the text was changed just as the edit arrived".into())
            }
            _ => Ok(()),
        }
    }
}

/// Whether a buffer that has gone from `before` to `later` shows no sign that `range` became `new`.
fn was_dropped(range: Range<usize>, new: &str, before: &str, later: &str) -> bool {
    let (head, old, tail) = (&before[..range.start], &before[range.clone()], &before[range.end..]);
    let count = |text: &str, part: &str| text.matches(part).count();
    if later == [head, new, tail].concat() {
        false
    } else if old != new && old.contains(new) {
        // The new text was there before, so only the loss of the old one is a sign.
        count(later, old) >= count(before, old)
    } else {
        count(later, new) <= count(head, new) + count(tail, new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_that_only_shortens_the_text_can_be_told_from_a_dropped_one() {
        let is_dropped = |later| was_dropped(1..9, "word", "a  word  z", later);
        assert!(!is_dropped("awordz"));
        assert!(!is_dropped("awordz!"));
        assert!(is_dropped("a  word  z!"));
    }
}
