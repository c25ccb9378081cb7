//! What may be written at a place in a file: by our tables, or by a JSON Schema.

use serde_json::Value;

use super::open_file::{OpenFile, Purpose};
use crate::shape::{ANY_OF, DEFINITION, Key, MANIFEST, Names, Others, Shape, TESTS};
use crate::syntax::{Document, ITEM, Node};
use crate::{Format, Host};

/// A schema may refer to itself, so only this many references in a row are followed.
const MAX_REFERENCES: usize = 8;

/// One description of a value: a shape from our tables, or a part of a JSON Schema.
#[derive(Clone, Copy)]
enum Form<'a> {
    Shape(Shape),
    Schema { whole: &'a Value, part: &'a Value },
}

/// All the forms that the value at one place in a file may take.
pub(super) struct Expected<'a> {
    forms: Vec<Form<'a>>,
    host: &'a Host,
    format: Format,
}

/// A key that an object may have.
pub(super) struct Property<'a> {
    pub(super) name: &'a str,
    pub(super) doc: &'a str,
    /// Its entry in our tables.
    pub(super) key: Option<&'static Key>,
    form: Form<'a>,
}

/// The `toolId` of the action or step whose `input` holds `node`.
pub(super) fn tool_around<'d>(document: &'d Document, node: &'d Node) -> Option<&'d str> {
    let mut outwards = std::iter::successors(Some(node), |node| document.parent(node));
    outwards.find_map(|node| {
        document.text_beside(node, "toolId").filter(|_| node.name() == Some("input"))
    })
}

impl<'a> Expected<'a> {
    /// What may be at `keys`. `tool` is the `toolId` that an `input` on the way belongs to.
    pub(super) fn at(
        open_file: &OpenFile<'a>,
        keys: &[&str],
        host: &'a Host,
        tool: Option<&str>,
    ) -> Self {
        let top = match open_file.purpose {
            Purpose::Action => Form::Shape(DEFINITION),
            Purpose::Manifest => Form::Shape(MANIFEST),
            Purpose::Tests => Form::Shape(TESTS),
            Purpose::Settings(whole) => Form::Schema { whole, part: whole },
        };
        let mut expected = Self { forms: Vec::new(), host, format: open_file.format };
        expected.add(top, 0);
        for key in keys {
            let mut inner = expected.inside(key);
            let input = tool.filter(|_| *key == "input").and_then(|id| host.tool_spec(id));
            inner.extend(
                input.map(|tool| Form::Schema {
                    whole: &tool.input_schema,
                    part: &tool.input_schema,
                }),
            );
            expected.forms.clear();
            inner.into_iter().for_each(|form| expected.add(form, 0));
        }
        expected
    }

    /// Adds a form and, recursively, the alternatives and references that it consists of.
    fn add(&mut self, form: Form<'a>, depth: usize) {
        let choices = match form {
            Form::Shape(Shape::Recursive(_, shape)) => vec![Form::Shape(*shape)],
            Form::Shape(Shape::TextOr(text, other)) => {
                vec![Form::Shape(*text), Form::Shape(*other)]
            }
            Form::Shape(Shape::FlagOr(object)) => {
                vec![Form::Shape(Shape::Flag), Form::Shape(*object)]
            }
            Form::Shape(Shape::OneOrMany(one)) => {
                vec![Form::Shape(*one), Form::Shape(Shape::List(one))]
            }
            Form::Shape(_) => Vec::new(),
            Form::Schema { whole, part } => {
                let pointer =
                    part["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
                let lists = ["allOf", "anyOf", "oneOf"].map(|key| part[key].as_array());
                let parts = lists.into_iter().flatten().flatten();
                let parts = parts.chain(pointer.and_then(|pointer| whole.pointer(pointer)));
                parts.map(|part| Form::Schema { whole, part }).collect()
            }
        };
        self.forms.push(form);
        if depth < MAX_REFERENCES {
            choices.into_iter().for_each(|choice| self.add(choice, depth + 1));
        }
    }

    fn inside(&self, key: &str) -> Vec<Form<'a>> {
        if let Some(property) = self.property(key) {
            return vec![property.form];
        }
        let inner = |form: &Form<'a>| match (*form, key) {
            (Form::Shape(Shape::List(item)), ITEM) => Some(Form::Shape(*item)),
            (Form::Schema { whole, part }, ITEM) => {
                Some(Form::Schema { whole, part: part.get("items")? })
            }
            (_, ITEM) => None,
            (Form::Shape(Shape::Map(value)), _) => Some(Form::Shape(*value)),
            (Form::Schema { whole, part }, _) => {
                Some(Form::Schema { whole, part: part.get("additionalProperties")? })
            }
            _ => None,
        };
        self.forms.iter().filter_map(inner).collect()
    }

    pub(super) fn property(&self, name: &str) -> Option<Property<'a>> {
        self.properties().into_iter().find(|property| property.name == name)
    }

    /// The keys that the object may have. The host's fields come first, since one may replace ours.
    pub(super) fn properties(&self) -> Vec<Property<'a>> {
        let (mut all, host) = (Vec::new(), self.host);
        let of_schema = |name: &'a str, whole, part: &'a Value| Property {
            name,
            doc: part["description"].as_str().unwrap_or_default(),
            key: None,
            form: Form::Schema { whole, part },
        };
        for form in &self.forms {
            match *form {
                Form::Shape(Shape::Object(keys, others)) => {
                    let fields = host.fields().filter(|_| others.takes_extra());
                    all.extend(
                        fields.map(|field| of_schema(field.name(), field.schema(), field.schema())),
                    );
                    all.extend(keys.iter().filter(|key| key.formats.contains(&self.format)).map(
                        |key| Property {
                            name: key.name,
                            doc: key.doc,
                            key: Some(key),
                            form: Form::Shape(key.shape),
                        },
                    ));
                    let is_step = keys.iter().any(|key| key.name == "parallel");
                    all.extend(host.step_kinds().filter(|_| is_step).map(|(name, tool)| {
                        Property {
                            doc: &tool.description,
                            ..of_schema(name, &tool.input_schema, &tool.input_schema)
                        }
                    }));
                    all.extend(host.filters().filter(|_| others == Others::Filters).map(|name| {
                        let doc = "A context value that this editor adds.";
                        Property { name, doc, key: None, form: Form::Shape(ANY_OF) }
                    }));
                }
                Form::Schema { whole, part } => {
                    let properties = part["properties"].as_object().into_iter().flatten();
                    all.extend(properties.map(|(name, part)| of_schema(name, whole, part)));
                }
                Form::Shape(_) => {}
            }
        }
        all
    }

    /// The values to choose from. Models are those of `agent`, if one is named.
    pub(super) fn values(&self, agent: Option<&str>) -> Vec<Value> {
        let flags = || vec![true.into(), false.into()];
        let of_form = |form: &Form| match *form {
            Form::Shape(Shape::Flag) => flags(),
            Form::Shape(Shape::Choice(choices)) => {
                choices.iter().map(|&choice| choice.into()).collect()
            }
            Form::Shape(Shape::Name(names)) => self.names(names, agent),
            Form::Shape(_) => Vec::new(),
            Form::Schema { part, .. } => {
                let mut types =
                    part["type"].as_array().into_iter().flatten().chain([&part["type"]]);
                if types.any(|name| name == "boolean") {
                    return flags();
                }
                let listed = part["enum"].as_array().into_iter().flatten().chain(part.get("const"));
                listed.filter(|value| !value.is_null()).cloned().collect()
            }
        };
        self.forms.iter().flat_map(of_form).collect()
    }

    fn names(&self, names: Names, agent: Option<&str>) -> Vec<Value> {
        let (host, profiles) = (self.host, self.host.agents().iter());
        match names {
            Names::Agents => profiles.map(|profile| profile.name.clone().into()).collect(),
            Names::Models => {
                let named =
                    profiles.filter(|profile| agent.is_none_or(|name| profile.name == name));
                named.flat_map(|profile| profile.models.clone()).map(Value::from).collect()
            }
            Names::States => host.states().map(Value::from).collect(),
            Names::ContextKinds => host.context_kinds().map(Value::from).collect(),
            Names::FileTypes => host.file_types().map(Value::from).collect(),
            Names::CustomTools => host.custom_tools().map(Value::from).collect(),
        }
    }
}
