//! The first line of a journal.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::VERSION;
use crate::secrets::{Maskable, Masks, Part};
use crate::{ParamValue, Request, Timestamp};

/// The context keys by which a run's card and folder are found. Secrets are not hidden in these.
const LOCATING_KEYS: [&str; 6] =
    ["kind", "file", "folder", "cardInternalId", "worktree", "worktreeBranch"];

/// How a run was started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunStart {
    /// The run's id. Ids sort by time.
    pub run_id: String,
    /// When it started.
    pub started_at: Timestamp,
    /// The request, with the action's exact id.
    pub request: Request,
    /// The context keys that the host has overridden, which changes to the card do not overwrite.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub own_keys: Vec<String>,
    /// This and the next are the request's, which does not serialize them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub whole_prompt: Option<String>,
    /// The index of the next record of a for-each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub next_record: Option<usize>,
    /// Where secrets were hidden in the request.
    #[serde(default, skip_serializing_if = "Masks::is_empty")]
    #[schemars(skip)]
    pub masks: Masks,
    /// The version of the journal that the run began with, if that was an earlier one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub imported_from: Option<u64>,
}

#[derive(Serialize)]
struct Header<'a> {
    version: u64,
    run: &'a RunStart,
}

impl RunStart {
    /// The start of a run with this request.
    pub fn new(run_id: impl Into<String>, started_at: Timestamp, mut request: Request) -> Self {
        Self {
            run_id: run_id.into(),
            started_at,
            whole_prompt: request.whole_prompt.take(),
            next_record: request.next_record.take(),
            request,
            own_keys: Vec::new(),
            masks: Masks::default(),
            imported_from: None,
        }
    }

    /// The first line of its journal, without a line break.
    pub fn to_line(&self) -> String {
        serde_json::to_string(&Header { version: VERSION, run: self })
            .expect("all of its keys are text")
    }

    /// The request as it was made.
    pub fn whole_request(&self) -> Request {
        let whole_prompt = self.whole_prompt.clone();
        Request { whole_prompt, next_record: self.next_record, ..self.request.clone() }
    }
}

impl Maskable for RunStart {
    fn each_part(&mut self, visit: &mut dyn FnMut(&str, Part)) {
        let request = &mut self.request;
        visit("prompt", Part::Text(&mut request.prompt));
        if let Some(text) = &mut self.whole_prompt {
            visit("wholePrompt", Part::Text(text));
        }
        if let Some(data) = &mut request.data {
            visit("data", Part::Value(data));
        }
        for (name, value) in &mut request.args {
            visit(&format!("args.{name}"), Part::Value(value));
        }
        for (id, value) in &mut request.params {
            let texts = match value {
                ParamValue::Text(text) => std::slice::from_mut(text),
                ParamValue::PerFile(texts) => texts,
            };
            texts.iter_mut().for_each(|text| visit(&format!("params.{id}"), Part::Text(text)));
        }
        for turn in request.conversation.iter_mut().flat_map(|earlier| &mut earlier.turns) {
            for text in turn.answer.iter_mut().chain([&mut turn.user]) {
                visit("conversation", Part::Text(text));
            }
        }
        let before = request.context.clone();
        for (key, value) in before.values().filter(|(key, _)| !LOCATING_KEYS.contains(key)) {
            let mut text = value.to_owned();
            visit(&format!("context.{key}"), Part::Text(&mut text));
            if text != value {
                request.context = std::mem::take(&mut request.context).with(key, text);
            }
        }
    }
}
