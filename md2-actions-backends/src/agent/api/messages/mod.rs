//! Anthropic's Messages API.

mod generation;
mod stream;

use serde_json::{Value, json};

use super::extras::Extra;
use super::wire::{Entry, Request, ToolResult, is_blank};
use generation::Generation;
pub(super) use stream::Stream;

pub(super) fn body(request: &Request) -> Value {
    let generation = Generation::of(request.model);
    let max_tokens = request.max_tokens.unwrap_or(generation.max_tokens());
    let may_cache = request.extras.allow(Extra::Caching);
    // Writing to the cache costs extra, so the conversation goes there only if it may well go on.
    let may_go_on = !request.tools.is_empty() || request.is_live || request.history.len() > 1;
    let messages = messages(request.history, may_cache && may_go_on);
    let mut body = json!({ "model": request.model, "max_tokens": max_tokens, "messages": messages, "stream": true });
    if let Some(text) = &request.instructions {
        let mut block = text_block(text);
        if may_cache {
            mark_for_cache(&mut block);
        }
        body["system"] = json!([block]);
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            json!({ "name": tool.name, "description": tool.description, "input_schema": tool.input_schema })
        });
        body["tools"] = tools.collect();
    }
    generation.ask_for_thinking(&mut body, request.thinking, max_tokens);
    body
}

fn messages(history: &[Entry], caches: bool) -> Vec<Value> {
    let mut messages = Vec::new();
    for (place, entry) in history.iter().enumerate() {
        let (role, mut blocks) = match entry {
            Entry::User(text) => ("user", vec![text_block(text)]),
            Entry::Answer(text) => ("assistant", vec![text_block(text)]),
            Entry::Reply(blocks) => ("assistant", blocks.clone()),
            Entry::Outcomes(outcomes) => ("user", outcomes.iter().map(result_block).collect()),
        };
        let Some(last) = blocks.last_mut() else { continue };
        if caches && place + 1 == history.len() {
            mark_for_cache(last);
        }
        messages.push(json!({ "role": role, "content": blocks }));
    }
    messages
}

/// The server caches the request up to this block.
fn mark_for_cache(block: &mut Value) {
    block["cache_control"] = json!({ "type": "ephemeral" });
}

/// A text block. The server refuses blank text, so that is replaced.
fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": if is_blank(text) { "(no text)" } else { text } })
}

fn result_block(ToolResult { id, answer }: &ToolResult) -> Value {
    let mut block = json!({ "type": "tool_result", "tool_use_id": id, "content": answer.text });
    if answer.is_error {
        block["is_error"] = true.into();
    }
    if !answer.images.is_empty() {
        let mut parts = vec![text_block(&answer.text)];
        for image in &answer.images {
            let source =
                json!({ "type": "base64", "media_type": image.media_type, "data": image.base64 });
            parts.push(json!({ "type": "image", "source": source }));
        }
        block["content"] = parts.into();
    }
    block
}
