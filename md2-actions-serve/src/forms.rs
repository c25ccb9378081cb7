//! A request whose args are still the texts that a person has typed.

use md2_actions_core::{Diagnostic, Refusal};
use md2_actions_runner::{Form, Request};

use super::Session;
use super::messages::FilledForm;

impl Session {
    pub(super) fn request_of(&self, filled: FilledForm) -> Result<Request, Refusal> {
        let FilledForm { mut request, typed } = filled;
        let form = Form::new(&self.project.catalog(), &request.action)?;
        for (name, text) in &typed {
            form.enter_arg(&mut request, name, text);
        }
        self.complete(request)
    }

    pub(super) async fn check_form(&self, filled: FilledForm) -> Vec<Diagnostic> {
        let checked = async { self.project.dry_run(self.request_of(filled)?).await };
        let mut problems = checked.await.err().map(|it| it.diagnostics).unwrap_or_default();
        problems.retain(Diagnostic::is_error);
        problems
    }
}
