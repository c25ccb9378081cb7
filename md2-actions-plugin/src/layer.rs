//! What wraps every command, prompt and tool step.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{Call, Executor, Output, Step, StepError, Support, Unsupported};

/// Wraps each attempt at a command, a prompt or a tool step: to cache it, limit its rate or record it.
///
/// What comes back from `next` is the whole output, so a layer may return it again for another call.
/// To wait outside the step's timeout, hold [`Step::pause_timeouts`] meanwhile.
///
/// This one is a cache, for steps whose outputs depend on nothing else:
///
/// ```
/// use std::collections::HashMap;
/// use std::sync::Mutex;
///
/// use async_trait::async_trait;
/// use md2_actions_plugin::{Call, Executor, Layer, Output, Step, StepError};
///
/// #[derive(Default)]
/// struct Cache(Mutex<HashMap<String, Output>>);
///
/// #[async_trait]
/// impl Layer for Cache {
///     async fn execute(&self, call: Call, step: Step, next: &dyn Executor) -> Result<Output, StepError> {
///         let key = call.key();
///         if let Some(output) = self.0.lock().unwrap().get(&key) {
///             return Ok(output.clone());
///         }
///         let output = next.execute(call, step).await?;
///         self.0.lock().unwrap().insert(key, output.clone());
///         Ok(output)
///     }
/// }
/// ```
#[async_trait]
pub trait Layer: Send + Sync {
    /// Says whether a command or a prompt can run. The default asks `next`.
    async fn check(&self, call: &Call, next: &dyn Executor) -> Result<Support, Unsupported> {
        next.check(call).await
    }

    /// Does one attempt, most often through `next`, which is the inner layers and then the work.
    async fn execute(
        &self,
        call: Call,
        step: Step,
        next: &dyn Executor,
    ) -> Result<Output, StepError>;
}

#[async_trait]
impl<L: Layer + ?Sized> Layer for Arc<L> {
    async fn check(&self, call: &Call, next: &dyn Executor) -> Result<Support, Unsupported> {
        L::check(self, call, next).await
    }

    async fn execute(
        &self,
        call: Call,
        step: Step,
        next: &dyn Executor,
    ) -> Result<Output, StepError> {
        L::execute(self, call, step, next).await
    }
}
