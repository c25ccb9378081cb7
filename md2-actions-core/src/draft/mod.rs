//! Changes to definitions.

mod json;
mod yaml;

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::read::{collision_key, yaml_name};
use crate::{Catalog, Code, Diagnostic, Format, Refusal};

/// A change to one JSON, YAML or Markdown definition that has not been saved.
///
/// A draft is the file's text, so comments, layout and the order of keys all survive an edit.
///
/// ```
/// use md2_actions_core::{Catalog, Host};
///
/// let text = "---\n# Ask Legal before changing this.\nname: notice\n---\nWrite the notice.\n";
/// let catalog = Catalog::from_texts(Host::new(), [("notice.md", text)]);
///
/// let mut draft = catalog.edit("notice")?;
/// draft.set("timeout", "5m")?;
/// assert!(draft.text().is_some_and(|text| text.contains("# Ask Legal")));
/// assert!(catalog.apply(&draft)?.find("notice")?.timeout.is_some());
///
/// draft.set("onAfter", ["publish"])?;
/// assert!(catalog.apply(&draft).is_err());
/// # Ok::<(), md2_actions_core::Refusal>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Draft {
    /// The file, from the project's root.
    path: String,
    /// What the file held when it was read, or nothing for a new file.
    base: Option<String>,
    /// What the file should hold, or nothing to delete it.
    text: Option<String>,
}

impl Draft {
    /// A new file, at a path from the project's root.
    pub fn create(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), base: None, text: Some(text.into()) }
    }

    /// The file, from the project's root.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What the file held when it was read, unless it is new.
    pub fn base(&self) -> Option<&str> {
        self.base.as_deref()
    }

    /// What the file should hold, unless it is to be deleted.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// Replaces the whole text.
    pub fn set_text(&mut self, text: impl Into<String>) {
        self.text = Some(text.into());
    }

    /// Marks the file to be deleted.
    pub fn delete(&mut self) {
        self.text = None;
    }

    /// Sets a top-level field. In a Markdown file, `prompt` is the body.
    ///
    /// # Errors
    /// If the text does not parse.
    pub fn set(&mut self, field: &str, value: impl Into<Value>) -> Result<(), Refusal> {
        self.change(field, Some(&value.into()))
    }

    /// Removes a top-level field, if it is there.
    ///
    /// # Errors
    /// If the text does not parse.
    pub fn remove(&mut self, field: &str) -> Result<(), Refusal> {
        self.change(field, None)
    }

    fn change(&mut self, field: &str, value: Option<&Value>) -> Result<(), Refusal> {
        let text = self.text().unwrap_or_default().trim_start_matches('\u{feff}');
        let change = match yaml_name(&self.path) {
            Some(_) => yaml::change,
            None if self.path.to_lowercase().ends_with(".md") => yaml::change_markdown,
            None => json::change,
        };
        let changed = change(text, field, value).map_err(|refusal| {
            refusal
                .diagnostics
                .into_iter()
                .map(|problem| problem.in_file(&self.path))
                .collect::<Vec<_>>()
        })?;
        self.text = Some(changed);
        Ok(())
    }
}

impl Catalog {
    /// Starts a change to the file of the action called `name`, which may be disabled.
    ///
    /// # Errors
    /// If there is no such action, or it is built in or part of a plugin.
    pub fn edit(&self, name: &str) -> Result<Draft, Refusal> {
        let action = &self.entry(name)?.action;
        match (&action.origin.file, action.origin.format) {
            (Some(path), Format::Json | Format::Markdown | Format::Yaml) => self.edit_file(path),
            (_, Format::Custom) => Err(Refusal::new(
                Code::ReadOnly,
                format!("`{}` is in a format that is only read", action.id),
            )),
            (None, _) => Err(Refusal::new(Code::ReadOnly, format!("`{}` is built in", action.id))),
            _ => Err(Refusal::new(Code::ReadOnly, format!("`{}` belongs to a plugin", action.id))),
        }
    }

    /// Starts a change to the definition at `path`, however broken it is.
    ///
    /// # Errors
    /// If the catalog has no such file.
    pub fn edit_file(&self, path: &str) -> Result<Draft, Refusal> {
        let missing =
            || Diagnostic::error(Code::NotFound, "there is no such definition").in_file(path);
        let text = self.source(path).ok_or_else(missing)?;
        Ok(Draft { path: path.into(), base: Some(text.into()), text: Some(text.into()) })
    }

    /// A new agent action that sends `prompt`, with an unused id and file named after `label`.
    pub fn draft_prompt(&self, label: &str, prompt: &str) -> Draft {
        let key = |id: &str| collision_key(id, self.host());
        let stem: String = key(label).replace('_', "-").chars().take(48).collect();
        let stem = if stem.is_empty() { "prompt" } else { stem.trim_end_matches('-') };
        let taken: HashSet<_> = self.entries().map(|entry| key(&entry.action.id)).collect();
        let path = |id: &str| self.path_for(&format!("{id}.json"));
        let mut id = stem.to_owned();
        for number in 2.. {
            if !taken.contains(&key(&id)) && self.source(&path(&id)).is_none() {
                break;
            }
            id = format!("{stem}-{number}");
        }
        let fields = [
            ("id", &*id),
            ("label", label),
            ("description", label),
            ("type", "agent"),
            ("prompt", prompt),
        ];
        let lines = fields.map(|(key, value)| format!("  \"{key}\": {}", json!(value)));
        Draft::create(path(&id), format!("{{\n{}\n}}\n", lines.join(",\n")))
    }

    /// The catalog as it would be with the draft saved. Nothing is written.
    ///
    /// # Errors
    /// If the draft has an error, would cause one in another file, or is not based on the file
    /// that this catalog has.
    pub fn apply(&self, draft: &Draft) -> Result<Self, Refusal> {
        let path = draft.path();
        let refuse = |code, message| Err(Diagnostic::error(code, message).in_file(path).into());
        let is_plain = |part: &str| !part.is_empty() && !part.contains(['\\', ':']);
        if !matches!(self.format_of(path), Some(Format::Json | Format::Markdown | Format::Yaml))
            || !path.split('/').all(is_plain)
        {
            return refuse(
                Code::ReadOnly,
                "only `.json`, `.md` and `.action.yaml` files in the actions folder can be edited",
            );
        }
        match (self.source(path), draft.base()) {
            (Some(_), None) => return refuse(Code::ChangedOnDisk, "the file exists already"),
            (now, base) if now != base => {
                return refuse(Code::ChangedOnDisk, "the file changed after it was read");
            }
            _ => {}
        }
        let changed = self.with_file(path, draft.text());
        let identity =
            |problem: &Diagnostic| (problem.file.clone(), problem.field.clone(), problem.code);
        let known: HashSet<_> =
            self.diagnostics().iter().filter(|problem| problem.is_error()).map(identity).collect();
        let is_caused = |problem: &&Diagnostic| {
            let is_own = problem.file.as_deref() == Some(path);
            (problem.is_error() && (is_own || !known.contains(&identity(problem))))
                || (is_own && problem.code == Code::NoFrontMatter)
        };
        let mut problems: Vec<_> =
            changed.diagnostics().iter().filter(is_caused).cloned().collect();
        if problems.is_empty() {
            let is_own = |entry: &&crate::Entry| entry.action.origin.file.as_deref() == Some(path);
            let disabled =
                changed.entries().filter(is_own).filter_map(|entry| entry.disabled.as_ref());
            let problem = |why| {
                Diagnostic::error(Code::Disabled, format!("the action would be disabled: {why}"))
            };
            problems.extend(disabled.map(|why| problem(why).in_file(path)));
        }
        if problems.is_empty() { Ok(changed) } else { Err(problems.into()) }
    }
}
