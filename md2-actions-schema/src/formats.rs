//! The schemas of the files that define actions, made from the tables that drive the validator.
//!
//! They are draft 7, which editors support best.

use std::collections::BTreeSet;

use md2_actions_core::shape::{
    ALL_KINDS, ANY_OF, DEFINITION, KIND_KEYS, Key, MANIFEST, Names, Others, Shape, TASKS, TESTS,
    goes_with,
};
use md2_actions_core::{AgentProfile, Format, Host, Kind, ToolSpec, Type};
use serde_json::{Map, Value, json};

use crate::field::moved_to;

/// The JSON Schema of a `.json` action, with the names that `host` knows.
///
/// It accepts whatever loads without an error, and rejects mistakes of shape. Rules that tie
/// fields or files together, such as that a link has a target, are left to the
/// [`Catalog`](md2_actions_core::Catalog).
pub fn action_schema(host: &Host) -> Value {
    document(host, Format::Json, &DEFINITION, "md2-actions JSON action")
}

/// The JSON Schema of a `.action.yaml` action. See [`action_schema`].
pub fn yaml_schema(host: &Host) -> Value {
    document(host, Format::Yaml, &DEFINITION, "md2-actions YAML action")
}

/// The JSON Schema of a Markdown action's front matter. See [`action_schema`].
pub fn markdown_schema(host: &Host) -> Value {
    document(host, Format::Markdown, &DEFINITION, "md2-actions Markdown front matter")
}

/// The JSON Schema of the actions and tools in a `filer-plugin.json`. See [`action_schema`].
pub fn manifest_schema(host: &Host) -> Value {
    document(host, Format::Manifest, &MANIFEST, "md2-actions plugin manifest")
}

/// The JSON Schema of a `.test.yaml` file. Whether its names are those of actions is left to `check`.
pub fn test_schema() -> Value {
    document(&Host::new(), Format::Yaml, &TESTS, "md2-actions tests")
}

fn document(host: &Host, format: Format, shape: &Shape, title: &str) -> Value {
    let mut writer = Writer { host, format, path: Vec::new(), definitions: Map::new() };
    let mut schema = writer.shape(shape);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = title.into();
    if !writer.definitions.is_empty() {
        schema["definitions"] = writer.definitions.into();
    }
    schema.sort_all_objects();
    schema
}

struct Writer<'a> {
    host: &'a Host,
    format: Format,
    /// The keys that lead to the shape at hand.
    path: Vec<&'static str>,
    definitions: Map<String, Value>,
}

impl Writer<'_> {
    fn shape(&mut self, shape: &Shape) -> Value {
        match *shape {
            Shape::Any => json!({}),
            Shape::Flag => json!({ "type": "boolean" }),
            Shape::FlagOr(object) => {
                json!({ "anyOf": [{ "type": "boolean" }, self.shape(object)] })
            }
            Shape::Text => json!({ "type": "string" }),
            Shape::NonEmpty => json!({ "type": "string", "minLength": 1 }),
            Shape::NonBlank => json!({ "type": "string", "pattern": r"\S" }),
            Shape::Choice(choices) => one_of(choices.iter().copied()),
            Shape::Name(names) => self.name(names),
            Shape::Count(least, most) => {
                json!({ "type": "integer", "minimum": least, "maximum": most })
            }
            Shape::Amount => json!({ "type": "number", "exclusiveMinimum": 0 }),
            Shape::List(item) => json!({ "type": "array", "items": self.shape(item) }),
            Shape::OneOrMany(item) => {
                let item = self.shape(item);
                json!({ "anyOf": [item, { "type": "array", "items": item }] })
            }
            Shape::Map(value) => self.map(value),
            Shape::Object(keys, others) => self.object(keys, others),
            // A filter that lists no value would match nothing.
            Shape::TextOr(text, list @ Shape::List(_)) if self.path.contains(&"appliesTo") => {
                let mut list = self.shape(list);
                list["minItems"] = 1.into();
                json!({ "anyOf": [self.shape(text), list] })
            }
            Shape::TextOr(text, other) => json!({ "anyOf": [self.shape(text), self.shape(other)] }),
            Shape::Recursive(name, shape) => self.reference(name, shape),
        }
    }

    /// The schema of a name that the host knows. Where an unknown name is only a warning, the
    /// schema lists the known names for completion, but accepts others too.
    fn name(&mut self, names: Names) -> Value {
        let host = self.host;
        let (known, other) = match (names, &self.path[..]) {
            (Names::Agents, _) => {
                return one_of(host.agents().iter().map(|profile| &*profile.name));
            }
            (Names::Models, _) if host.agents().iter().any(|profile| profile.finds_models) => {
                (one_of(host.agents().iter().flat_map(models)), Shape::NonEmpty)
            }
            (Names::Models, _) => return one_of(host.agents().iter().flat_map(models)),
            (Names::CustomTools, _) => return one_of(host.custom_tools()),
            (Names::States, [.., "autoFinish", _]) => return one_of(host.states()),
            (Names::States, [.., "moveTo"]) => {
                let template = json!({ "type": "string", "pattern": r"\{\{" });
                return json!({ "anyOf": [one_of(host.states()), template] });
            }

            (Names::States, _) => (one_of(host.states()), Shape::NonEmpty),
            (Names::ContextKinds, _) => (one_of(host.context_kinds()), Shape::NonEmpty),
            (Names::FileTypes, _) => (one_of(host.file_types()), Shape::NonEmpty),
        };
        json!({ "anyOf": [known, self.shape(&other)] })
    }

    fn map(&mut self, value: &Shape) -> Value {
        let value = self.shape(value);
        if self.path.last() != Some(&"mcpTools") {
            return json!({ "type": "object", "additionalProperties": value });
        }
        let value = described(value, "The tools of this server that it may use.");
        let servers: Map<_, _> =
            self.host.tool_servers().map(|server| (server.into(), value.clone())).collect();
        json!({ "type": "object", "properties": servers, "additionalProperties": false })
    }

    fn object(&mut self, keys: &'static [Key], others: Others) -> Value {
        let format = self.format;
        let keys: Vec<_> = keys.iter().filter(|key| has_key(format, key)).collect();
        let mut properties = Map::new();
        for filter in self.host.filters().filter(|_| others == Others::Filters) {
            let doc = "A context value that this editor adds.";
            properties.insert(filter.into(), described(self.shape(&ANY_OF), doc));
        }
        for key in &keys {
            self.path.push(key.name);
            properties.insert(key.name.into(), described(self.shape(&key.shape), key.doc));
            self.path.pop();
        }
        let mut schema = json!({ "type": "object", "properties": properties });
        if is_step(&keys) {
            self.add_step_kinds(&mut schema);
        }
        if others.takes_extra() {
            self.add_extra(&mut schema);
        }
        if matches!(others, Others::Refused | Others::Filters | Others::Extra) {
            schema["additionalProperties"] = false.into();
        }
        let required = names(&keys, |key| key.required && key.kinds == ALL_KINDS);
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        let rules = [
            self.kind_rules(&keys),
            self.step_rules(&keys),
            self.model_rules(&keys),
            self.input_rules(&keys),
        ]
        .concat();
        if !rules.is_empty() {
            schema["allOf"] = rules.into();
        }
        schema
    }

    fn add_extra(&mut self, object: &mut Value) {
        object["patternProperties"] =
            json!({ "^[xX]-": { "description": "A field of an editor's own." } });
        for (index, field) in self.host.fields().enumerate() {
            let (name, pointer) =
                (format!("extra-{index}"), format!("#/definitions/extra-{index}"));
            self.definitions.insert(name, moved_to(&pointer, field.schema()));
            let doc =
                field.schema()["description"].as_str().unwrap_or("A field that this editor adds.");
            object["properties"][field.name()] =
                described(json!({ "allOf": [{ "$ref": pointer }] }), doc);
        }
    }

    fn add_step_kinds(&self, step: &mut Value) {
        for (key, tool) in self.host.step_kinds() {
            let mut forms = vec![written_input(tool), json!({ "type": "null" })];
            forms.extend(tool.main_property().map(|_| json!({ "not": { "type": "object" } })));
            step["properties"][key] = described(json!({ "anyOf": forms }), &tool.description);
        }
    }

    /// For a flow's step: it does one thing, and has only the keys that go with that.
    fn step_rules(&self, keys: &[&Key]) -> Vec<Value> {
        if !is_step(keys) {
            return Vec::new();
        }
        let tasks = || TASKS.into_iter().chain(self.host.step_kinds().map(|(key, _)| key));
        let one_task =
            json!({ "oneOf": Vec::from_iter(tasks().map(|task| json!({ "required": [task] }))) });
        let rule = |task| {
            let foreign = names(keys, |key| !goes_with(key.name, task));
            let foreign: Map<_, _> =
                foreign.into_iter().map(|key| (key.into(), false.into())).collect();
            json!({ "if": { "required": [task] }, "then": { "properties": foreign } })
        };
        tasks().map(rule).chain([one_task]).collect()
    }

    /// For each tool that the host describes, its id and the `input` that goes with it.
    fn input_rules(&self, keys: &[&Key]) -> Vec<Value> {
        let rule = |tool: &ToolSpec| json!({ "if": has("toolId", &tool.id), "then": { "properties": { "input": written_input(tool) } } });
        let has_input = keys.iter().any(|key| key.name == "input");
        let mut rules: Vec<_> = self.host.tool_specs().filter(|_| has_input).map(rule).collect();
        if !rules.is_empty() {
            // Servers and Filer manifests have further ids, so these are only offered.
            let ids = json!({ "anyOf": [one_of(self.host.custom_tools()), { "type": "string" }] });
            rules.push(json!({ "properties": { "toolId": ids } }));
        }
        rules
    }

    /// For each kind of action, the keys that it needs and those that it cannot have.
    fn kind_rules(&self, keys: &[&Key]) -> Vec<Value> {
        let tests = match self.format {
            _ if keys.iter().all(|key| key.kinds == ALL_KINDS) => return Vec::new(),
            Format::Markdown => return Vec::new(),
            Format::Manifest => vec![
                (Kind::Agent, json!({ "properties": { "kind": { "const": "prompt" } } })),
                (Kind::Tool, has("kind", "tool")),
            ],
            Format::Yaml => {
                let test = |&(key, kind): &(&str, Kind)| {
                    let implied = json!({ "required": [key], "not": { "required": ["type"] } });
                    (kind, json!({ "anyOf": [has("type", &kind.to_string()), implied] }))
                };
                KIND_KEYS.iter().map(test).collect()
            }
            _ => ALL_KINDS.iter().map(|&kind| (kind, has("type", &kind.to_string()))).collect(),
        };
        let rule = |(kind, test): (Kind, Value)| {
            let required = names(keys, |key| key.required && key.kinds == [kind]);
            let foreign = names(keys, |key| !key.kinds.contains(&kind));
            let foreign: Map<_, _> =
                foreign.into_iter().map(|key| (key.into(), false.into())).collect();
            json!({ "if": test, "then": { "required": required, "properties": foreign } })
        };
        let some_kind = KIND_KEYS.map(|(key, _)| json!({ "required": [key] }));
        let some_kind = (self.format == Format::Yaml).then(|| json!({ "anyOf": some_kind }));
        tests.into_iter().map(rule).chain(some_kind).collect()
    }

    /// For each agent, the models that go with it.
    fn model_rules(&self, keys: &[&Key]) -> Vec<Value> {
        let rule = |agent: &AgentProfile| {
            let then = json!({ "properties": { "model": one_of(models(agent)) } });
            json!({ "if": has("agent", &agent.name), "then": then })
        };
        let has_model = keys.iter().any(|key| matches!(key.shape, Shape::Name(Names::Models)));
        self.host.agents().iter().filter(|_| has_model).map(rule).collect()
    }

    fn reference(&mut self, name: &str, shape: &Shape) -> Value {
        if !self.definitions.contains_key(name) {
            // Insert a stand-in first, or a shape that refers to itself would recurse forever.
            self.definitions.insert(name.into(), Value::Null);
            self.definitions[name] = self.shape(shape);
        }
        json!({ "$ref": format!("#/definitions/{name}") })
    }
}

fn is_step(keys: &[&Key]) -> bool {
    TASKS.iter().all(|task| keys.iter().any(|key| key.name == *task))
}

/// A tool's input as a definition writes it. Any property may be a template, or come from an arg.
fn written_input(tool: &ToolSpec) -> Value {
    let schema = &tool.input_schema;
    let property = |(name, property): (&String, &Value)| {
        let forms = match Type::of_schema(property) {
            Type::Enum(choices) => {
                json!({ "anyOf": [{ "enum": choices }, { "not": { "type": ["object", "array"] } }] })
            }
            Type::String | Type::Number | Type::Integer | Type::Boolean => {
                json!({ "not": { "type": ["object", "array"] } })
            }
            _ => json!({}),
        };
        (
            name.clone(),
            described(forms, property["description"].as_str().unwrap_or("An input of the tool.")),
        )
    };
    let properties: Map<_, _> =
        schema["properties"].as_object().into_iter().flatten().map(property).collect();
    let is_closed =
        schema["additionalProperties"] == false && schema.get("patternProperties").is_none();
    json!({ "type": "object", "properties": properties, "additionalProperties": !is_closed })
}

fn has_key(format: Format, key: &Key) -> bool {
    key.formats.contains(&format)
        && (format != Format::Markdown || key.kinds.contains(&Kind::Agent))
}

fn names(keys: &[&Key], keep: impl Fn(&Key) -> bool) -> Vec<&'static str> {
    keys.iter().filter(|key| keep(key)).map(|key| key.name).collect()
}

fn models(agent: &AgentProfile) -> impl Iterator<Item = &str> {
    agent.models.iter().map(String::as_str)
}

/// A schema that accepts only `choices`. JSON Schema's `enum` may not be empty or repeat a value.
fn one_of<'a>(choices: impl Iterator<Item = &'a str>) -> Value {
    let mut seen = BTreeSet::new();
    let choices: Vec<_> = choices.filter(|&choice| seen.insert(choice)).collect();
    if choices.is_empty() { json!({ "not": {} }) } else { json!({ "enum": choices }) }
}

fn has(key: &str, value: &str) -> Value {
    json!({ "required": [key], "properties": { key: { "const": value } } })
}

fn described(mut schema: Value, description: &str) -> Value {
    schema["description"] = description.into();
    schema
}
