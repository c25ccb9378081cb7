use std::fmt;

use md2_actions_core::Diagnostic;
use schemars::JsonSchema;
use serde::Serialize;

/// What came of a [`Suite`](super::Suite). It prints as its failures and a count.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[must_use = "a test that has failed is only reported here"]
#[non_exhaustive]
pub struct SuiteReport {
    /// The results, by file and in written order. A file that is broken as a whole is one failed
    /// test.
    pub tests: Vec<TestResult>,
    /// The ids of the actions that no test ran, leaving out the built-in ones.
    pub unreached: Vec<String>,
}

/// What came of one test.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TestResult {
    /// Its file, from the project's root.
    pub file: String,
    /// Its name.
    pub name: String,
    /// Whether the test passed.
    pub status: TestStatus,
    /// If the test failed: its diagnostics and the steps that ran, as text.
    pub message: Option<String>,
    /// Why it failed, with places in its file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
    /// The chain as it ran, if the test failed and its run had started.
    #[serde(skip)]
    pub chain: Option<String>,
}

/// Whether a test passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TestStatus {
    /// The test passed.
    Passed,
    /// The test failed, or could not be run.
    Failed,
}

impl TestResult {
    pub(super) fn new(
        file: &str,
        name: &str,
        diagnostics: Vec<Diagnostic>,
        chain: Option<String>,
    ) -> Self {
        let has_failed = !diagnostics.is_empty();
        let lines = diagnostics.iter().map(Diagnostic::to_string).chain(chain.clone());
        Self {
            file: file.into(),
            name: name.into(),
            status: if has_failed { TestStatus::Failed } else { TestStatus::Passed },
            message: has_failed.then(|| lines.collect::<Vec<_>>().join("\n")),
            diagnostics,
            chain,
        }
    }
}

impl SuiteReport {
    /// The tests that have failed.
    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(|test| test.status == TestStatus::Failed)
    }

    /// Asserts that there were tests, and that all have passed.
    ///
    /// # Panics
    /// If not, with each failure's message.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(!self.tests.is_empty(), "no test was found");
        assert!(self.failures().next().is_none(), "{self}");
    }
}

impl fmt::Display for SuiteReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for TestResult { name, message, .. } in self.failures() {
            writeln!(f, "failed: {name}\n{}\n", message.as_deref().unwrap_or_default())?;
        }
        let failed = self.failures().count();
        write!(f, "{} passed, {failed} failed", self.tests.len() - failed)
    }
}
