//! Images that a tool shows to a model.
//!
//! They travel beside a tool's value, so they reach no event, journal or output.

use std::fmt;

use serde_json::Value;

/// A tool's value, and the images that go with it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolReply {
    /// What is reported, and what the model reads.
    pub value: Value,
    /// What only the model sees.
    pub images: Vec<Image>,
}

impl ToolReply {
    /// A value with these images.
    pub fn new(value: impl Into<Value>, images: Vec<Image>) -> Self {
        Self { value: value.into(), images }
    }
}

/// An image, encoded as models and MCP take it.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Its format, such as `image/png`.
    pub media_type: String,
    /// Its bytes, in standard base64.
    pub base64: String,
}

impl Image {
    /// An image of this format.
    pub fn new(media_type: impl Into<String>, base64: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), base64: base64.into() }
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image").field("media_type", &self.media_type).finish_non_exhaustive()
    }
}
