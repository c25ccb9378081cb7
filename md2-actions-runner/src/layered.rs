//! An executor under its layers.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{Call, Executor, Layer, Output, Step, StepError, Support, Unsupported};

pub(crate) struct Layered<'a> {
    /// The outermost is first.
    pub(crate) layers: &'a [Arc<dyn Layer>],
    pub(crate) inner: &'a dyn Executor,
}

#[async_trait]
impl Executor for Layered<'_> {
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        match self.layers.split_first() {
            Some((outer, layers)) => {
                outer.check(call, &Layered { layers, inner: self.inner }).await
            }
            None => self.inner.check(call).await,
        }
    }

    async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
        match self.layers.split_first() {
            Some((outer, layers)) => {
                outer.execute(call, step, &Layered { layers, inner: self.inner }).await
            }
            None => self.inner.execute(call, step).await,
        }
    }
}
