//! Puts tool calls together from their fragments.
//!
//! OpenAI numbers calls from 0, and names each once. Other servers give no index, give one index to
//! all calls, start at 1, leave out the id, or repeat the id and the name. So an index is only a
//! hint, and what starts a call is a name that no open call has.

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::fields::merge;
use crate::agent::api::wire::{Call, Object, arguments_in, is_blank, text};

#[derive(Default)]
pub(super) struct Calls(Vec<Draft>);

/// A call so far, or one fragment of it.
#[derive(Default)]
struct Draft {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// What else the server put on the call, such as a signature.
    others: Object,
}

impl Calls {
    /// Returns how many bytes of arguments the fragment had.
    pub(super) fn push(&mut self, fragment: &Value) -> usize {
        let new = Draft {
            index: fragment["index"].as_u64(),
            id: text(&fragment["id"]).into(),
            name: text(&fragment["function"]["name"]).into(),
            arguments: arguments_in(&fragment["function"]["arguments"]),
            others: Object::new(),
        };
        let draft = match self.place_of(&new) {
            Some(place) => &mut self.0[place],
            None => self.0.push_mut(Draft { index: new.index, ..Draft::default() }),
        };
        draft.absorb(&new);
        merge(&mut draft.others, fragment, &["index", "id", "type", "function"]);
        new.arguments.len()
    }

    /// The position of the call that a fragment continues, or `None` if it starts a new call.
    fn place_of(&self, new: &Draft) -> Option<usize> {
        let drafts = &self.0;
        let fits_index = |draft: &Draft| new.index.is_none() || draft.index == new.index;
        let has_id = |draft: &Draft| !new.id.is_empty() && draft.id == new.id;
        let exact = drafts.iter().rposition(|draft| has_id(draft) && fits_index(draft));
        let by_index = drafts.iter().rposition(fits_index);
        if !new.name.is_empty() {
            let repeated = drafts.iter().rposition(|draft| draft.is_repeated_by(new));
            let place = repeated.or(exact).or(by_index)?;
            return drafts[place].goes_on_with_named(new).then_some(place);
        }
        if new.id.is_empty() {
            return by_index.or(drafts.len().checked_sub(1));
        }
        // An unknown id without a name either comes before its name, or is made up for each fragment.
        let open = by_index.filter(|&place| !drafts[place].is_complete());
        exact.or_else(|| drafts.iter().rposition(has_id)).or(open)
    }

    /// The calls to make, and their JSON for the history in the next request.
    pub(super) fn finish(self) -> (Vec<Call>, Vec<Value>) {
        let (mut calls, mut items) = (Vec::new(), Vec::new());
        for draft in self.0 {
            if draft.name.is_empty() && draft.arguments.is_empty() {
                continue;
            }
            let call = Call::new(&draft.id, &draft.name, &draft.arguments, &calls);
            let mut item = Value::Object(draft.others);
            item["id"] = call.id.as_str().into();
            item["type"] = "function".into();
            item["function"] =
                json!({ "name": call.name, "arguments": call.arguments(&draft.arguments) });
            items.push(item);
            calls.push(call);
        }
        (calls, items)
    }
}

impl Draft {
    fn is_complete(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
    }

    /// Whether a fragment is this whole call once more, under any index.
    fn is_repeated_by(&self, new: &Self) -> bool {
        !new.id.is_empty()
            && (&self.id, &self.name, &self.arguments) == (&new.id, &new.name, &new.arguments)
            && self.is_complete()
    }

    fn goes_on_with_named(&self, new: &Self) -> bool {
        if !new.id.is_empty() && !self.id.is_empty() && new.id != self.id {
            return false;
        }
        if self.name.is_empty() {
            return true;
        }
        if self.name != new.name {
            // A different name continues this call only if the name is being streamed in pieces.
            // Such a piece has no id, and comes before any argument.
            return new.id.is_empty() && !self.id.is_empty() && self.arguments.is_empty();
        }
        self.is_repeated_by(new) || is_blank(&new.arguments) || !self.is_complete()
    }

    fn absorb(&mut self, new: &Self) {
        if self.id.is_empty() {
            self.id.clone_from(&new.id);
        }
        if self.name != new.name {
            self.name += &new.name;
        }
        // Some servers first send `{}` as a placeholder, and some end by repeating all the
        // arguments.
        let starts_again = new.arguments.starts_with('{')
            && (self.arguments == "{}" || (self.arguments == new.arguments && self.is_complete()));
        if starts_again {
            self.arguments.clear();
        }
        self.arguments += &new.arguments;
    }
}
