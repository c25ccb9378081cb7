//! The project's tests, on the texts that an editor has.

use md2_actions_core::{Code, Refusal};
use md2_actions_runner::testing::{Suite, SuiteReport};

use super::Session;
use super::messages::{ChosenTests, ListedTest, TestList, UnsavedText};

impl Session {
    fn suite(&self, unsaved: &[UnsavedText]) -> Suite {
        let mut catalog = self.project.catalog();
        for UnsavedText { path, text } in unsaved {
            catalog = catalog.with_file(&self.project.name_of(path.as_ref()), Some(text));
        }
        Suite::new(catalog).in_project(self.project.folders().clone())
    }

    pub(super) fn list_tests(&self, unsaved: &[UnsavedText]) -> TestList {
        let listed =
            |(file, name, line): (&str, _, _)| ListedTest { file: file.into(), name, line };
        TestList { tests: self.suite(unsaved).list().into_iter().map(listed).collect() }
    }

    /// Runs tests on the files as they are now, and on a thread, so that no run has to wait.
    pub(super) async fn run_tests(&self, chosen: ChosenTests) -> Result<SuiteReport, Refusal> {
        self.project.reload();
        let mut suite = self.suite(&chosen.unsaved);
        if let Some(tests) = chosen.tests {
            suite = suite.only(tests.into_iter().map(|test| (test.file, test.name)));
        }
        let report = tokio::task::spawn_blocking(move || suite.run()).await;
        report.map_err(|error| Refusal::new(Code::TestFailed, error.to_string()))
    }
}
