//! The schemas of an action's args and output.

use md2_actions_core::{Action, Field, Kind, Type};
use serde_json::{Map, Number, Value, json};

/// The JSON Schema of an action's args.
pub fn args_schema(action: &Action) -> Value {
    object_schema(&action.args)
}

/// The JSON Schema of an action's output. Without a declared type, that is text, or any value for a tool or a flow.
pub fn output_schema(action: &Action) -> Value {
    type_schema(output_type(action))
}

pub(crate) fn output_type(action: &Action) -> &Type {
    let undeclared =
        if matches!(action.kind(), Kind::Tool | Kind::Flow) { &Type::Any } else { &Type::String };
    action.output.as_ref().unwrap_or(undeclared)
}

/// The JSON Schema of a type.
pub fn type_schema(ty: &Type) -> Value {
    match ty {
        Type::String => json!({ "type": "string" }),
        Type::Enum(choices) => json!({ "enum": choices, "type": "string" }),
        Type::Number => json!({ "type": "number" }),
        Type::Integer => json!({ "type": "integer" }),
        Type::Boolean => json!({ "type": "boolean" }),
        Type::Array(item) => json!({ "items": type_schema(item), "type": "array" }),
        Type::Object(fields) => object_schema(fields),
        Type::Map => json!({ "type": "object" }),
        _ => json!({}),
    }
}

fn object_schema(fields: &[Field]) -> Value {
    let property = |field: &Field| {
        let mut schema = type_schema(&field.ty);
        if let Some(description) = &field.description {
            schema["description"] = description.as_str().into();
        }
        if let Some(default) = &field.default {
            schema["default"] = default.clone();
        }
        (field.name.clone(), schema)
    };
    let required: Vec<_> =
        fields.iter().filter(|field| field.required).map(|field| &field.name).collect();
    let mut schema = json!({
        "type": "object",
        "properties": fields.iter().map(property).collect::<Map<_, _>>(),
        "required": required,
        "additionalProperties": false,
    });
    // Whether serde_json keeps the order of keys is up to other crates in the build.
    schema.sort_all_objects();
    schema
}

/// Fills in defaults at every level, and treats `null` for an optional field as its absence.
/// Fields that `ty` does not declare are dropped, unless `keep_undeclared` is set.
///
/// A whole number loses its `.0`: callers send a `number` as a float, and a command or a tool may
/// need an integer. What does not fit `ty` is left for a [`Checker`](crate::Checker) to report.
pub fn conform(ty: &Type, value: Value, keep_undeclared: bool) -> Value {
    match (ty, value) {
        (Type::Array(item), Value::Array(items)) => {
            items.into_iter().map(|value| conform(item, value, keep_undeclared)).collect()
        }
        (Type::Object(fields), Value::Object(mut given)) => {
            let mut object = Map::new();
            for field in fields {
                let value =
                    given.remove(&field.name).filter(|given| field.required || !given.is_null());
                if let Some(value) = value.or_else(|| field.default.clone()) {
                    object.insert(field.name.clone(), conform(&field.ty, value, keep_undeclared));
                }
            }
            object.extend(given.into_iter().filter(|_| keep_undeclared));
            object.into()
        }
        (Type::Number | Type::Integer, Value::Number(number)) => {
            as_integer(&number).unwrap_or(number).into()
        }
        (_, value) => value,
    }
}

fn as_integer(number: &Number) -> Option<Number> {
    /// Past this, a float no longer stands for one integer.
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let float = number.as_f64().filter(|amount| amount.fract() == 0.0 && amount.abs() < EXACT)?;
    Some((float as i64).into())
}
