//! A project's `.test.yaml` files.

use std::time::Instant;

use md2_actions_core::internal::read_text;

use super::Project;
use crate::testing::Suite;
use crate::{Card, Context, Refusal};

impl Project {
    /// Reads the `.test.yaml` files in the actions folder.
    pub fn tests(&self) -> Suite {
        Suite::new(self.catalog()).in_project(self.folders().clone(), self.0.custom_tools.clone())
    }

    /// The text of a test file that plays a recorded run again, on today's definitions.
    ///
    /// # Errors
    /// If there is no such run, it has not ended, or its replies lead today's definitions to another end.
    pub fn test_from(&self, run_id: &str) -> Result<String, Refusal> {
        let record = self.record(run_id)?;
        let card_body = self.body_of(&record.start.request.context).unwrap_or_default();
        self.tests().test_from(&record, &card_body)
    }

    fn body_of(&self, card: &Context) -> Option<String> {
        let card = self.current(card.clone(), Instant::now()).ok()?;
        let path = self.root().join(card.get("file").filter(|_| card.kind() == "card")?);
        Some(Card::body(&read_text(&path, self.0.host.limits().file_bytes).ok()?))
    }
}
