//! Runs `.test.yaml` files on the kit.
//!
//! Replies go in written order, but branches run in any order. If a reply went to the wrong call,
//! the test is played one call at a time to learn the order, and then again. `test --from` plays a
//! journal on the kit too.

mod case;
mod expect;
mod model;
mod recording;
mod replay;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use md2_actions_core::test_file::{KnownNames, TestFile};
use md2_actions_core::{Catalog, Code, Diagnostic, Host};

pub(super) use replay::{Asker, Playback};
pub use report::{SuiteReport, TestResult, TestStatus};

use super::world::{ROOT, World, moved_to};
use super::{Kit, Script};
use crate::{Folders, Plugin, Registry, RunnerBuilder};
use case::Case;

/// The id of each test's run.
const RUN_ID: &str = "20300101-000000000-intest";

/// The tests in a catalog's `.test.yaml` files. Each runs on a [`Kit`] of its own.
///
/// ```
/// use md2_actions_core::{Catalog, Host};
/// use md2_actions_runner::testing::Suite;
///
/// let tests = "
/// tests:
///   - name: it greets the typed name
///     run: { action: greet, prompt: Ada }
///     replies: { greet: { ok: Hello. } }
///     expect: { sent: { greet: Greet Ada } }";
/// let action = "prompt: Greet {{card-prompt}}.";
/// let files = [("greet.action.yaml", action), ("greet.test.yaml", tests)];
///
/// Suite::new(Catalog::from_texts(Host::new(), files)).run().assert_passed();
/// ```
#[must_use = "no test runs until `run` is called"]
pub struct Suite {
    catalog: Catalog,
    files: Vec<TestFile>,
    known_names: OnceLock<Arc<KnownNames>>,
    /// Where the project really is.
    folders: Folders,
    filter: String,
    /// The file and the name of each test to run, unless all are to.
    chosen: Option<BTreeSet<(String, String)>>,
    change_runner: Option<Box<ChangeRunner>>,
}

type ChangeRunner = dyn Fn(RunnerBuilder) -> RunnerBuilder + Send + Sync;

impl Suite {
    /// Reads the test files that are beside a catalog's definitions.
    pub fn new(catalog: Catalog) -> Self {
        Self {
            files: catalog.test_files(),
            catalog,
            known_names: OnceLock::new(),
            folders: Folders::new(ROOT),

            filter: String::new(),
            chosen: None,
            change_runner: None,
        }
    }

    /// Reads the definitions and the tests in a folder, on the stock [`Host`].
    pub fn from_folder(folder: impl Into<PathBuf>) -> Self {
        Self::new(Catalog::load(Host::new(), folder, ""))
    }

    /// The tests that a plugin brings. Its tools and placeholders are real, unless a test has replies
    /// for them.
    pub fn from_plugin(plugin: impl Plugin + Send + Sync + 'static) -> Self {
        let host = Registry::new().plugin(&plugin).declare_in(Host::new().knows_all_tools(true));
        Self::new(Catalog::from_texts(host, [("", ""); 0]))
            .with_runner(move |runner| runner.plugin(&plugin))
    }

    /// Gives the kit a project's layout.
    pub fn in_project(self, folders: Folders) -> Self {
        Self { folders, ..self }
    }

    /// Keeps the tests whose name or file holds this text, in any letter case.
    pub fn filter(self, text: &str) -> Self {
        Self { filter: text.to_lowercase(), ..self }
    }

    /// Keeps the tests with these files and names.
    pub fn only(self, tests: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { chosen: Some(tests.into_iter().collect()), ..self }
    }

    fn is_chosen(&self, file: &TestFile, name: &str) -> bool {
        self.chosen.as_ref().is_none_or(|all| all.contains(&(file.path().into(), name.into())))
    }

    /// The file, the name and the line of each result that [`run`](Self::run) would give.
    pub fn list(&self) -> Vec<(&str, String, usize)> {
        let mut all = Vec::new();
        for file in &self.files {
            if errors_by_test(file).contains_key(&None) {
                all.push((file.path(), file.path().into(), 1));
                continue;
            }
            let mark = |(index, name, _)| {
                Diagnostic::error(Code::TestFailed, name).at(format_args!("tests[{index}].name"))
            };
            let mut marks: Vec<_> = tests_in(file).map(mark).collect();
            file.locate(&mut marks);
            all.extend(
                marks.into_iter().map(|mark| (file.path(), mark.message, mark.line.unwrap_or(1))),
            );
        }
        all
    }

    /// Adds real parts to each test's kit, such as the host's policies.
    pub fn with_runner(
        self,
        change: impl Fn(RunnerBuilder) -> RunnerBuilder + Send + Sync + 'static,
    ) -> Self {
        Self { change_runner: Some(Box::new(change)), ..self }
    }

    /// What is wrong with the files, as far as that shows without running them.
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.files.iter().flat_map(TestFile::diagnostics)
    }

    /// The text of a test file, to which the spans of its diagnostics refer.
    pub fn source(&self, path: &str) -> Option<&str> {
        let place = self.files.binary_search_by_key(&path, TestFile::path).ok()?;
        Some(self.files[place].text())
    }

    /// Runs the tests. Nothing is started or written, no time passes, and no failure is a panic.
    pub fn run(&self) -> SuiteReport {
        let mut ran = BTreeSet::new();
        let tests = self
            .files
            .iter()
            .flat_map(|file| self.run_file(file, &self.filter, &mut ran))
            .collect();
        let actions = self.catalog.entries().map(|entry| &entry.action);
        let unreached = actions.filter(|action| !action.is_builtin() && !ran.contains(&action.id));
        SuiteReport { tests, unreached: unreached.map(|action| action.id.clone()).collect() }
    }

    fn run_file(
        &self,
        file: &TestFile,
        filter: &str,
        ran: &mut BTreeSet<String>,
    ) -> Vec<TestResult> {
        let mut faults = errors_by_test(file);
        // A broken file is reported whatever the filter is, since it may hold a matching test.
        if faults.contains_key(&None) {
            return vec![TestResult::new(
                file.path(),
                file.path(),
                file.diagnostics().into(),
                None,
            )];
        }
        let matches = |text: &str| text.to_lowercase().contains(filter);
        let (mut chosen, mut failures) = (Vec::new(), Vec::new());
        for (index, name, test) in tests_in(file) {
            if !(matches(&name) || matches(file.path())) || !self.is_chosen(file, &name) {
                continue;
            }
            let mut chain = None;
            if !faults.contains_key(&Some(index)) {
                let mut outcome = Case::run(self, test, &file.value["replies"]);
                failures.extend(outcome.failures.into_iter().map(|failure| {
                    let field = failure.field.clone().unwrap_or("name".into());
                    failure.at(format_args!("tests[{index}].{field}"))
                }));
                ran.append(&mut outcome.ran);
                chain = outcome.chain;
            }
            chosen.push((index, name, chain));
        }
        file.locate(&mut failures);
        faults.extend(by_test(failures));
        let result = |(index, name, chain): (usize, String, _)| {
            let diagnostics = faults.remove(&Some(index)).unwrap_or_default();
            TestResult::new(file.path(), &name, diagnostics, chain)
        };
        chosen.into_iter().map(result).collect()
    }

    fn known_names(&self) -> &Arc<KnownNames> {
        self.known_names.get_or_init(|| self.catalog.known_names().into())
    }

    /// A kit with no replies yet, for one run.
    fn kit(&self, root: &str, run_id: &str) -> Kit {
        let world = World { folders: moved_to(root, &self.folders), run_id: Some(run_id.into()) };
        let script = Script { world, known_names: self.known_names().clone(), ..Script::default() };
        let kit = Kit::with_parts(self.catalog.clone(), script);
        match &self.change_runner {
            Some(change) => kit.with_runner(change),
            None => kit,
        }
    }
}

/// Each test of a file, with its index and its name.
fn tests_in(file: &TestFile) -> impl Iterator<Item = (usize, String, &serde_json::Value)> {
    let tests = file.value["tests"].as_array().into_iter().flatten().enumerate();
    tests.map(|(index, test)| {
        (index, test["name"].as_str().map_or_else(|| format!("tests[{index}]"), String::from), test)
    })
}

fn errors_by_test(file: &TestFile) -> BTreeMap<Option<usize>, Vec<Diagnostic>> {
    by_test(file.diagnostics().iter().filter(|problem| problem.is_error()).cloned())
}

/// Sorts diagnostics by the index of the test that each lies in, if it lies in one.
fn by_test(all: impl IntoIterator<Item = Diagnostic>) -> BTreeMap<Option<usize>, Vec<Diagnostic>> {
    let index = |field: &str| field.strip_prefix("tests[")?.split_once(']')?.0.parse().ok();
    let mut sorted = BTreeMap::<_, Vec<_>>::new();
    for diagnostic in all {
        sorted.entry(diagnostic.field.as_deref().and_then(index)).or_default().push(diagnostic);
    }
    sorted
}

impl fmt::Debug for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files: Vec<_> = self.files.iter().map(TestFile::path).collect();
        f.debug_struct("Suite").field("files", &files).finish_non_exhaustive()
    }
}
