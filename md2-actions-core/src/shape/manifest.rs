//! The part of `filer-plugin.json` that is about actions.

use super::Others::{ExtraOrSuspect, Ignored};
use super::Shape::{Choice, List, NonBlank, Object, Text};
use super::{Key, Shape, key, shared};

pub(super) const ACTION: &[Key] = &[
    key("id", NonBlank, "Its id within the plugin.").required(),
    key("title", NonBlank, "What menus call it.").required(),
    key("description", Text, "What it does."),
    key("icon", Text, "An icon, as the editor understands it."),
    key(
        "kind",
        Choice(&["prompt", "tool"]),
        "A prompt for an agent (the default), or a tool call.",
    ),
    key("prompt", NonBlank, "The prompt's file, from the plugin's folder.").required().for_agents(),
    shared::TOOL_ID,
    shared::MULTI_FILE_MODE,
    shared::TOOL_SCOPE,
    shared::SCOPE,
    shared::FILE_TYPES,
    shared::FILE_EXTENSIONS,
    shared::HIDDEN,
    shared::PARAMS,
    shared::GENERATE,
];

const TOOL: &[Key] = &[
    key("id", NonBlank, "Its id within the plugin."),
    key("description", Text, "What it does."),
    key("schema", NonBlank, "The file with its input's JSON Schema, from the plugin's folder."),
];

const CONTRIBUTIONS: &[Key] = &[
    key("actions", List(&Object(ACTION, ExtraOrSuspect)), "The plugin's actions."),
    key("tools", List(&Object(TOOL, Ignored)), "The tools that the host supplies for it."),
];

/// A plugin's manifest.
pub static MANIFEST: Shape = Object(
    &[
        key("name", NonBlank, "The first part of its actions' and tools' ids.").required(),
        key("contributes", Object(CONTRIBUTIONS, Ignored), "What the plugin adds."),
    ],
    Ignored,
);
