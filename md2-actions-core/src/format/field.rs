use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use serde_json::Value;

/// Validates a value. Returns a path within the value and a message for each violation.
type Check = dyn Fn(&Value) -> Vec<(String, String)> + Send + Sync;

/// A field of the host's that actions may have, with its JSON Schema.
///
/// Make one with `md2_actions_schema::field`, and add it with [`Host::field`](crate::Host::field).
#[derive(Clone)]
pub struct ExtraField {
    name: String,
    schema: Arc<Value>,
    check: Arc<AssertUnwindSafe<Box<Check>>>,
}

impl ExtraField {
    /// `check` validates a value against `schema`, since this crate has no JSON Schema validator.
    #[doc(hidden)]
    pub fn new(name: String, schema: Value, check: Box<Check>) -> Self {
        Self { name, schema: schema.into(), check: Arc::new(AssertUnwindSafe(check)) }
    }

    /// Its key.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The JSON Schema of its value.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    pub(crate) fn check(&self, value: &Value) -> Vec<(String, String)> {
        (self.check.0)(value)
    }
}

impl fmt::Debug for ExtraField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtraField").field("name", &self.name).finish_non_exhaustive()
    }
}
