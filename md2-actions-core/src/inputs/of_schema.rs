//! The type that a JSON Schema describes.

use serde_json::Value;

use super::{Field, Type};

/// A schema may refer to itself, and may be written to grow with each reference.
const MAX_NODES: usize = 10_000;
const MAX_DEPTH: usize = 16;

impl Type {
    /// The type of the values that fit a JSON Schema. What a type cannot say becomes
    /// [`Any`](Self::Any), and a property that may be `null` becomes an optional field.
    pub fn of_schema(schema: &Value) -> Self {
        Converter { whole: schema, nodes: 0 }.exact(schema, 0)
    }
}

struct Converter<'a> {
    whole: &'a Value,
    nodes: usize,
}

impl Converter<'_> {
    fn exact(&mut self, schema: &Value, depth: usize) -> Type {
        match self.convert(schema, depth) {
            (ty, false) => ty,
            (_, true) => Type::Any,
        }
    }

    /// The type without `null`, and whether the schema allows `null` beside it.
    fn convert(&mut self, schema: &Value, depth: usize) -> (Type, bool) {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return (Type::Any, false);
        }
        if let Some(reference) = schema["$ref"].as_str() {
            let target = reference.strip_prefix('#').and_then(|at| self.whole.pointer(at));
            return self.convert(target.unwrap_or(&Value::Null), depth + 1);
        }
        if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            let others: Vec<_> = choices.iter().filter(|choice| choice["type"] != "null").collect();
            let [only] = others[..] else { return (Type::Any, false) };
            let (ty, allows_null) = self.convert(only, depth + 1);
            return (ty, allows_null || choices.len() > 1);
        }

        let listed = schema["type"].as_array().into_iter().flatten();
        let mut names: Vec<_> = listed.chain([&schema["type"]]).filter_map(Value::as_str).collect();
        let allows_null = names.contains(&"null");
        names.retain(|name| *name != "null");
        let ty = match names[..] {
            ["string"] => choices_of(schema).map_or(Type::String, Type::Enum),
            ["number"] => Type::Number,
            ["integer"] => Type::Integer,
            ["boolean"] => Type::Boolean,
            ["array"] if schema.get("prefixItems").is_some() => Type::Array(Type::Any.into()),
            ["array"] => Type::Array(self.exact(&schema["items"], depth + 1).into()),
            ["object"] => self.object(schema, depth),
            _ => Type::Any,
        };
        (ty, allows_null)
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Type {
        let has_others = schema.get("additionalProperties").is_some_and(|others| others != false)
            || ["patternProperties", "allOf"].iter().any(|keyword| schema.get(keyword).is_some());
        let Some(properties) = schema["properties"].as_object().filter(|_| !has_others) else {
            return Type::Map;
        };
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let field = |(name, property): (&String, &Value)| {
            let (ty, allows_null) = self.convert(property, depth + 1);
            Field {
                description: property["description"].as_str().map(String::from),
                required: !allows_null && required.iter().any(|listed| listed == name),
                ..Field::new(name, ty)
            }
        };
        Type::Object(properties.iter().map(field).collect())
    }
}

fn choices_of(schema: &Value) -> Option<Vec<String>> {
    let choices = schema["enum"].as_array()?.iter().filter_map(Value::as_str);
    Some(choices.map(String::from).collect::<Vec<_>>()).filter(|choices| !choices.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_gives_the_type_that_accepts_its_values() {
        let text = json!({ "type": "string" });
        for (schema, wanted) in [
            (json!({}), "any"),
            (json!({ "type": ["string", "null"] }), "any"),
            (json!({ "type": "array", "items": { "type": "string", "enum": ["a"] } }), "\"a\"[]"),
            (
                json!({ "type": "object", "properties": { "a": text }, "additionalProperties": true }),
                "object",
            ),
            (
                json!({ "type": "object", "properties": { "a": text }, "required": ["a"] }),
                "{ a: string }",
            ),
            (
                json!({ "type": "object", "required": ["a"], "$defs": { "text": text },
                        "properties": { "a": { "anyOf": [{ "$ref": "#/$defs/text" }, { "type": "null" }] } } }),
                "{ a?: string }",
            ),
            (json!({ "$ref": "#" }), "any"),
        ] {
            assert_eq!(Type::of_schema(&schema).to_string(), wanted, "{schema}");
        }
    }
}
