//! Sends the runner's spans to an OpenTelemetry collector, over HTTP.

mod encode;
mod sender;
mod settings;
mod subscriber;

use std::sync::Arc;

use md2_actions_plugin::{
    Call, Executor, Layer, Output, Plugin, Registry, Step, StepError, async_trait,
};

use sender::Sender;
use settings::Settings;
use subscriber::Recorder;

/// The export of traces. As a plugin, it gives each step its own `TRACEPARENT`.
#[derive(Debug, Clone)]
pub struct Otlp(Arc<Recorder>);

impl Otlp {
    /// Starts the export that OpenTelemetry's `OTEL_…` variables ask for, if they name an endpoint. It
    /// becomes the process's `tracing` subscriber.
    ///
    /// # Errors
    /// If a variable cannot be used, or the process has a subscriber already.
    pub fn from_environment() -> Result<Option<Self>, String> {
        let variable =
            |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let Some(settings) = Settings::read(variable)? else { return Ok(None) };
        let recorder = Arc::new(Recorder::new(settings.parent, Sender::start(settings)?));
        tracing::subscriber::set_global_default(recorder.clone())
            .map_err(|error| error.to_string())?;
        Ok(Some(Self(recorder)))
    }

    /// Sends the spans that have ended. It blocks for less than two seconds.
    ///
    /// # Errors
    /// If any span has not reached the collector.
    pub fn flush(&self) -> Result<(), String> {
        self.0.sender.flush()
    }
}

impl Plugin for Otlp {
    fn name(&self) -> &str {
        "md2-actions.otlp"
    }

    fn register(&self, registry: &mut Registry) {
        registry.layer(self.clone());
    }
}

#[async_trait]
impl Layer for Otlp {
    async fn execute(
        &self,
        mut call: Call,
        step: Step,
        next: &dyn Executor,
    ) -> Result<Output, StepError> {
        if let Some(own) = call.attempt.as_ref().and_then(|attempt| self.0.traceparent_of(attempt))
        {
            call.env.entry("TRACEPARENT".into()).or_insert(own.to_string());
        }
        next.execute(call, step).await
    }
}
