//! Fills in placeholders.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use md2_actions_core::internal::value_at;
use md2_actions_core::{Action, AgentBody, Body, Placeholder, Template};
use md2_actions_schema::type_schema;
use serde_json::{Map, Value};

use super::{Bound, Plan};
use crate::{Call, Conversation, Prompt, StepReport, Work};

/// The latest attempt of each action so far, by id.
pub(crate) type Outputs = HashMap<String, Arc<StepReport>>;

/// A string as it is, and any other value as JSON.
pub(crate) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

impl Plan {
    /// A placeholder's values, or `None` if this context has none for it.
    pub(super) fn values(
        &self,
        bound: &Bound,
        placeholder: &Placeholder,
        outputs: &Outputs,
    ) -> Option<Vec<String>> {
        let path = |path: &Path| path.to_string_lossy().into_owned();
        let context = |key: &str| self.context.get(key).map(String::from);
        let selection = || Some(self.paths()).filter(|paths| !paths.is_empty());
        let value = match placeholder {
            Placeholder::CardFile => context("file")?,
            Placeholder::CardTitle => context("title")?,
            Placeholder::CardPrompt => {
                return Some(Vec::from_iter(self.typed_text(bound)));
            }
            Placeholder::RepositoryFolder => path(&self.folders.repository),
            Placeholder::ProjectFolder => path(&self.folders.project),
            Placeholder::ActiveCardsFolder => path(&self.folders.active_cards),
            Placeholder::ReleasesFolder => path(&self.folders.releases),
            Placeholder::WorktreeFolder => path(&self.folder),
            Placeholder::ActionsFolder => path(&self.folders.actions),
            Placeholder::ConflictFile => context("conflictFile").or(context("conflict-file"))?,
            Placeholder::ConflictFiles => context("conflictFiles").or(context("conflict-files"))?,
            // md² names these two differently in a context than in a prompt.
            Placeholder::Context(key) => context(key).or_else(|| match key.as_str() {
                "parent-node" => context("parentNode"),
                "diagram-changes" => context("diagramChanges"),
                _ => None,
            })?,
            Placeholder::Paths => return Some(selection()?.iter().map(|it| path(it)).collect()),
            Placeholder::Path(index) => path(selection()?.get(*index)?),
            Placeholder::PathCount => selection()?.len().to_string(),
            Placeholder::Param(id) => return Some(bound.params.get(id)?.as_slice().to_vec()),
            Placeholder::Arg(name) => bound.args.get(name).map(text_of).unwrap_or_default(),
            Placeholder::Step { action, path } => {
                match outputs.get(action).and_then(|it| value_at(&it.output, path)) {
                    Some(Value::String(text)) if path.is_empty() => {
                        text.trim_end_matches(['\n', '\r']).into()
                    }
                    value => value.map(text_of).unwrap_or_default(),
                }
            }
            Placeholder::Data(path) if path.is_empty() => self.request.data.as_ref()?.to_string(),
            Placeholder::Data(path) => text_of(value_at(self.request.data.as_ref()?, path)?),
            _ => return None,
        };
        Some(vec![value])
    }

    fn typed_text(&self, bound: &Bound) -> Option<String> {
        let has_text = !self.request.prompt.is_empty() && self.is_root(&bound.action);
        has_text.then(|| self.spoken(bound, &self.request.prompt))
    }

    /// What a person says as a template, if it is one: the custom prompt's text, or a phrase.
    pub(super) fn spoken_template(&self, bound: &Bound, text: &str) -> Option<Template> {
        let action = &bound.action;
        let is_phrase = action.phrases.iter().any(|phrase| phrase.text.trim() == text.trim());
        (is_phrase || action.id == Action::CUSTOM_PROMPT)
            .then(|| Template::typed(text, action, self.catalog.host()))
    }

    /// What a person says, as the agent gets it.
    pub(crate) fn spoken(&self, bound: &Bound, text: &str) -> String {
        let Some(template) = self.spoken_template(bound, text) else { return text.into() };
        template.render(or_as_written(&template, |placeholder| match placeholder {
            // It would stand for itself.
            Placeholder::CardPrompt => Some(Vec::new()),
            _ => self.values(bound, placeholder, &Outputs::default()),
        }))
    }

    /// What an executor gets for this action now. A tool action needs no executor.
    pub(crate) fn call(&self, bound: &Bound, outputs: &Outputs) -> Option<Call> {
        self.call_with(bound, |placeholder| self.values(bound, placeholder, outputs))
    }

    pub(super) fn call_with(
        &self,
        bound: &Bound,
        values: impl FnMut(&Placeholder) -> Option<Vec<String>>,
    ) -> Option<Call> {
        let action = &bound.action;
        let values = or_as_written(action.template()?, values);
        let work = match &action.body {
            Body::Command(command) => Work::Command(command.line.command_line(values)),
            Body::Agent(agent) => Work::Prompt(Box::new(Prompt {
                text: self.prompt_text(bound, agent, values),
                system: self
                    .catalog
                    .system_prompt()
                    .filter(|_| agent.uses_system_prompt)
                    .map(String::from),
                choice: bound.choice.clone(),
                tools: agent.tools.clone(),
                output_schema: action.output.as_ref().map(type_schema),
                live: agent.streaming && self.request.interactive,
                conversation: self.conversation(bound),
            })),
            _ => return None,
        };
        Some(Call {
            action: action.clone(),
            context: self.context.clone(),
            folder: self.folder.clone(),
            work,
        })
    }

    /// The conversation that an action's prompt continues.
    fn conversation(&self, bound: &Bound) -> Option<Conversation> {
        let mut earlier =
            self.request.conversation.clone().filter(|_| self.is_root(&bound.action))?;
        if earlier.agent.is_some() && earlier.agent != bound.choice.agent {
            earlier.session = None;
        }
        Some(earlier)
    }

    fn prompt_text(
        &self,
        bound: &Bound,
        agent: &AgentBody,
        values: impl FnMut(&Placeholder) -> Vec<String>,
    ) -> String {
        if self.request.follow_up {
            return self.spoken(bound, &self.request.prompt);
        }
        let places = |wanted: Placeholder| agent.prompt.placeholders().any(|it| *it == wanted);
        let mut text = agent.prompt.render(values);
        if let Some(typed) = self.typed_text(bound).filter(|_| !places(Placeholder::CardPrompt)) {
            text = format!("{text}\n\n{typed}");
        }
        let mut unplaced: Map<_, _> = bound.args.clone();
        unplaced.retain(|name, _| !places(Placeholder::Arg(name.clone())));
        if !unplaced.is_empty() {
            let mut unplaced = Value::Object(unplaced);
            unplaced.sort_all_objects();
            text = format!("{text}\n\nArguments:\n```json\n{unplaced:#}\n```");
        }
        if let Some(references) = self.context.get("cardReferences") {
            text = format!("{text}\n\nThe card refers to:\n- {}", references.replace('\n', "\n- "));
        }
        text
    }
}

/// The values for each placeholder of `template` in turn. One that has none stays as written.
fn or_as_written(
    template: &Template,
    mut values: impl FnMut(&Placeholder) -> Option<Vec<String>>,
) -> impl FnMut(&Placeholder) -> Vec<String> {
    let mut written = template.written().map(|(_, written)| written);
    move |placeholder| {
        let written = written.next().unwrap_or_default();
        values(placeholder).unwrap_or_else(|| vec![written.into()])
    }
}
