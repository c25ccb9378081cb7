//! The fields of each format, as data.
//!
//! The validator and the JSON Schemas are both made from these tables, so they cannot drift apart.
//! Walk [`DEFINITION`], [`MANIFEST`] or [`TESTS`] to make a form or a schema of another kind.

mod definition;
mod flow;
mod manifest;
mod shared;
mod test;

pub use definition::DEFINITION;
pub(crate) use flow::{STEP_LISTS, is_step};
pub use flow::{TASKS, goes_with, tasks_with};
pub use manifest::MANIFEST;
pub(crate) use test::SENT_CALL;
pub use test::TESTS;

use crate::{Format, Kind};

/// What a value must look like.
#[derive(Debug, Clone, Copy)]
pub enum Shape {
    /// Anything.
    Any,
    /// True or false.
    Flag,
    /// True or false, or an object of this shape.
    FlagOr(&'static Shape),
    /// Any text.
    Text,
    /// Text that is not empty.
    NonEmpty,
    /// Text with more than white space.
    NonBlank,
    /// One of these texts.
    Choice(&'static [&'static str]),
    /// A name that the host knows.
    Name(Names),
    /// A whole number from the first to the second.
    Count(u32, u32),
    /// A number above zero.
    Amount,
    /// A list.
    List(&'static Shape),
    /// A value of this shape, or a list of them.
    OneOrMany(&'static Shape),
    /// An object with keys of the author's choosing.
    Map(&'static Shape),
    /// An object with these keys.
    Object(&'static [Key], Others),
    /// Text of the first shape, or else a value of the second.
    TextOr(&'static Shape, &'static Shape),
    /// A shape that contains itself, under a name.
    Recursive(&'static str, &'static Shape),
}

/// A set of names that the host supplies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Names {
    /// Agent profiles.
    Agents,
    /// The models of the agent profiles.
    Models,
    /// Card states.
    States,
    /// Context kinds.
    ContextKinds,
    /// File types.
    FileTypes,
    /// Custom tools.
    CustomTools,
}

/// What becomes of the keys that an object does not list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Others {
    /// An error.
    Refused,
    /// An error, unless a context kind has it as a filter.
    Filters,
    /// A warning, or an error if it is a near miss of a known key.
    Suspect,
    /// Nothing: it belongs to another program.
    Ignored,
    /// An error, unless it is a field of the host's or starts with `x-`.
    Extra,
    /// Like `Extra`, but any other key is only [`Suspect`](Self::Suspect).
    ExtraOrSuspect,
}

impl Others {
    /// Whether the object may have a host's fields.
    pub fn takes_extra(self) -> bool {
        matches!(self, Self::Extra | Self::ExtraOrSuspect)
    }
}

/// A filter's value, or a list of values of which one must match.
pub const ANY_OF: Shape = Shape::TextOr(&Shape::NonEmpty, &Shape::List(&Shape::NonEmpty));

/// Whether the library has a meaning for this key in an action or a step, in any format.
pub(crate) fn is_own_key(name: &str) -> bool {
    let Shape::Object(definition, _) = DEFINITION else { return false };
    let mut keys = definition.iter().chain(manifest::ACTION).chain(&flow::STEP_KEYS);
    keys.any(|key| key.name == name)
}

/// One key of an object.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Key {
    /// The key.
    pub name: &'static str,
    /// The shape of its value.
    pub shape: Shape,
    /// What an editor shows about it.
    pub doc: &'static str,
    /// Whether it must be there, for the formats and kinds that have it.
    pub required: bool,
    /// The formats that have it.
    pub formats: &'static [Format],
    /// The formats whose own product (md², mdlang or Filer) accepts it, for the portable check.
    pub native: &'static [Format],
    /// The kinds of action that have it.
    pub kinds: &'static [Kind],
}

const ALL_FORMATS: &[Format] = &[Format::Json, Format::Markdown, Format::Manifest, Format::Yaml];
/// Every kind of action.
pub const ALL_KINDS: &[Kind] = &[Kind::Agent, Kind::Command, Kind::Tool, Kind::Flow];
/// For each kind, the key that makes a YAML action one of that kind.
pub const KIND_KEYS: [(&str, Kind); 4] = [
    ("prompt", Kind::Agent),
    ("command", Kind::Command),
    ("toolId", Kind::Tool),
    ("steps", Kind::Flow),
];

const fn key(name: &'static str, shape: Shape, doc: &'static str) -> Key {
    Key {
        name,
        shape,
        doc,
        required: false,
        formats: ALL_FORMATS,
        native: ALL_FORMATS,
        kinds: ALL_KINDS,
    }
}

impl Key {
    const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    /// This key for use in a flow's step: optional, and in any format and kind. The flow reader
    /// checks which keys go together.
    const fn in_step(self) -> Self {
        Self { required: false, formats: ALL_FORMATS, kinds: ALL_KINDS, ..self }
    }

    const fn only_in(self, formats: &'static [Format]) -> Self {
        Self { formats, ..self }
    }

    const fn native_to(self, native: &'static [Format]) -> Self {
        Self { native, ..self }
    }

    const fn md2(self) -> Self {
        self.native_to(&[Format::Json])
    }

    const fn mdlang(self) -> Self {
        self.native_to(&[Format::Markdown])
    }

    const fn filer(self) -> Self {
        self.native_to(&[Format::Manifest])
    }

    const fn ours(self) -> Self {
        self.native_to(&[])
    }

    const fn for_kinds(self, kinds: &'static [Kind]) -> Self {
        Self { kinds, ..self }
    }

    const fn for_agents(self) -> Self {
        self.for_kinds(&[Kind::Agent])
    }
}
