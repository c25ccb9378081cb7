//! What a tool of a server answered, as a value.

use md2_actions_plugin::media::{Image, ToolReply};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use crate::image;

/// Whether the caller can show images to a model.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Images {
    Keep,
    LeaveOut,
}

/// Reads a result: its structured content if it has any, and else its text, which is parsed if it
/// is a JSON object or array.
pub(super) fn read(result: CallToolResult, images: Images) -> Result<ToolReply, String> {
    let is_error = result.is_error == Some(true);
    // Some servers write every absent field as null.
    let mut structured = result
        .structured_content
        .filter(|value| !value.is_null() || (result.content.is_empty() && !is_error));
    let (mut lines, mut kept) = (Vec::new(), Vec::new());
    for block in result.content {
        match image_data(&block) {
            Some(data) if images == Images::Keep && !is_error => {
                let caption = keep_image(data, &mut kept);
                if let Some(value) = &mut structured {
                    replace_text(value, data, &caption);
                }
                lines.push(caption);
            }
            _ => lines.push(into_text(block)),
        }
    }
    let text = lines.join("\n");
    let value = match structured {
        Some(value) if !is_error => value,
        Some(value) if text.is_empty() => return Err(value.to_string()),
        _ if is_error && text.trim().is_empty() => {
            return Err("the tool failed, and did not say why".into());
        }
        _ if is_error => return Err(text),
        _ => match serde_json::from_str(&text) {
            Ok(value @ (Value::Object(_) | Value::Array(_))) => value,
            _ => text.into(),
        },
    };
    Ok(ToolReply::new(value, kept))
}

fn image_data(block: &ContentBlock) -> Option<&str> {
    match block {
        ContentBlock::Image(image) => Some(&image.data),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::BlobResourceContents { blob, mime_type: Some(label), .. } => {
                label.starts_with("image/").then_some(blob)
            }
            _ => None,
        },
        _ => None,
    }
}

/// Adds a valid image to `kept`, and returns the caption that replaces it in the text.
fn keep_image(data: &str, kept: &mut Vec<Image>) -> String {
    match image::from_base64(data) {
        Ok(image) => image::caption(kept.push_mut(image)),
        Err(why) => format!("[an image, left out: {why}]"),
    }
}

/// Some servers repeat an image in their structured content, where a model would read it as text.
fn replace_text(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) if text == old => *text = new.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_text(item, old, new)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| replace_text(field, old, new))
        }
        _ => {}
    }
}

fn into_text(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[a binary resource, left out]".into(),
        },
        _ => "[an image or a sound, left out]".into(),
    }
}
