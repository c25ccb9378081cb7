//! A request to the model, whichever API it is for.

use axum::http::HeaderMap;
use serde_json::Value;

#[derive(Clone)]
pub(crate) struct Asked {
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

pub(super) enum Entry {
    User(String),
    Answer(String),
    Call,
    Result(String),
}

impl Entry {
    pub(super) fn as_answer(&self) -> Option<&str> {
        if let Self::Answer(text) = self { Some(text) } else { None }
    }

    pub(super) fn as_result(&self) -> Option<&str> {
        if let Self::Result(text) = self { Some(text) } else { None }
    }
}

impl Asked {
    /// The names of the tools that the model was offered.
    pub(crate) fn offered(&self) -> Vec<&str> {
        let names = items(&self.body["tools"]).map(|tool| tool.get("function").unwrap_or(tool));
        names.filter_map(|tool| tool["name"].as_str().or(tool["type"].as_str())).collect()
    }

    /// The results of the tool calls so far.
    pub(crate) fn results(&self) -> Vec<String> {
        self.entries().iter().filter_map(Entry::as_result).map(String::from).collect()
    }

    pub(super) fn replies_so_far(&self) -> usize {
        self.entries().iter().filter(|it| matches!(it, Entry::Answer(_) | Entry::Call)).count()
    }

    pub(super) fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for message in items(&self.body["messages"]).chain(items(&self.body["input"])) {
            let content = &message["content"];
            let block = |kind| items(content).find(|block| block["type"] == kind);
            entries.extend(block("tool_result").map(|it| Entry::Result(text_of(&it["content"]))));
            entries.push(match message["role"].as_str().or(message["type"].as_str()) {
                Some("user") => Entry::User(text_of(content)),
                Some("assistant") if message["tool_calls"].is_array() => Entry::Call,
                Some("assistant") if block("tool_use").is_some() => Entry::Call,
                Some("assistant") => Entry::Answer(text_of(content)),
                Some("function_call") => Entry::Call,
                Some("tool") => Entry::Result(text_of(content)),
                Some("function_call_output") => Entry::Result(text_of(&message["output"])),
                _ => continue,
            });
        }
        entries
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text_of(content: &Value) -> String {
    let blocks = items(content).filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect()
}
