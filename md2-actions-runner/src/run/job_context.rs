//! A job, with all that is needed to do it.

use std::collections::{BTreeMap, VecDeque};
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;
use futures::FutureExt;
use md2_actions_core::{Action, Diagnostic};
use md2_actions_plan::{
    EvalContext, EvalMode, Halt, Job, Location, NodeId, OutputLoader, Program, StepValues, Subject,
    UnitId,
};
use parking_lot::Mutex;
use serde_json::Value;

use super::Stopwatch;
use super::spans::Spans;
use crate::budget::UsageTracker;
use crate::journal::{JournalEntry, StepStart};
use crate::prepare::Prepared;
use crate::queue::Ticket;
use crate::secrets::Secrets;
use crate::services::Services;
use crate::watched::Watched;
use crate::{
    Attempt, Control, ErrorKind, Event, OfferedTool, StepError, StepReport, StepStatus, ToolCall,
    ToolError,
};

/// A run that has this many warnings gets no more.
const MAX_WARNINGS: usize = 200;

/// What all the jobs of a run have in common.
pub(crate) struct Shared {
    pub(crate) services: Arc<Services>,
    pub(crate) prepared: Prepared,
    pub(crate) run_id: String,
    pub(crate) control: Control,
    pub(crate) usage_tracker: UsageTracker,
    pub(super) spans: Spans,
    /// Held by the live session that a person talks to. Others wait their turn.
    pub(crate) session: futures::lock::Mutex<()>,
    /// The output paths that tool actions have chosen, each with the node and item that chose it,
    /// and a lock that keeps other runs from choosing it.
    pub(super) output_paths: Mutex<HashMap<PathBuf, (Chooser, Ticket)>>,
    pub(super) warnings: Mutex<Vec<Diagnostic>>,
    /// What steps have posted for the driver to add to the journal.
    pub(super) outbox: Watched<VecDeque<JournalEntry>>,
}

type Chooser = (NodeId, Option<usize>);

impl Shared {
    pub(crate) fn secrets(&self) -> &Arc<Secrets> {
        &self.prepared.secrets.hidden
    }

    pub(crate) fn post(&self, entry: JournalEntry) {
        self.outbox.update(|entries| entries.push_back(entry));
    }

    pub(crate) fn warn(&self, mut warning: Diagnostic) {
        for text in warning.help.iter_mut().chain([&mut warning.message]) {
            self.secrets().hide(text);
        }
        let mut warnings = self.warnings.lock();
        let is_same = |known: &Diagnostic| {
            known.message == warning.message
                && known.file == warning.file
                && known.field == warning.field
        };
        if warnings.len() < MAX_WARNINGS && !warnings.iter().any(is_same) {
            warnings.push(warning.clone());
            self.post(JournalEntry::Warning(warning.into()));
        }
    }

    /// Calls `read` with what loads this run's stored outputs.
    pub(super) fn with_loader<T>(&self, read: impl FnOnce(OutputLoader) -> T) -> T {
        let limit = self.prepared.plan.catalog.host().limits().report_bytes;
        let load = |stored| self.services.load_output(&self.run_id, stored);
        read(OutputLoader { load: &load, secrets: self.secrets(), limit })
    }
}

pub(crate) struct JobContext {
    pub(crate) run: Arc<Shared>,
    pub(crate) location: Location,
    pub(crate) job: Job,
    pub(super) values: StepValues,
    /// Set once the machine wants the job to stop.
    pub(crate) halt: Arc<Watched<Option<Halt>>>,
    pub(super) started_at: SystemTime,
    /// The stopwatches of the timeouts that enclose the job.
    pub(crate) stopwatches: Vec<Arc<Stopwatch>>,
}

impl JobContext {
    pub(crate) fn program(&self) -> &Program {
        &self.run.prepared.plan.program
    }

    pub(super) fn unit(&self) -> UnitId {
        self.program().info[self.job.node].unit
    }

    pub(crate) fn action(&self) -> &Arc<Action> {
        self.program().action_of(self.job.node)
    }

    pub(crate) fn subject(&self) -> Subject<'_> {
        self.program().subject(self.job.node)
    }

    pub(crate) fn tools(&self) -> &[OfferedTool] {
        &self.run.prepared.tools[self.unit()]
    }

    pub(crate) fn eval(&self) -> EvalContext<'_> {
        let moment = EvalMode::Run {
            visible: &self.job.visible,
            run_id: &self.run.run_id,
            values: &self.values,
        };
        EvalContext::new(&self.run.prepared.plan, &self.location, self.job.node, moment)
    }

    /// The project's secrets that this job neither names nor inherits.
    pub(crate) fn withheld_env(&self) -> Vec<String> {
        let declared = self.run.prepared.secrets.declared.keys();
        declared.filter(|name| !self.job.secrets.contains(name)).cloned().collect()
    }

    /// A call with this input, in the run's folder. Its name is filled in when the tool is called.
    pub(crate) fn tool_call(&self, input: Value) -> ToolCall {
        let eval = self.eval();
        let mut call = ToolCall::new("", input, &self.location.folder);
        call.limits = self.run.prepared.plan.catalog.host().limits();
        call.attempt = Some(self.attempt());
        call.context = self.location.context.clone();
        call.selected = eval.paths();
        call.run_folder = eval.run_folder();
        call.withheld_env = self.withheld_env();
        call.fields = eval.fields();
        call
    }

    /// Adds the secrets that the job names, and that its `.env` files have.
    pub(super) fn add_file_secrets(
        &self,
        env: &mut BTreeMap<String, String>,
    ) -> Result<(), StepError> {
        if self.run.prepared.plan.variables.files.is_empty() {
            return Ok(());
        }
        let mut of_files = self.eval().file_variables();
        for name in &self.job.secrets {
            if let Some(value) = of_files.remove(name) {
                env.entry(name.clone()).or_insert(value);
            } else if !env.contains_key(name)
                && !self.run.prepared.secrets.declared.contains_key(name)
            {
                return Err(StepError::new(
                    ErrorKind::Start,
                    format!("{name} is only in an `envFile` that this step does not have"),
                ));
            }
        }
        Ok(())
    }

    /// Computes the placeholders that the job's templates read, and tries their expressions.
    pub(super) async fn compute_placeholders(&self) -> Result<(), StepError> {
        let mut texts = HashMap::default();
        for name in self.eval().computed_names() {
            let mut call = self.tool_call(Value::Null);
            call.name.clone_from(&name);
            call.env.clone_from(&self.job.visible.environment.env);
            let computed = match self.run.services.placeholders.get(&name) {
                Some(compute) => {
                    AssertUnwindSafe(async { compute(call).await }).catch_unwind().await
                }
                None => Ok(Err(ToolError::new("nothing supplies it"))),
            };
            let failed = |why| {
                StepError::new(
                    ErrorKind::Start,
                    format!("`{{{{{name}}}}}` cannot be computed: {why}"),
                )
            };
            let text = computed
                .unwrap_or_else(|_| Err(ToolError::new("its plugin panicked")))
                .map_err(failed)?;
            texts.insert(name, text);
        }
        self.values.computed.get_or_init(|| texts);
        self.eval().check_expressions()
    }

    fn item(&self) -> Option<usize> {
        self.job.visible.item.as_ref().map(|(index, _)| *index)
    }

    /// Reserves an output path if it is free. A retry may reuse the path of the attempt before it.
    pub(super) fn claim_output_path(&self, path: &Path) -> bool {
        let (mut claimed, owner) = (self.run.output_paths.lock(), (self.job.node, self.item()));
        if let Some((earlier, _)) = claimed.get(path) {
            return *earlier == owner && self.job.attempt > 1;
        }
        // Another run may have chosen it, and not written it yet.
        let services = &self.run.services;
        let mut ticket = services.queue.join(format!("output:{}", path.display()), None);
        let is_free = ticket.try_acquire().unwrap_or(true) && !services.workspace.exists(path);
        is_free && claimed.insert(path.into(), (owner, ticket)).is_none()
    }

    pub(crate) fn attempt(&self) -> Attempt {
        let mut attempt = Attempt::new(&self.run.run_id, self.job.id, self.subject().name);
        attempt.number = self.job.attempt;
        attempt.item = self.item();
        attempt.path = self.job.path.clone();
        attempt
    }

    pub(super) fn start_event(&self) -> Event {
        let (job, kind) = (&self.job, self.subject().kind);
        Event::step_started(self.attempt(), &self.label(), kind, job.phase, job.depth)
    }

    pub(super) fn start_entry(&self) -> JournalEntry {
        JournalEntry::Started(StepStart {
            id: self.job.id.to_string(),
            action: self.subject().name.into(),
            label: Some(self.label()).filter(|label| label != self.subject().name),
            path: self.job.path.clone(),
            started_at: self.started_at.into(),
        })
    }

    /// The report of this job, if it ends now with no output.
    pub(super) fn report(&self, error: Option<StepError>) -> StepReport {
        let elapsed = self.run.services.clock.now().duration_since(self.started_at);
        let mut report = StepReport::new(self.attempt(), self.job.phase, self.started_at.into());
        report.is_in_ending = self.job.ending_of.is_some();
        report.duration_ms = elapsed.unwrap_or_default().as_millis() as u64;
        if let Some(error) = error {
            report.fail(error);
        }
        report
    }

    /// The report of a failure that ends the run.
    pub(super) fn final_failure(&self, error: StepError) -> StepReport {
        let mut report = self.report(Some(error));
        report.is_final = true;
        report
    }

    pub(super) fn skipped(&self) -> StepReport {
        let mut report = self.report(None);
        report.status = StepStatus::Skipped;
        report
    }

    pub(super) fn halted(&self, halt: Halt) -> StepReport {
        let mut report = self.report(Some(halt.into()));
        report.was_halted = halt != Halt::Cancel;
        report
    }
}
