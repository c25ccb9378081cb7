//! Gives the runner's spans their ids and times, and hands each on when it ends.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use md2_actions_plugin::Attempt;
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use super::sender::Sender;
use super::settings::TraceParent;

/// A span with its fields. Those that start with `otel.` are no attributes.
#[derive(Debug)]
pub(super) struct Span {
    pub(super) own: TraceParent,
    pub(super) parent: Option<u64>,
    pub(super) start: SystemTime,
    pub(super) end: SystemTime,
    pub(super) fields: Vec<(&'static str, Value)>,
}

#[derive(Debug)]
pub(super) struct Recorder {
    inherited: Option<TraceParent>,
    /// Each span that has not ended, with the number of handles to it, by its id.
    open: Mutex<HashMap<u64, (Span, usize)>>,
    pub(super) sender: Sender,
}

impl Span {
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(own, _)| *own == name)?.1.as_str()
    }

    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        let name = if field.name() == "error.r#type" { "error.type" } else { field.name() };
        self.fields.retain(|(own, _)| *own != name);
        self.fields.push((name, value.into()));
    }
}

impl Visit for Span {
    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, i64::try_from(value).unwrap_or(i64::MAX));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field, format!("{value:?}"));
    }
}

impl Recorder {
    pub(super) fn new(inherited: Option<TraceParent>, sender: Sender) -> Self {
        Self { inherited, open: Mutex::default(), sender }
    }

    fn open(&self) -> MutexGuard<'_, HashMap<u64, (Span, usize)>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn traceparent_of(&self, attempt: &Attempt) -> Option<TraceParent> {
        let is_wanted = |span: &&Span| {
            span.text("md2_actions.step.id") == Some(&attempt.id)
                && span.text("md2_actions.run.id") == Some(&attempt.run_id)
        };
        self.open().values().map(|(span, _)| span).find(is_wanted).map(|span| span.own)
    }
}

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span() && metadata.target() == "md2_actions"
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let mut open = self.open();
        let parent =
            attributes.parent().and_then(|id| open.get(&id.into_u64())).map(|(span, _)| span.own);
        let parent = parent.or(self.inherited);
        let own = TraceParent {
            trace: parent.map_or_else(|| fastrand::u128(1..), |parent| parent.trace),
            span: fastrand::u64(1..),
            is_sampled: parent.is_none_or(|parent| parent.is_sampled),
        };
        let now = SystemTime::now();
        let mut span = Span {
            own,
            parent: parent.map(|parent| parent.span),
            start: now,
            end: now,
            fields: Vec::new(),
        };
        attributes.record(&mut span);
        open.insert(own.span, (span, 1));
        Id::from_u64(own.span)
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        if let Some((span, _)) = self.open().get_mut(&id.into_u64()) {
            values.record(span);
        }
    }

    fn clone_span(&self, id: &Id) -> Id {
        self.open().entry(id.into_u64()).and_modify(|(_, handles)| *handles += 1);
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        let mut open = self.open();
        let Some((mut span, handles)) = open.remove(&id.into_u64()) else { return false };
        if handles > 1 {
            open.insert(id.into_u64(), (span, handles - 1));
        } else if span.own.is_sampled {
            span.end = SystemTime::now();
            self.sender.send(span);
        }
        handles == 1
    }

    // Each span names its parent, and there are no events.
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
