//! A host's own fields.

use md2_actions_core::format::ExtraField;
use serde_json::Value;

use crate::{Checker, InvalidSchema};

/// A field for [`Host::field`](md2_actions_core::Host::field), whose value must fit `schema`.
///
/// ```
/// use md2_actions_core::{Catalog, Host};
/// use serde_json::json;
///
/// let key = md2_actions_schema::field("key", json!({ "type": "string", "description": "Its key binding." }))?;
/// let catalog = Catalog::from_texts(Host::new().field(key), [
///     ("sort.action.yaml", "command: sort\nkey: ctrl+s\nx-group: Text"),
///     ("trim.action.yaml", "command: trim\nkey: 7"),
/// ]);
///
/// let sort = catalog.find("sort")?;
/// assert_eq!(json!(sort.extra), json!({ "key": "ctrl+s", "x-group": "Text" }));
/// let problem = &catalog.diagnostics()[0];
/// assert_eq!((problem.field.as_deref(), problem.line), (Some("key"), Some(2)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the schema cannot be used, or the library has a key of that name.
pub fn field(name: impl Into<String>, schema: Value) -> Result<ExtraField, InvalidSchema> {
    let checker = Checker::new(&schema)?;
    let check = move |value: &Value| {
        checker
            .check(value)
            .into_iter()
            .map(|violation| (violation.path, violation.message))
            .collect()
    };
    ExtraField::new(name, schema, check).map_err(|refusal| {
        InvalidSchema(refusal.diagnostics.into_iter().map(|problem| problem.message).collect())
    })
}

/// A copy of a field's schema to embed at `pointer` in a larger one, with its `$ref`s adjusted.
pub(crate) fn moved_to(pointer: &str, schema: &Value) -> Value {
    let mut schema = schema.clone();
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, _| keyword != "$schema" && keyword != "$id");
    }
    let mut unvisited = vec![&mut schema];
    while let Some(value) = unvisited.pop() {
        if let Some(inner) = value
            .get("$ref")
            .and_then(Value::as_str)
            .and_then(|reference| reference.strip_prefix('#'))
        {
            value["$ref"] = format!("{pointer}{inner}").into();
        }
        match value {
            Value::Object(keywords) => unvisited.extend(keywords.values_mut()),
            Value::Array(items) => unvisited.extend(items),
            _ => {}
        }
    }
    schema
}
