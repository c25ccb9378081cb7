//! The `jsonschema` crate, with its errors as violations.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use super::{Violation, child};

#[derive(Debug)]
pub(super) struct Validator(jsonschema::Validator);

impl Validator {
    pub(super) fn new(schema: &Value) -> Result<Self, String> {
        let built = jsonschema::options().offline().should_validate_formats(false).build(schema);
        built.map(Self).map_err(|error| error.to_string())
    }

    pub(super) fn violations(&self, value: &Value) -> Vec<Violation> {
        self.0.iter_errors(value).flat_map(|error| violations(&error, value)).collect()
    }
}

/// Converts one error. jsonschema reports a missing or unknown field at its object, so such an
/// error is moved to the field, where people look for it.
fn violations(error: &ValidationError, root: &Value) -> Vec<Violation> {
    let path = field_path(error.instance_path().as_str(), root);
    let about = |field: &str, message: &str| Violation {
        path: child(&path, field),
        message: message.into(),
    };
    match error.kind() {
        ValidationErrorKind::Required { property } => {
            vec![about(property.as_str().unwrap_or_default(), "is required")]
        }
        ValidationErrorKind::AdditionalProperties { unexpected }
        | ValidationErrorKind::UnevaluatedProperties { unexpected } => {
            unexpected.iter().map(|field| about(field, "is not a known field")).collect()
        }
        _ => {
            let message = error.masked().to_string().trim_start_matches("value ").to_owned();
            vec![Violation { path, message }]
        }
    }
}

fn field_path(pointer: &str, root: &Value) -> String {
    let keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
    let (mut path, mut value) = (String::new(), root);
    for key in keys {
        (path, value) = match key.parse::<usize>() {
            Ok(index) if value.is_array() => (format!("{path}[{index}]"), &value[index]),
            _ => (child(&path, &key), &value[&key]),
        };
    }
    path
}
