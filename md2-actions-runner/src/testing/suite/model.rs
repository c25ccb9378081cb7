//! What a test file says. The catalog has checked it by the time it is read into these.

use std::collections::BTreeMap;

use md2_actions_core::text::text_of;
use md2_actions_core::{Code, Kind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::testing::Reply;
use crate::testing::reply::{Act, Ending};
use crate::{Answer, Next, Status, ToolOutcome, Usage};

/// What stands for the repository's root and for the run's id, in any text of a test.
pub(super) const ROOT_MARK: &str = "{{repository-folder}}";
pub(super) const RUN_MARK: &str = "{{run-id}}";

pub(super) type Replies = BTreeMap<String, OneOrMany<WrittenReply>>;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Test {
    pub(super) name: String,
    pub(super) run: Value,
    #[serde(default, skip_serializing)]
    pub(super) seed: Option<OneOrMany<u64>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) replies: Replies,
    #[serde(default)]
    pub(super) expect: Expect,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Expect {
    pub(super) status: Option<Status>,
    #[serde(deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub(super) output: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) warnings: Vec<Code>,
    pub(super) steps: Option<Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) sent_exactly: BTreeMap<String, OneOrMany<Value>>,
    // A test that is made from a run has none of the rest.
    #[serde(skip_serializing)]
    pub(super) error: Option<String>,
    #[serde(skip_serializing)]
    pub(super) not_run: Vec<String>,
    #[serde(skip_serializing)]
    pub(super) sent: BTreeMap<String, OneOrMany<String>>,
    #[serde(skip_serializing)]
    pub(super) tool_calls: BTreeMap<String, OneOrMany<ToolOutcome>>,
    #[serde(skip_serializing)]
    pub(super) refused: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WrittenReply {
    #[serde(deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub(super) ok: Option<Value>,
    #[serde(deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub(super) fail: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) hang: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cancel: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) approve: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) choice: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stderr: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) after: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) changed_files: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) then: Option<Box<WrittenReply>>,
    // A reply that is made from a run has none of the rest.
    #[serde(skip_serializing)]
    pub(super) say: Option<String>,
    #[serde(skip_serializing)]
    pub(super) calling: Option<OneOrMany<ToolUse>>,
    #[serde(skip_serializing)]
    pub(super) asking: Option<OneOrMany<ToolUse>>,
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct ToolUse {
    tool: String,
    input: Option<Value>,
}

impl<T> OneOrMany<T> {
    pub(super) fn as_slice(&self) -> &[T] {
        match self {
            Self::Many(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

impl<T> From<Vec<T>> for OneOrMany<T> {
    fn from(items: Vec<T>) -> Self {
        <[T; 1]>::try_from(items).map_or_else(Self::Many, |[item]| Self::One(item))
    }
}

impl WrittenReply {
    /// The kit's reply, for a step or tool of this kind.
    pub(super) fn for_kit(&self, kind: Kind) -> Reply {
        let mut reply = self.ending(kind);
        let input = |used: &ToolUse| used.input.clone().unwrap_or(serde_json::json!({}));
        let uses = |uses: &Option<OneOrMany<ToolUse>>, act: fn(String, Value) -> Act| {
            let uses = uses.iter().flat_map(OneOrMany::as_slice);
            uses.map(|used| act(used.tool.clone(), input(used))).collect::<Vec<_>>()
        };
        let time = self
            .after
            .as_ref()
            .and_then(|duration| humantime::parse_duration(&duration.to_lowercase()).ok());
        let turn = &mut reply.0[0];
        turn.acts.extend(self.stderr.clone().map(Act::PrintError));
        turn.acts.extend(uses(&self.asking, Act::AskToUse));
        turn.acts.extend(uses(&self.calling, Act::CallTool));
        turn.acts.extend(self.changed_files.clone().map(Act::Change));
        turn.acts.extend(time.map(Act::Wait));
        turn.acts.extend(self.usage.map(Act::Use));
        turn.exit_code = self.exit_code;
        let said = self.then.as_ref().and_then(|next| next.say.clone());
        turn.person = Some(said.map_or(Next::Finish, Next::Message));
        match &self.then {
            Some(next) => reply.then(next.for_kit(kind)),
            None => reply,
        }
    }

    fn ending(&self, kind: Kind) -> Reply {
        // YAML reads an `ok:` with nothing after it as null.
        let output = |value: Option<&Value>| match value {
            None | Some(Value::Null) if kind != Kind::Tool => Value::from(""),
            value => value.cloned().unwrap_or_default(),
        };
        let printing = |reply: Reply, text: &Value| match text {
            Value::String(_) if kind == Kind::Command => reply.with(Act::Print(text_of(text))),
            _ => reply,
        };
        match self {
            Self { choice: Some(choice), text, .. } => {
                Reply::new(Ending::Answer(Answer::choose(choice).with_text(text)))
            }
            Self { approve: Some(approved), text, .. } => {
                Reply::new(Ending::Answer(Answer::new(*approved).with_text(text)))
            }
            Self { hang: Some(printed), .. } => printing(Reply::hang(), printed),
            Self { cancel: Some(printed), .. } => printing(Reply::cancel(), printed),
            Self { error: Some(why), fail, .. } => {
                let printed = text_of(&output(fail.as_ref()));
                Reply::new(Ending::Break(why.clone())).with(Act::Print(printed))
            }
            Self { fail: Some(why), .. } => Reply::fail(output(Some(why))),
            Self { ok, .. } => Reply::ok(output(ok.as_ref())),
        }
    }
}

/// Reads a value, with each of its strings changed.
pub(super) fn read_with<T: DeserializeOwned>(
    mut value: Value,
    change: impl Fn(&str) -> String,
) -> serde_json::Result<T> {
    let mut pending = vec![&mut value];
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => *text = change(text),
            Value::Array(items) => pending.extend(items),
            Value::Object(entries) => pending.extend(entries.values_mut()),
            _ => {}
        }
    }
    serde_json::from_value(value)
}

/// Reads `null` as a value that is there.
fn even_null<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(value).map(Some)
}
