//! A build without a validator refuses every schema, so that no value passes unchecked.

use serde_json::Value;

use super::Violation;

#[derive(Debug)]
pub(super) enum Validator {}

impl Validator {
    pub(super) fn new(_schema: &Value) -> Result<Self, String> {
        Err("this program was built without the feature `json-schema`".into())
    }

    pub(super) fn violations(&self, _value: &Value) -> Vec<Violation> {
        match *self {}
    }
}
