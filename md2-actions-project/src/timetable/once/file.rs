//! What the schedule file holds.

use std::collections::HashMap;
use std::fmt;

use md2_actions_core::text::{huge_number, nearest};
use md2_actions_core::{Code, Diagnostic, Refusal};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Schedule;
use super::entry::INPUT_KEYS;

const OWN_KEYS: [&str; 7] = ["id", "kind", "actionId", "status", "trigger", "context", "prompt"];

#[derive(Default)]
pub(super) struct Contents {
    pub(super) text: String,
    pub(super) schedules: Vec<Found>,
    /// Warnings about entries that seem to be mistyped.
    pub(super) slips: Vec<Diagnostic>,
}

pub(super) struct Found {
    pub(super) index: usize,
    /// The key of its status in the store. It includes the action and the time, so changing either
    /// makes a new schedule.
    pub(super) key: String,
    pub(super) schedule: Schedule,
}

impl Contents {
    pub(super) fn of(text: String) -> Result<Self, Refusal> {
        let mut file = parse(&text)?;
        let mut slips = Vec::from_iter(misspelt_key(&file, &["schedules"]).map(slip));
        let entries = entries_of(&mut file)?;
        for (index, entry) in entries.iter().enumerate() {
            let Some(fault) = fault_of(entry) else { continue };
            let name = entry["id"].as_str().unwrap_or("without an id");
            let warning = slip(format!("the schedule {name} {fault}"));
            slips.push(warning.at(format!("schedules[{index}]")));
        }
        Ok(Self { schedules: schedules_in(entries), slips, text })
    }
}

pub(super) fn parse(text: &str) -> Result<Value, Refusal> {
    if text.trim().is_empty() {
        return Ok(json!({}));
    }
    serde_json::from_str(text).map_err(|error| malformed(&error))
}

pub(super) fn entries_of(file: &mut Value) -> Result<&mut Vec<Value>, Refusal> {
    let entries = file
        .as_object_mut()
        .and_then(|file| file.entry("schedules").or_insert(json!([])).as_array_mut());
    entries.ok_or_else(|| malformed(&"it needs a list of `schedules`"))
}

fn malformed(why: &dyn fmt::Display) -> Refusal {
    let message = format!("the schedule file does not parse, and is left as it is: {why}");
    Refusal::new(Code::Syntax, message)
}

pub(super) fn schedules_in(entries: &[Value]) -> Vec<Found> {
    let mut copies = HashMap::<String, usize>::new();
    let found = |(index, entry)| {
        let schedule = Schedule::of(entry)?;
        let name = format!("{}\n{}\n{}", schedule.id, schedule.action_id, schedule.timestamp());
        // A pasted copy has the id of its original.
        let copy = copies.entry(name.clone()).or_default();
        *copy += 1;
        Some(Found { index, key: format!("{name}\n{copy}"), schedule })
    };
    entries.iter().enumerate().filter_map(found).collect()
}

pub(super) fn find(entries: &[Value], id: &str) -> Result<Found, Refusal> {
    let found = schedules_in(entries).into_iter().find(|found| found.schedule.id == id);
    found.ok_or_else(|| Refusal::new(Code::NotFound, format!("there is no schedule {id}")))
}

fn slip(message: String) -> Diagnostic {
    Diagnostic::warning(Code::InvalidValue, message)
}

/// What is wrong with an entry, unless it is plainly another program's.
fn fault_of(entry: &Value) -> Option<String> {
    if let Some(number) = huge_number(entry, |_| true) {
        return Some(format!("has a number that is too long to keep, and is read as {number}"));
    }
    let is_other =
        |word: &Value, ours| word.as_str().is_some_and(|known| nearest(known, [ours]).is_none());
    let (kind, trigger) = (&entry["kind"], &entry["trigger"]);
    if is_other(kind, "action")
        || (is_other(&trigger["type"], "at") && trigger["timestamp"].is_null())
    {
        return None;
    }
    let misspelt = misspelt_key(entry, &[&OWN_KEYS[..], &INPUT_KEYS].concat());
    match Schedule::deserialize(entry) {
        Err(error) => Some(format!("never fires: {}", misspelt.unwrap_or(error.to_string()))),
        Ok(_) if Schedule::of(entry).is_none() => {
            Some(format!("never fires: its `kind` is {kind}, not \"action\""))
        }
        Ok(_)
            if let Some(key) = ["zone", "timezone", "timeZone", "tz"]
                .iter()
                .find(|key| !trigger[key].is_null()) =>
        {
            Some(format!("has `trigger.{key}`, which is ignored: a zone goes after the time"))
        }
        Ok(_) => misspelt.map(|slip| format!("may lack an input: {slip}")),
    }
}

fn misspelt_key(object: &Value, known: &[&str]) -> Option<String> {
    let fields = object.as_object()?;
    fields.keys().filter(|key| !known.contains(&key.as_str())).find_map(|key| {
        let meant =
            nearest(key, known.iter().copied()).filter(|&meant| !fields.contains_key(meant))?;
        Some(format!("`{key}` is ignored, and `{meant}` may be meant"))
    })
}
