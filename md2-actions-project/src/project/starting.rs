//! The ways to start a run, on the project's present definitions.

use md2_actions_core::{Context, Refusal};
use md2_actions_runner::{
    Batch, ForEach, PlannedStep, Report, Request, Run, RunError, TypedAction,
};

use super::Project;

impl Project {
    /// Checks a request, and returns the run: to await, to read events from, or to
    /// [spawn](crate::Runs::spawn).
    ///
    /// # Errors
    /// If the run is refused, in which case nothing has run.
    pub async fn start(&self, request: impl Into<Request>) -> Result<Run, Refusal> {
        self.runner().start(&self.catalog(), request).await
    }

    /// Runs an action and its chain to the end. A failed run is a [`Report`] too.
    ///
    /// # Errors
    /// If the run is refused, in which case nothing has run.
    pub async fn run(&self, request: impl Into<Request>) -> Result<Report, Refusal> {
        Ok(self.start(request).await?.await)
    }

    /// The steps that a run could take. It starts and writes nothing.
    ///
    /// # Errors
    /// If the request itself is at fault.
    pub async fn dry_run(&self, request: impl Into<Request>) -> Result<Vec<PlannedStep>, Refusal> {
        self.runner().dry_run(&self.catalog(), request).await
    }

    /// Runs `request` once for each record, which `{{data}}` then reads.
    pub fn for_each(&self, request: impl Into<Request>, each: ForEach) -> Batch {
        self.runner().for_each(&self.catalog(), request, each)
    }

    /// Runs an action through its generated bindings, on the project.
    ///
    /// # Errors
    /// If the run is refused, or does not complete.
    pub async fn call<A: TypedAction>(&self, args: A) -> Result<A::Output, RunError> {
        self.call_in(Context::project(), args).await
    }

    /// Like `call`, in a context.
    ///
    /// # Errors
    /// If the run is refused, or does not complete.
    pub async fn call_in<A: TypedAction>(
        &self,
        context: Context,
        args: A,
    ) -> Result<A::Output, RunError> {
        self.runner().call_in(&self.catalog(), context, args).await
    }

    /// Runs the `generate` helper of the request's action, and returns the request with the param filled in.
    ///
    /// # Errors
    /// If there is no helper, it does not complete, or it does not give one text for each file.
    pub async fn generate(&self, request: Request) -> Result<Request, RunError> {
        self.runner().generate(&self.catalog(), request).await
    }

    /// A request that sends `text` to the conversation of an earlier run.
    ///
    /// # Errors
    /// If the run is unknown, or its action had no conversation.
    pub async fn follow_up(
        &self,
        run_id: &str,
        text: impl Into<String>,
    ) -> Result<Request, Refusal> {
        self.runner().follow_up(run_id, text).await
    }

    /// Ends the tool servers that runs have started.
    pub async fn shutdown(&self) {
        self.runner().shutdown().await;
    }
}
