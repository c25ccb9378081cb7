//! What an agent lets a client choose in a session.
//!
//! As the protocol asks, an entry that cannot be read is passed over.

use serde_json::Value;

/// A setting with a list of values to choose from.
#[derive(Clone)]
pub(super) struct Choice {
    pub(super) id: String,
    pub(super) category: Option<String>,
    pub(super) current: String,
    values: Vec<String>,
}

impl Choice {
    /// Reads the `configOptions` of a message.
    pub(super) fn all_in(message: &Value) -> Vec<Self> {
        items(&message["configOptions"]).iter().filter_map(Self::read).collect()
    }

    /// Reads a session's `modes`, the protocol's older form from before config options.
    pub(super) fn of_modes(modes: &Value) -> Option<Self> {
        Some(Self {
            id: "mode".into(),
            category: None,
            current: text(&modes["currentModeId"])?,
            values: items(&modes["availableModes"])
                .iter()
                .filter_map(|mode| text(&mode["id"]))
                .collect(),
        })
    }

    fn read(option: &Value) -> Option<Self> {
        let mut values = Vec::new();
        // An entry is a value, or a group of values.
        for entry in items(&option["options"]) {
            values.extend(text(&entry["value"]));
            values.extend(
                items(&entry["options"]).iter().filter_map(|member| text(&member["value"])),
            );
        }
        Some(Self {
            id: text(&option["id"])?,
            category: text(&option["category"]),
            // That of a switch is no text, so switches are left out.
            current: text(&option["currentValue"])?,
            values,
        })
    }

    pub(super) fn values(&self) -> Vec<&str> {
        self.values.iter().map(String::as_str).collect()
    }

    /// Whether this selects the mode. If it has no category, its id decides.
    pub(super) fn is_mode(&self) -> bool {
        self.category.as_ref().unwrap_or(&self.id) == "mode"
    }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}
