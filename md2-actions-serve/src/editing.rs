//! The methods that are about an editor's texts.

use std::collections::HashSet;

use md2_actions_core::text::Lines;
use md2_actions_core::{Catalog, Code, Diagnostic, Refusal};
use md2_actions_project::wording::{explain, output_text};
use md2_actions_runner::Status;
use md2_actions_runner::edit::{Buffer, offers};

use super::Session;
use super::messages::{
    Diagnosed, EditOf, Edited, Offer, Offers, OpenBuffer, Position, Range, RangedDiagnostic,
    TextEdit,
};

impl Range {
    fn of(span: std::ops::Range<usize>, lines: &Lines) -> Self {
        let [start, end] = [span.start, span.end].map(|offset| {
            let (line, character) = lines.position(offset);
            Position { line, character }
        });
        Self { start, end }
    }

    fn span(&self, text: &str) -> std::ops::Range<usize> {
        let [start, end] =
            [&self.start, &self.end].map(|position| (position.line, position.character));
        Lines::of(text).span(start, end)
    }
}

impl Diagnosed {
    /// The diagnostics of one file, with ranges in its text.
    pub(super) fn of(catalog: &Catalog, path: &str) -> Self {
        let lines = Lines::of(catalog.source(path).unwrap_or_default());
        let own =
            catalog.diagnostics().iter().filter(|problem| problem.file.as_deref() == Some(path));
        let ranged = |diagnostic: &Diagnostic| RangedDiagnostic {
            range: Range::of(diagnostic.span.clone().unwrap_or_default(), &lines),
            diagnostic: diagnostic.clone(),
        };
        Self { diagnostics: own.map(ranged).collect() }
    }
}

impl Session {
    pub(super) async fn offers(
        &self,
        OpenBuffer { file, language, document, range }: OpenBuffer,
    ) -> Offers {
        let (project, catalog, span) =
            (&self.project, self.project.catalog(), range.span(&document));
        let (mut buffer, mut card) = (Buffer::new(document), None);
        if let Some(file) = file.map(|file| project.name_of(file.as_ref())) {
            card = project.card_in(&file);
            buffer = buffer.file(file);
        }
        if let Some(language) = language {
            buffer = buffer.language(language);
        }
        let contexts: Vec<_> =
            buffer.contexts(span, card).into_iter().map(|(context, _)| context).collect();
        let (offered, mut all) = (offers(&catalog, &contexts), Vec::new());
        for (index, context) in contexts.iter().enumerate() {
            let here = offered.iter().filter(|(_, its)| its.kind() == context.kind());
            let ids: HashSet<_> = here.map(|(action, _)| &action.id).collect();
            let menu = project.runner().menu(&catalog, context).await.into_iter();
            all.extend(
                menu.filter(|entry| ids.contains(&entry.id))
                    .map(|action| Offer { action, context: index }),
            );
        }
        Offers { contexts, offers: all }
    }

    pub(super) async fn edit(&self, params: EditOf) -> Result<Edited, Refusal> {
        let EditOf { run_id, document, range, saved, current } = params;
        // An unfinished run is refused, not awaited: by its end, `current` would be out of date.
        if self.project.control(&run_id).is_ok() {
            return Err(Refusal::new(Code::Busy, format!("the run {run_id} has not ended")));
        }
        let report = self.wait(&run_id).await?;
        if report.status != Status::Completed {
            return Err(Refusal::new(Code::Conflict, explain(&report)));
        }
        let Some(proposal) = report.proposal else {
            let text = output_text(&report.output);
            return Ok(Edited { edit: None, text, withheld: None, reason: None });
        };
        let (buffer, span) = (Buffer::new(&*document).saved(saved), range.span(&document));
        let target = match self.project.record(&run_id)?.start.request.context.kind() {
            "selection" => buffer.selection(span),
            _ => buffer.whole(span.end),
        };
        let current = current.as_ref().unwrap_or(&document);
        let edit = target.edit(&proposal, current).map(|edit| TextEdit {
            range: Range::of(edit.range, &Lines::of(current)),
            new_text: edit.text,
        });
        let withheld = edit.as_ref().err().copied();
        let reason = withheld.map(|why| why.to_string());
        Ok(Edited { edit: edit.ok(), text: proposal.text, withheld, reason })
    }
}
