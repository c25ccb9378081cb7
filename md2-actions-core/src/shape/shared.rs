//! The keys that came from Filer, which every format has.

use super::Others::{Refused, Suspect};
use super::Shape::{Choice, Flag, List, Name, NonBlank, Object, Text, TextOr};
use super::{Key, Names, Shape, key};
use crate::Kind;

const ONE_SCOPE: Shape = Choice(&["single-file", "multi-file", "folder"]);

pub(super) const SCOPE: Key =
    key("scope", TextOr(&ONE_SCOPE, &List(&ONE_SCOPE)), "The selections that it applies to.")
        .filer();

pub(super) const FILE_TYPES: Key = key(
    "fileTypes",
    List(&Name(Names::FileTypes)),
    "Each selected file must have one of these types.",
)
.filer();

pub(super) const FILE_EXTENSIONS: Key = key(
    "fileExtensions",
    List(&NonBlank),
    "Each selected file must end in one of these, such as `.png`.",
)
.filer();

pub(super) const HIDDEN: Key = key("hidden", Flag, "Leaves it out of menus.").filer();

pub(super) const TOOL_SCOPE: Key = key(
    "toolScope",
    Choice(&["read-only", "none"]),
    "Limits the agent to reading, or to no tools.",
)
.filer()
.for_agents();

pub(super) const TOOL_ID: Key =
    key("toolId", NonBlank, "The tool to call.").required().filer().for_kinds(&[Kind::Tool]);

pub(super) const MULTI_FILE_MODE: Key = key(
    "multiFileMode",
    Choice(&["independent", "batch"]),
    "One call for each selected file (the default), or one for all.",
)
.filer();

const OPTION: &[Key] = &[
    key("value", Text, "The param's value.").required(),
    key("label", Text, "What the dialog shows."),
];

const PARAM: &[Key] = &[
    key("id", NonBlank, "Its name in `{{params.ID}}` and in a tool's input.").required(),
    key("label", Text, "What the dialog calls it."),
    key("type", Choice(&["text", "select", "per-file-text"]), "The control to draw.").required(),
    key("options", List(&Object(OPTION, Suspect)), "The choices of a select."),
    key("placeholder", Text, "A hint for an empty control."),
    key("default", Text, "The value if none is given."),
    key("required", Flag, "Refuses a blank value."),
];

pub(super) const PARAMS: Key =
    key("params", List(&Object(PARAM, Suspect)), "The values that a dialog asks for.").filer();

const HELPER: &[Key] = &[
    key("label", Text, "What the button shows."),
    key("actionId", NonBlank, "The tool action that drafts the values.").required(),
    key("populateParamId", NonBlank, "The `per-file-text` param to fill in.").required(),
    key("forwardParamIds", List(&NonBlank), "The params that the tool action is given."),
];

pub(super) const GENERATE: Key =
    key("generate", Object(HELPER, Refused), "A button that drafts the values of a param.").filer();
