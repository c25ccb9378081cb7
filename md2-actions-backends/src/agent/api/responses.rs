//! OpenAI's Responses. The server stores nothing, so each request holds the whole conversation.

use md2_actions_plugin::Usage;
use serde_json::{Value, json};

use super::api_error::{ApiError, error_in};
use super::extras::Extra;
use super::wire::{
    Call, Entry, Piece, Reader, Reply, Request, ToolResult, arguments_in, count, data_url, items,
    text,
};

pub(super) fn body(request: &Request) -> Value {
    let input = input(request.history);
    let mut body =
        json!({ "model": request.model, "input": input, "stream": true, "store": false });
    if let Some(text) = &request.instructions {
        body["instructions"] = text.as_str().into();
    }
    if request.extras.allow(Extra::EncryptedReasoning) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !request.tools.is_empty() {
        // Here `strict` is the default, and it would make every property a required one.
        let tools = request.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.input_schema,
                "strict": false,
            })
        });
        body["tools"] = tools.collect();
    }
    if let Some(effort) = request.effort() {
        body["reasoning"] = json!({ "effort": effort });
        if request.extras.allow(Extra::Summary) {
            body["reasoning"]["summary"] = "auto".into();
        }
    }
    if let Some(limit) = request.max_tokens {
        body["max_output_tokens"] = limit.into();
    }
    if let Some(schema) = request.output_schema {
        let format =
            json!({ "type": "json_schema", "name": "output", "schema": schema, "strict": false });
        body["text"] = json!({ "format": format });
    }
    body
}

fn input(history: &[Entry]) -> Vec<Value> {
    let mut input = Vec::new();
    for entry in history {
        match entry {
            Entry::User(text) => input.push(json!({ "role": "user", "content": text })),
            Entry::Answer(text) => input.push(json!({ "role": "assistant", "content": text })),
            Entry::Reply(items) => input.extend_from_slice(items),
            Entry::Outcomes(outcomes) => input.extend(outcomes.iter().map(call_output)),
        }
    }
    input
}

fn call_output(ToolResult { id, answer }: &ToolResult) -> Value {
    let mut item = json!({ "type": "function_call_output", "call_id": id, "output": answer.text });
    if !answer.images.is_empty() {
        let mut parts = vec![json!({ "type": "input_text", "text": answer.text })];
        for image in &answer.images {
            parts.push(json!({ "type": "input_image", "image_url": data_url(image) }));
        }
        item["output"] = parts.into();
    }
    item
}

#[derive(Default)]
pub(super) struct Stream {
    /// The output items completed during the stream. Not every server repeats them at the end.
    items: Vec<Value>,
    /// The response object from the final event, with its `status`.
    response: Option<Value>,
}

impl Reader for Stream {
    fn event(&mut self, event: &Value) -> Result<Vec<Piece>, ApiError> {
        let delta = text(&event["delta"]);
        let piece = match text(&event["type"]).strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" => Piece::Answer(delta.into()),
            "reasoning_text.delta" | "reasoning_summary_text.delta" => {
                Piece::Reasoning(delta.into())
            }
            "reasoning_summary_part.added" if count(&event["summary_index"]) > 0 => {
                Piece::Reasoning("\n\n".into())
            }
            "function_call_arguments.delta" => Piece::Input(delta.len()),
            "output_item.done" => {
                self.items.push(event["item"].clone());
                return Ok(Vec::new());
            }
            status @ ("completed" | "incomplete" | "failed") => {
                let mut response = event["response"].as_object().cloned().unwrap_or_default();
                if status != "completed" {
                    response.insert("status".into(), status.into());
                }
                self.response = Some(response.into());
                return Ok(Vec::new());
            }
            _ => return Ok(Vec::new()),
        };
        Ok(vec![piece])
    }

    fn whole(&mut self, body: &Value) -> bool {
        self.response = body["output"].is_array().then(|| body.clone());
        self.has_ended()
    }

    fn has_ended(&self) -> bool {
        self.response.is_some()
    }

    fn is_closed(&self) -> bool {
        self.has_ended()
    }

    fn usage(&self) -> Option<Usage> {
        let usage = self.response.as_ref()?.get("usage").filter(|usage| usage.is_object())?;
        Some(Usage::new(count(&usage["input_tokens"]), count(&usage["output_tokens"])))
    }

    fn finish(self: Box<Self>) -> Result<Reply, ApiError> {
        let response = self.response.unwrap_or_default();
        check_status(&response)?;
        let repeated = items(&response["output"]);
        let output = if repeated.len() < self.items.len() { self.items } else { repeated.into() };
        let mut reply = Reply { items: Vec::new(), text: String::new(), calls: Vec::new() };
        for mut item in output {
            match text(&item["type"]) {
                "message" => reply.text += &answer_in(&item)?,
                "function_call" => {
                    let (id, name) = (text(&item["call_id"]), text(&item["name"]));
                    let arguments = arguments_in(&item["arguments"]);
                    let call = Call::new(id, name, &arguments, &reply.calls);
                    item["call_id"] = call.id.as_str().into();
                    item["arguments"] = call.arguments(&arguments).into();
                    reply.calls.push(call);
                }
                _ => {}
            }
            reply.items.push(item);
        }
        Ok(reply)
    }
}

fn check_status(response: &Value) -> Result<(), ApiError> {
    if let Some(message) = error_in(response) {
        return Err(ApiError::Reported(message));
    }
    match (text(&response["status"]), text(&response["incomplete_details"]["reason"])) {
        ("completed" | "", _) => Ok(()),
        (_, "max_output_tokens") => Err(ApiError::Truncated),
        (reason, "") | (_, reason) => Err(ApiError::Stopped(reason.into())),
    }
}

/// A message's text. Commentary is what a model says on the way, and not its answer.
fn answer_in(message: &Value) -> Result<String, ApiError> {
    let parts = items(&message["content"]);
    if let Some(part) = parts.iter().find(|part| part["type"] == "refusal") {
        return Err(ApiError::Refused(text(&part["refusal"]).into()));
    }
    if message["phase"] == "commentary" {
        return Ok(String::new());
    }
    Ok(parts.iter().map(|part| text(&part["text"])).collect())
}
