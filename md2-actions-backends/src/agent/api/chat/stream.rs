//! Assembles a Chat Completions reply from its streamed chunks.

use md2_actions_plugin::Usage;
use serde_json::{Value, json};

use super::calls::Calls;
use super::fields::merge;
use crate::agent::api::api_error::{ApiError, error_in};
use crate::agent::api::wire::{Object, Piece, Reader, Reply, count, is_blank, items, text};

/// The fields that may hold reasoning. A server that sends several puts the same text in each.
const REASONING: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

#[derive(Default)]
pub(crate) struct Stream {
    /// The message without its calls and its content.
    fields: Object,
    text: String,
    /// The parts of the content that are not text, if the content is a list.
    parts: Object,
    calls: Calls,
    has_choice: bool,
    finish_reason: Option<String>,
    is_done: bool,
    usage: Option<Usage>,
}

impl Reader for Stream {
    fn event(&mut self, chunk: &Value) -> Result<Vec<Piece>, ApiError> {
        self.note_usage(chunk);
        let is_first = |choice: &&Value| count(&choice["index"]) == 0;
        let Some(choice) = items(&chunk["choices"]).iter().find(is_first) else {
            return Ok(Vec::new());
        };
        if let Some(message) = error_in(choice) {
            return Err(ApiError::Reported(message));
        }
        self.note_choice(choice);
        Ok(self.absorb(&choice["delta"]))
    }

    fn whole(&mut self, body: &Value) -> bool {
        let choice = &body["choices"][0];
        self.note_usage(body);
        self.note_choice(choice);
        self.absorb(&choice["message"]);
        choice["message"].is_object()
    }

    fn done(&mut self) {
        self.is_done = true;
    }

    fn has_ended(&self) -> bool {
        self.finish_reason.is_some() || (self.is_done && self.has_choice)
    }

    fn is_closed(&self) -> bool {
        self.is_done
    }

    fn usage(&self) -> Option<Usage> {
        self.usage
    }

    fn finish(self: Box<Self>) -> Result<Reply, ApiError> {
        let Self { fields, text: answer, mut parts, calls, finish_reason, .. } = *self;
        let (mut message, (calls, call_items)) = (Value::Object(fields), calls.finish());
        if !is_blank(text(&message["refusal"])) {
            return Err(ApiError::Refused(text(&message["refusal"]).into()));
        }
        if let Some(reason) = finish_reason {
            check_reason(reason, !calls.is_empty())?;
        }
        if is_blank(&answer) && calls.is_empty() {
            return Ok(Reply { items: Vec::new(), text: answer, calls });
        }
        message["role"] = "assistant".into();
        // Gateways pass blank text on to vendors that refuse it.
        let visible = Some(&answer).filter(|answer| !is_blank(answer));
        message["content"] = match parts.remove("content") {
            Some(Value::Array(mut parts)) => {
                parts.extend(visible.map(|text| json!({ "type": "text", "text": text })));
                parts.into()
            }
            _ => json!(visible),
        };
        if !calls.is_empty() {
            message["tool_calls"] = call_items.into();
        }
        Ok(Reply { items: vec![message], text: answer, calls })
    }
}

impl Stream {
    fn note_usage(&mut self, chunk: &Value) {
        let usage = &chunk["usage"];
        if usage.is_object() {
            let (read, written) = (&usage["prompt_tokens"], &usage["completion_tokens"]);
            // Gateways such as OpenRouter and LiteLLM add the cost.
            self.usage.insert(Usage::new(count(read), count(written))).cost_usd =
                usage["cost"].as_f64();
        }
    }

    fn note_choice(&mut self, choice: &Value) {
        self.has_choice = true;
        let reason = text(&choice["finish_reason"]);
        // Some servers add a `stop` with the token counts, which must not hide the real reason.
        if !reason.is_empty()
            && self.finish_reason.as_deref().is_none_or(|known| known == "stop" || reason != "stop")
        {
            self.finish_reason = Some(reason.into());
        }
    }

    fn absorb(&mut self, delta: &Value) -> Vec<Piece> {
        // `channel` and `index` only say where a delta belongs. Servers refuse them in a message
        // that is sent back.
        merge(&mut self.fields, delta, &["content", "tool_calls", "channel", "index"]);
        let mut pieces = vec![Piece::Reasoning(reasoning_in(delta))];
        let mut answer = text(&delta["content"]).to_owned();
        for part in items(&delta["content"]) {
            if part["type"] == "text" {
                answer += text(&part["text"]);
                continue;
            }
            // This is how Mistral sends reasoning.
            let thoughts = items(&part["thinking"]).iter().map(|thought| text(&thought["text"]));
            pieces.push(Piece::Reasoning(thoughts.collect()));
            merge(&mut self.parts, &json!({ "content": [part] }), &[]);
        }
        self.text += &answer;
        pieces.push(Piece::Answer(answer));
        for fragment in items(&delta["tool_calls"]) {
            pieces.push(Piece::Input(self.calls.push(fragment)));
        }
        pieces
    }
}

fn reasoning_in(delta: &Value) -> String {
    let mut plain = REASONING.iter().map(|&key| text(&delta[key]));
    if let Some(piece) = plain.find(|piece| !piece.is_empty()) {
        return piece.into();
    }
    let details = items(&delta["reasoning_details"]).iter();
    details.flat_map(|detail| [text(&detail["text"]), text(&detail["summary"])]).collect()
}

/// Servers keep inventing reasons for breaking off, so only the known good ones are a success.
fn check_reason(reason: String, has_calls: bool) -> Result<(), ApiError> {
    match reason.to_lowercase().as_str() {
        "stop" | "stop_sequence" | "end" | "end_turn" | "eos" | "eos_token" | "complete"
        | "completed" => Ok(()),
        "tool_calls" | "tool_call" | "tool_use" | "function_call" if has_calls => Ok(()),
        "tool_calls" | "tool_call" | "tool_use" | "function_call" => Err(ApiError::MissingCall),
        "length" | "model_length" | "max_tokens" => Err(ApiError::Truncated),
        _ => Err(ApiError::Stopped(reason)),
    }
}
