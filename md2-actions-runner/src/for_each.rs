//! One run for each record of a list.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};
use md2_actions_core::text::value_at;
use md2_actions_core::{Catalog, Code, Phase, Refusal};
use parking_lot::Mutex;
use serde_json::Value;

use crate::prepare::Checks;
use crate::{Control, Conversation, Event, Request, Runner, Status};

/// The records to run an action for, and how.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ForEach {
    records: Vec<Value>,
    start: usize,
    stop_on_failure: bool,
    jobs: usize,
    one_conversation: bool,
}

impl ForEach {
    /// One run at a time, each in a new conversation, going on past failures.
    pub fn new(records: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let records = records.into_iter().map(Into::into).collect();
        Self { records, start: 0, stop_on_failure: false, jobs: 1, one_conversation: false }
    }

    /// The records of the list at a dotted path in `document`. The empty path is the document itself.
    ///
    /// An object there is the only record.
    ///
    /// # Errors
    /// If there is neither a list nor an object there.
    pub fn at_path(document: &Value, path: &str) -> Result<Self, Refusal> {
        let place = if path.is_empty() { "the data".into() } else { format!("`{path}`") };
        match value_at(document, path) {
            Some(Value::Array(records)) => Ok(Self::new(records.clone())),
            Some(record @ Value::Object(_)) => Ok(Self::new([record.clone()])),
            _ => {
                Err(Refusal::new(Code::InvalidValue, format!("{place} is not a list or an object")))
            }
        }
    }

    /// Skips the records before this index.
    #[must_use]
    pub fn start(self, start: usize) -> Self {
        Self { start, ..self }
    }

    /// Starts no further record once one has failed or been refused.
    #[must_use]
    pub fn stop_on_failure(self, stop_on_failure: bool) -> Self {
        Self { stop_on_failure, ..self }
    }

    /// Runs up to this many records at once. Runs on one card still take turns.
    #[must_use]
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: jobs.max(1), ..self }
    }

    /// Adds each record's prompt to one conversation, which means one run at a time.
    #[must_use]
    pub fn one_conversation(self, one_conversation: bool) -> Self {
        Self { one_conversation, ..self }
    }

    /// The records from the start index on.
    pub fn records(&self) -> &[Value] {
        self.records.get(self.start..).unwrap_or_default()
    }
}

/// An event of one record's run, or the refusal of that record.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct RecordEvent {
    /// The record's index in the list.
    pub index: usize,
    /// What happened.
    pub event: Result<Event, Refusal>,
}

/// The runs of a [`ForEach`], as one stream. Reading it drives them.
#[must_use = "nothing runs until the events are read"]
pub struct Batch {
    control: Control,
    events: BoxStream<'static, RecordEvent>,
}

/// What one record's run leaves for the next.
#[derive(Default)]
struct Carried {
    has_failed: bool,
    conversation: Option<Conversation>,
}

/// What the runs of one batch share.
struct Shared {
    runner: Runner,
    catalog: Catalog,
    request: Request,
    control: Control,
    count: usize,
    stop_on_failure: bool,
    carried: Mutex<Carried>,
}

impl Shared {
    /// The request for a record, unless the batch has been stopped.
    fn request_for(&self, index: usize, record: Value) -> Option<Request> {
        let carried = self.carried.lock();
        if self.control.is_cancelled() || (self.stop_on_failure && carried.has_failed) {
            return None;
        }
        let mut request = self.request.clone().data(record);
        request.conversation = carried.conversation.clone().or(request.conversation);
        request.next_record = Some(index + 1).filter(|&next| next < self.count);
        Some(request)
    }

    async fn run(
        self: Arc<Self>,
        index: usize,
        record: Value,
    ) -> BoxStream<'static, Result<Event, Refusal>> {
        let Some(request) = self.request_for(index, record) else { return stream::empty().boxed() };
        match self
            .runner
            .launch(&self.catalog, request, Checks::RUN, self.control.new_member())
            .await
        {
            Ok(run) => run.events().map(Ok).boxed(),
            Err(refusal) => stream::iter([Err(refusal)]).boxed(),
        }
    }
}

impl Runner {
    /// Runs `request` once for each record, which `{{data}}` then reads. Each run is checked only
    /// when it is about to start.
    pub fn for_each(&self, catalog: &Catalog, request: impl Into<Request>, each: ForEach) -> Batch {
        let ForEach { records, start, stop_on_failure, jobs, one_conversation } = each;
        let control = Control::default();
        let shared = Arc::new(Shared {
            runner: self.clone(),
            catalog: catalog.clone(),
            request: request.into(),
            control: control.clone(),
            count: records.len(),
            stop_on_failure,
            carried: Mutex::default(),
        });
        let run_record = move |(index, record): (usize, Value)| {
            let (events, shared) =
                (shared.clone().run(index, record).flatten_stream(), shared.clone());
            let noted =
                events.inspect(move |event| shared.carried.lock().note(event, one_conversation));
            noted.map(move |event| RecordEvent { index, event }).boxed()
        };
        let runs = stream::iter(records.into_iter().enumerate().skip(start)).map(run_record);
        let events = if jobs == 1 || one_conversation {
            runs.flatten().boxed()
        } else {
            runs.flatten_unordered(jobs).boxed()
        };
        Batch { control, events }
    }
}

impl Carried {
    fn note(&mut self, event: &Result<Event, Refusal>, one_conversation: bool) {
        match event {
            Ok(Event::StepEnded { step, .. }) if one_conversation && step.phase == Phase::Main => {
                self.conversation.clone_from(&step.conversation);
            }
            Ok(Event::RunEnded { report, .. }) => {
                self.has_failed |= !matches!(report.status, Status::Completed | Status::Waiting);
            }
            Ok(_) => {}
            Err(_) => self.has_failed = true,
        }
    }
}

impl Batch {
    /// One handle for all the runs. Cancelling also skips the records that have not started.
    pub fn control(&self) -> Control {
        self.control.clone()
    }
}

impl Stream for Batch {
    type Item = RecordEvent;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<RecordEvent>> {
        self.events.poll_next_unpin(cx)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").finish_non_exhaustive()
    }
}
