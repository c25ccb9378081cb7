//! OpenAI's Chat Completions, as OpenAI and the many servers that imitate it speak it.

mod calls;
mod fields;
mod stream;

use serde_json::{Value, json};

use super::extras::Extra;
use super::wire::{Entry, Request, ToolResult, data_url};
pub(super) use stream::Stream;

pub(super) fn body(request: &Request) -> Value {
    let mut body = json!({ "model": request.model, "messages": messages(request), "stream": true });
    if request.extras.allow(Extra::Usage) {
        body["stream_options"] = json!({ "include_usage": true });
    }
    // Some servers refuse an empty list.
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            let function = json!({ "name": tool.name, "description": tool.description, "parameters": tool.input_schema });
            json!({ "type": "function", "function": function })
        });
        body["tools"] = tools.collect();
    }
    if let Some(effort) = request.effort() {
        body["reasoning_effort"] = effort.into();
    }
    if let Some(limit) = request.max_tokens {
        let is_old = request.extras.allow(Extra::OldLimitName);
        body[if is_old { "max_tokens" } else { "max_completion_tokens" }] = limit.into();
    }
    if let Some(schema) = request.output_schema {
        let format = json!({ "name": "output", "schema": schema });
        body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
    }
    body
}

fn messages(request: &Request) -> Vec<Value> {
    let mut messages = Vec::new();
    if let Some(text) = &request.instructions {
        messages.push(json!({ "role": "system", "content": text }));
    }
    for entry in request.history {
        match entry {
            Entry::User(text) => messages.push(json!({ "role": "user", "content": text })),
            Entry::Answer(text) => messages.push(json!({ "role": "assistant", "content": text })),
            Entry::Reply(items) => messages.extend_from_slice(items),
            Entry::Outcomes(outcomes) => {
                for ToolResult { id, answer } in outcomes {
                    messages.push(
                        json!({ "role": "tool", "tool_call_id": id, "content": answer.text }),
                    );
                }
                messages.extend(images(outcomes));
            }
        }
    }
    messages
}

/// A tool's message holds only text, so its images follow in a message of the user's.
fn images(outcomes: &[ToolResult]) -> Option<Value> {
    let mut parts = Vec::new();
    for ToolResult { id, answer } in
        outcomes.iter().filter(|outcome| !outcome.answer.images.is_empty())
    {
        parts.push(json!({ "type": "text", "text": format!("Attached to the result of the tool call {id}:") }));
        for image in &answer.images {
            parts.push(json!({ "type": "image_url", "image_url": { "url": data_url(image) } }));
        }
    }
    (!parts.is_empty()).then(|| json!({ "role": "user", "content": parts }))
}
