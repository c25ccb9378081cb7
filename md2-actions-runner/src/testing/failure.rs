use std::fmt;

use md2_actions_core::{Code, Diagnostic, Refusal};

/// Why a run of a [`Kit`](super::Kit) fails its test. It prints the same with `{}` and with `{:?}`.
#[derive(Clone)]
pub struct Failure {
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) chain: Option<String>,
    pub(super) is_refusal: bool,
}

impl Failure {
    pub(super) fn refused(refusal: Refusal) -> Self {
        Self { diagnostics: refusal.diagnostics, chain: None, is_refusal: true }
    }

    /// Each finding. A refusal's reasons and warnings keep their codes, and the rest have
    /// [`Code::TestFailed`].
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The steps that ran, as text, unless the run did not start.
    pub fn chain(&self) -> Option<&str> {
        self.chain.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let findings = self.diagnostics.iter().map(|finding| match finding.code {
            Code::TestFailed => finding.message.clone(),
            _ => finding.to_string(),
        });
        let heading = self.is_refusal.then(|| "the run was refused:".to_owned());
        let lines: Vec<_> = heading.into_iter().chain(findings).chain(self.chain.clone()).collect();
        f.write_str(&lines.join("\n"))
    }
}

// `unwrap` and a test's `?` print `Debug`, so it gives the readable text too.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
