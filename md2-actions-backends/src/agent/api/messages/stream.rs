//! Assembles a Messages reply from its streamed events.

use std::collections::BTreeMap;

use md2_actions_plugin::Usage;
use serde_json::Value;

use crate::agent::api::api_error::ApiError;
use crate::agent::api::wire::{
    Call, Object, Piece, Reader, Reply, append, arguments_in, count, is_blank, items, text,
};

#[derive(Default)]
pub(crate) struct Stream {
    blocks: Vec<Block>,
    /// The position in `blocks` for each index in the stream. A gateway may reuse an index.
    places: BTreeMap<u64, usize>,
    stop_reason: Option<String>,
    /// What the server says about a refusal.
    explanation: String,
    is_stopped: bool,
    tokens: BTreeMap<String, u64>,
}

#[derive(Default)]
struct Block {
    fields: Object,
    /// A call's input so far.
    input: String,
}

impl Reader for Stream {
    fn event(&mut self, event: &Value) -> Result<Vec<Piece>, ApiError> {
        let index = count(&event["index"]);
        match text(&event["type"]) {
            "message_start" => self.note_tokens(&event["message"]["usage"]),
            "content_block_start" => return Ok(self.start(index, &event["content_block"])),
            "content_block_delta" => {
                let Some(&place) = self.places.get(&index) else {
                    return Err(ApiError::Connection("the answer was garbled".into()));
                };
                return Ok(Vec::from_iter(self.blocks[place].absorb(&event["delta"])));
            }
            "message_delta" => {
                self.note_tokens(&event["usage"]);
                self.note_stop(&event["delta"]);
            }
            "message_stop" => self.is_stopped = true,
            _ => {}
        }
        Ok(Vec::new())
    }

    fn whole(&mut self, body: &Value) -> bool {
        self.note_tokens(&body["usage"]);
        self.note_stop(body);
        for block in items(&body["content"]) {
            self.start(0, block);
        }
        body["content"].is_array()
    }

    fn has_ended(&self) -> bool {
        self.is_stopped || self.stop_reason.is_some()
    }

    fn is_closed(&self) -> bool {
        self.is_stopped
    }

    fn usage(&self) -> Option<Usage> {
        let tokens = |name: &str| self.tokens.get(name).copied().unwrap_or(0);
        let read = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        let read = read.map(tokens).into_iter().fold(0, u64::saturating_add);
        (!self.tokens.is_empty()).then(|| Usage::new(read, tokens("output_tokens")))
    }

    fn finish(self: Box<Self>) -> Result<Reply, ApiError> {
        let mut reply = Reply { items: Vec::new(), text: String::new(), calls: Vec::new() };
        for Block { fields, input } in self.blocks {
            let mut block = Value::Object(fields);
            if block["type"] == "text" {
                reply.text += text(&block["text"]);
                // The server may send a blank text block, but refuses one in a request.
                if is_blank(text(&block["text"])) {
                    continue;
                }
            } else if block["type"] == "tool_use" {
                let input = if is_blank(&input) { arguments_in(&block["input"]) } else { input };
                let call =
                    Call::new(text(&block["id"]), text(&block["name"]), &input, &reply.calls);
                block["id"] = call.id.as_str().into();
                block["input"] = call.input_or_empty();
                reply.calls.push(call);
            }
            reply.items.push(block);
        }
        match self.stop_reason.as_deref() {
            Some("tool_use") if reply.calls.is_empty() => Err(ApiError::MissingCall),
            Some("end_turn" | "stop_sequence" | "tool_use") | None => Ok(reply),
            Some("max_tokens" | "model_context_window_exceeded") => Err(ApiError::Truncated),
            Some("refusal") if self.explanation.is_empty() => Err(ApiError::Refused(reply.text)),
            Some("refusal") => Err(ApiError::Refused(self.explanation)),
            Some(reason) => Err(ApiError::Stopped(reason.into())),
        }
    }
}

impl Stream {
    fn start(&mut self, index: u64, block: &Value) -> Vec<Piece> {
        let fields = block.as_object().cloned().unwrap_or_default();
        self.places.insert(index, self.blocks.len());
        self.blocks.push(Block { fields, input: String::new() });
        vec![
            Piece::Reasoning(text(&block["thinking"]).into()),
            Piece::Answer(text(&block["text"]).into()),
        ]
    }

    /// Keeps the highest value of each count, since each is a running total.
    fn note_tokens(&mut self, usage: &Value) {
        for (name, tokens) in usage.as_object().into_iter().flatten() {
            let total = self.tokens.entry(name.clone()).or_default();
            *total = count(tokens).max(*total);
        }
    }

    fn note_stop(&mut self, message: &Value) {
        if let Some(reason) = message["stop_reason"].as_str() {
            self.stop_reason = Some(reason.into());
            self.explanation = text(&message["stop_details"]["explanation"]).into();
        }
    }
}

impl Block {
    fn absorb(&mut self, delta: &Value) -> Option<Piece> {
        match text(&delta["type"]) {
            "text_delta" => {
                append(&mut self.fields, "text", text(&delta["text"]));
                Some(Piece::Answer(text(&delta["text"]).into()))
            }
            "thinking_delta" => {
                append(&mut self.fields, "thinking", text(&delta["thinking"]));
                Some(Piece::Reasoning(text(&delta["thinking"]).into()))
            }
            "signature_delta" => {
                append(&mut self.fields, "signature", text(&delta["signature"]));
                None
            }
            "input_json_delta" => {
                self.input += text(&delta["partial_json"]);
                Some(Piece::Input(text(&delta["partial_json"]).len()))
            }
            _ => None,
        }
    }
}
