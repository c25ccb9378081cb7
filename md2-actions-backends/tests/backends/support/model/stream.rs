//! A reply as server-sent events. Each reads 30 tokens and writes 4.

use serde_json::{Value, json};

use super::{Asked, Reply};

#[derive(Default)]
struct Parts<'a> {
    id: String,
    thought: Option<&'a str>,
    text: &'a str,
    /// The tool's name, and its input as text.
    call: Option<(&'a str, String)>,
    is_truncated: bool,
}

pub(super) fn render(asked: &Asked, reply: &Reply, number: u64) -> String {
    let mut parts = Parts { id: format!("id_{number}"), ..Parts::default() };
    match reply {
        Reply::Text(text) => parts.text = text,
        Reply::Cut(text) => parts.text = text,
        Reply::Truncated(text) => (parts.text, parts.is_truncated) = (text, true),
        Reply::Thought(thought, text) => (parts.thought, parts.text) = (Some(*thought), text),
        Reply::Call(name, input) => {
            let offered = asked.offered().into_iter().find(|offered| offered.ends_with(name));
            parts.call = Some((offered.unwrap_or(name), input.to_string()));
        }
        Reply::Status(..) | Reply::Raw(..) | Reply::Hang => unreachable!("these are no streams"),
    }
    let mut events = match &*asked.path {
        "/v1/messages" => messages(&parts, &asked.body["model"]),
        "/v1/responses" => responses(&parts),
        _ => chat_completions(&parts),
    };
    if matches!(reply, Reply::Cut(_)) {
        events.truncate(events.len() - 2);
    }
    let frame = |event: Value| match (event["type"].as_str(), event.as_str()) {
        (Some(name), _) => format!("event: {name}\ndata: {event}\n\n"),
        (_, Some(word)) => format!("data: {word}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    events.into_iter().map(frame).collect()
}

fn chat_completions(Parts { id, thought, text, call, is_truncated }: &Parts) -> Vec<Value> {
    let chunk = |delta| json!({ "id": id, "choices": [{ "index": 0, "delta": delta }] });
    let mut events = Vec::from_iter(thought.map(|it| chunk(json!({ "reasoning_content": it }))));
    events.extend(text.split_inclusive(' ').map(|word| chunk(json!({ "content": word }))));
    if let Some((name, input)) = call {
        let function = json!({ "name": name, "arguments": input });
        events.push(chunk(json!({ "tool_calls": [{ "index": 0, "id": id, "type": "function", "function": function }] })));
    }
    let mut last = chunk(json!({}));
    let reason = if call.is_some() { "tool_calls" } else { "stop" };
    last["choices"][0]["finish_reason"] = if *is_truncated { "length" } else { reason }.into();
    last["usage"] = json!({ "prompt_tokens": 30, "completion_tokens": 4, "total_tokens": 34 });
    events.extend([last, "[DONE]".into()]);
    events
}

fn messages(Parts { id, thought, text, call, is_truncated }: &Parts, model: &Value) -> Vec<Value> {
    let mut blocks = Vec::from_iter(thought.map(|thought| {
        let deltas = vec![
            json!({ "type": "thinking_delta", "thinking": thought }),
            json!({ "type": "signature_delta", "signature": "signed" }),
        ];
        (json!({ "type": "thinking", "thinking": "", "signature": "" }), deltas)
    }));
    blocks.push(match call {
        Some((name, input)) => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            vec![json!({ "type": "input_json_delta", "partial_json": input })],
        ),
        None => (
            json!({ "type": "text", "text": "" }),
            text.split_inclusive(' ')
                .map(|word| json!({ "type": "text_delta", "text": word }))
                .collect(),
        ),
    });
    let usage = json!({ "input_tokens": 30, "output_tokens": 0 });
    let message = json!({ "id": id, "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage });
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas.iter().map(
                |delta| json!({ "type": "content_block_delta", "index": index, "delta": delta }),
            ),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let reason = if call.is_some() { "tool_use" } else { "end_turn" };
    let delta = json!({ "stop_reason": if *is_truncated { "max_tokens" } else { reason } });
    events
        .push(json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": 4 } }));
    events.push(json!({ "type": "message_stop" }));
    events
}

fn responses(Parts { id, thought, text, call, is_truncated }: &Parts) -> Vec<Value> {
    let mut events = vec![json!({ "type": "response.created", "response": { "id": id } })];
    if let Some(thought) = thought {
        let item = json!({ "type": "reasoning", "id": format!("{id}_r"), "summary": [] });
        events.push(json!({ "type": "response.output_item.added", "item": item }));
        events.push(json!({ "type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": thought }));
        events.push(json!({ "type": "response.output_item.done", "item": item }));
    }
    let item = match call {
        Some((name, input)) => {
            // Codex groups the tools of each MCP server, and `group.tool` calls one of those.
            let (group, name) =
                name.split_once('.').map_or((None, *name), |(group, name)| (Some(group), name));
            json!({ "type": "function_call", "call_id": id, "namespace": group, "name": name, "arguments": input })
        }
        None => {
            let mut item =
                json!({ "type": "message", "id": id, "role": "assistant", "content": [] });
            events.push(json!({ "type": "response.output_item.added", "item": item }));
            events.push(json!({ "type": "response.output_text.delta", "delta": text }));
            item["content"] = json!([{ "type": "output_text", "text": text }]);
            item
        }
    };
    let usage = json!({ "input_tokens": 30, "output_tokens": 4, "total_tokens": 34 });
    events.push(json!({ "type": "response.output_item.done", "item": item }));
    let mut last =
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } });
    if *is_truncated {
        last["type"] = "response.incomplete".into();
        last["response"]["incomplete_details"] = json!({ "reason": "max_output_tokens" });
    }
    events.push(last);
    events
}
