//! One run at a time on a card: Temporal lets only one workflow with an id be open.

use crate::server::{Attributes, Called, Purpose, Server, decode};

pub(crate) struct CardLock<'a> {
    server: &'a Server,
    id: String,
    run_id: &'a str,
}

impl<'a> CardLock<'a> {
    pub(crate) fn new(server: &'a Server, card: &str, run_id: &'a str) -> Self {
        Self { server, id: format!("{}/{card}", server.queue), run_id }
    }

    /// Tries to take the card, and returns whether this run holds it. The run keeps it even if its
    /// worker is lost.
    pub(crate) async fn take(&self) -> Called<bool> {
        if self.server.start(Purpose::Card, &self.id, &self.run_id).await? {
            return Ok(true);
        }
        let Some((holder, execution_id)) = self.holder().await? else { return Ok(false) };
        // The run that holds the card was terminated, so it could not give the card back.
        if !self.server.is_open(&holder).await? {
            self.server.close(&self.id, &execution_id).await?;
        }
        Ok(holder == self.run_id)
    }

    pub(crate) async fn give_back(&self) -> Called<()> {
        match self.holder().await? {
            Some((holder, execution_id)) if holder == self.run_id => {
                self.server.close(&self.id, &execution_id).await
            }
            _ => Ok(()),
        }
    }

    /// The id of the run that took the card last, and the execution id of the card's workflow.
    async fn holder(&self) -> Called<Option<(String, String)>> {
        match self.server.events(&self.id).await?.into_iter().next() {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) => {
                Ok(Some((decode(started.input.as_ref())?, started.original_execution_run_id)))
            }
            _ => Ok(None),
        }
    }
}
