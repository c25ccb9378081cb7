//! What the wire formats have in common: a request's parts, and a reply's.

use std::sync::atomic::{AtomicU32, Ordering};

use md2_actions_core::ThinkingLevel;
use md2_actions_plugin::media::Image;
use md2_actions_plugin::{ToolInfo, Usage};
use serde_json::{Map, Value, json};

use super::api_error::ApiError;
use super::extras::Extras;
use super::{chat, messages, responses};
use crate::agent::job::ToolAnswer;

pub(super) type Object = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wire {
    /// OpenAI's Chat Completions, which most other servers speak too.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

impl Wire {
    pub(super) fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
            Self::Messages => "messages",
        }
    }

    pub(super) fn body(self, request: &Request) -> Value {
        match self {
            Self::Chat => chat::body(request),
            Self::Responses => responses::body(request),
            Self::Messages => messages::body(request),
        }
    }

    pub(super) fn reader(self) -> Box<dyn Reader> {
        match self {
            Self::Chat => Box::<chat::Stream>::default(),
            Self::Responses => Box::<responses::Stream>::default(),
            Self::Messages => Box::<messages::Stream>::default(),
        }
    }
}

pub(super) struct Request<'a> {
    pub(super) model: &'a str,
    pub(super) instructions: Option<String>,
    pub(super) history: &'a [Entry],
    pub(super) tools: &'a [ToolInfo],
    /// The schema that the server is to hold the answer to.
    pub(super) output_schema: Option<&'a Value>,
    pub(super) thinking: ThinkingLevel,
    pub(super) max_tokens: Option<u32>,
    pub(super) is_live: bool,
    pub(super) extras: &'a Extras,
}

impl Request<'_> {
    /// The thinking level in OpenAI's words.
    pub(super) fn effort(&self) -> Option<&'static str> {
        match self.thinking {
            ThinkingLevel::Low => Some("low"),
            ThinkingLevel::Medium => Some("medium"),
            ThinkingLevel::High => Some("high"),
            ThinkingLevel::Max => Some("xhigh"),
            _ => None,
        }
    }
}

/// One part of a conversation.
pub(super) enum Entry {
    User(String),
    /// An answer from an earlier run, of which only the text is kept.
    Answer(String),
    /// The [items](Reply::items) of a reply.
    Reply(Vec<Value>),
    /// The results of the tool calls in the preceding reply.
    Outcomes(Vec<ToolResult>),
}

pub(super) struct ToolResult {
    pub(super) id: String,
    pub(super) answer: ToolAnswer,
}

/// Puts one reply together.
pub(super) trait Reader: Send {
    /// Takes one event of a stream.
    fn event(&mut self, event: &Value) -> Result<Vec<Piece>, ApiError>;

    /// Takes the body from a server that does not stream. Returns whether it is a reply.
    fn whole(&mut self, body: &Value) -> bool;

    /// Takes the line `[DONE]`.
    fn done(&mut self) {}

    /// Whether the server has said that the reply is over, successfully or not.
    fn has_ended(&self) -> bool;

    /// Whether no event can follow, so that there is no need to wait for the connection to close.
    fn is_closed(&self) -> bool;

    fn usage(&self) -> Option<Usage>;

    /// The reply, if it ended well.
    fn finish(self: Box<Self>) -> Result<Reply, ApiError>;
}

pub(super) enum Piece {
    Answer(String),
    Reasoning(String),
    /// The size in bytes of a piece of a tool's input. The piece itself is not shown.
    Input(usize),
}

pub(super) struct Reply {
    /// The reply as JSON, to send back as history in the next request.
    pub(super) items: Vec<Value>,
    pub(super) text: String,
    pub(super) calls: Vec<Call>,
}

pub(super) struct Call {
    pub(super) id: String,
    pub(super) name: String,
    /// An object, or else the text that the model wrote in its place.
    pub(super) input: Result<Value, String>,
}

impl Call {
    /// A call whose id differs from those of the `earlier` ones in its reply.
    pub(super) fn new(id: &str, name: &str, arguments: &str, earlier: &[Self]) -> Self {
        static MADE_UP: AtomicU32 = AtomicU32::new(0);
        let id = if id.is_empty() || earlier.iter().any(|call| call.id == id) {
            format!("call{:05}", MADE_UP.fetch_add(1, Ordering::Relaxed))
        } else {
            id.into()
        };
        let input = match serde_json::from_str(arguments) {
            Ok(input @ Value::Object(_)) => Ok(input),
            Ok(Value::Null) => Ok(json!({})),
            _ if is_blank(arguments) => Ok(json!({})),
            _ => Err(arguments.into()),
        };
        Self { id, name: name.into(), input }
    }

    /// The input to send back as history. Servers refuse anything but an object, even if their own
    /// model wrote it.
    pub(super) fn input_or_empty(&self) -> Value {
        self.input.clone().unwrap_or_else(|_| json!({}))
    }

    /// The input to send back, as text: `original` if that is a JSON object, and else `{}`.
    pub(super) fn arguments<'a>(&self, original: &'a str) -> &'a str {
        if self.input.is_ok() && original.contains('{') { original } else { "{}" }
    }
}

/// The text of a field that holds a call's arguments. Some servers put the object itself there.
pub(super) fn arguments_in(field: &Value) -> String {
    match field {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// A field's text, which is empty if it has none.
pub(super) fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// A field's items, or none if it is not a list.
pub(super) fn items(field: &Value) -> &[Value] {
    field.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn count(field: &Value) -> u64 {
    field.as_u64().unwrap_or(0)
}

/// Adds to the text of a field, which need not be there yet.
pub(super) fn append(object: &mut Object, key: &str, piece: &str) {
    match object.entry(key).or_insert(Value::Null) {
        Value::String(text) => text.push_str(piece),
        other => *other = piece.into(),
    }
}
