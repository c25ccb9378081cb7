//! Fills in placeholders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use md2_actions_core::internal::value_at;
use md2_actions_core::{Action, AgentBody, Body, Placeholder, Template};
use md2_actions_schema::type_schema;
use serde_json::{Map, Value};

use super::{Plan, Site, selection};
use crate::machine::Outputs;
use crate::program::{ROOT, UnitId};
use crate::{Call, Conversation, ParamValue, Prompt, Work};

/// All that one action's placeholders can stand for, at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) site: &'a Site,
    pub(crate) unit: UnitId,
    /// `None` leaves the outputs of steps as they are written, for a preview.
    pub(crate) outputs: Option<&'a Outputs>,
}

/// A string as it is, and any other value as JSON.
pub(crate) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

impl<'a> Scene<'a> {
    pub(crate) fn action(&self) -> &'a Arc<Action> {
        &self.plan.program.units[self.unit].action
    }

    pub(crate) fn args(&self) -> &'a Map<String, Value> {
        &self.plan.shares[self.unit].args
    }

    pub(crate) fn params(&self) -> &'a BTreeMap<String, ParamValue> {
        &self.plan.shares[self.unit].params
    }

    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        selection(&self.site.context, &self.plan.folders)
    }

    /// A placeholder's values, or `None` if this context has none for it.
    pub(super) fn values(&self, placeholder: &Placeholder) -> Option<Vec<String>> {
        let path = |path: &Path| path.to_string_lossy().into_owned();
        let context = |key: &str| self.site.context.get(key).map(String::from);
        let selection = || Some(self.paths()).filter(|paths| !paths.is_empty());
        let value = match placeholder {
            Placeholder::CardFile => context("file")?,
            Placeholder::CardTitle => context("title")?,
            Placeholder::CardPrompt => {
                return Some(Vec::from_iter(self.typed_text()));
            }
            Placeholder::RepositoryFolder => path(&self.plan.folders.repository),
            Placeholder::ProjectFolder => path(&self.plan.folders.project),
            Placeholder::ActiveCardsFolder => path(&self.plan.folders.active_cards),
            Placeholder::ReleasesFolder => path(&self.plan.folders.releases),
            Placeholder::WorktreeFolder => path(&self.site.folder),
            Placeholder::ActionsFolder => path(&self.plan.folders.actions),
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
            Placeholder::Param(id) => return Some(self.params().get(id)?.as_slice().to_vec()),
            Placeholder::Arg(name) => self.args().get(name).map(text_of).unwrap_or_default(),
            Placeholder::Step { action, path } => {
                let Some(outputs) = self.outputs else {
                    return Some(vec![placeholder.to_string()]);
                };
                match outputs.get(action).and_then(|it| value_at(&it.output, path)) {
                    Some(Value::String(text)) if path.is_empty() => {
                        text.trim_end_matches(['\n', '\r']).into()
                    }
                    value => value.map(text_of).unwrap_or_default(),
                }
            }
            Placeholder::Data(path) if path.is_empty() => {
                self.plan.request.data.as_ref()?.to_string()
            }
            Placeholder::Data(path) => text_of(value_at(self.plan.request.data.as_ref()?, path)?),
            _ => return None,
        };
        Some(vec![value])
    }

    fn typed_text(&self) -> Option<String> {
        let text = &self.plan.request.prompt;
        (!text.is_empty() && self.unit == ROOT).then(|| self.spoken(text))
    }

    /// What a person says as a template, if it is one: the custom prompt's text, or a phrase.
    pub(super) fn spoken_template(&self, text: &str) -> Option<Template> {
        let action = self.action();
        let is_phrase = action.phrases.iter().any(|phrase| phrase.text.trim() == text.trim());
        (is_phrase || action.id == Action::CUSTOM_PROMPT)
            .then(|| Template::typed(text, action, self.plan.catalog.host()))
    }

    /// What a person says, as the agent gets it.
    pub(crate) fn spoken(&self, text: &str) -> String {
        let Some(template) = self.spoken_template(text) else { return text.into() };
        template.render(or_as_written(&template, |placeholder| match placeholder {
            // It would stand for itself.
            Placeholder::CardPrompt => Some(Vec::new()),
            _ => self.values(placeholder),
        }))
    }

    /// What an executor gets. A tool action needs no executor.
    pub(crate) fn call(&self) -> Option<Call> {
        let (plan, action) = (self.plan, self.action());
        let values = or_as_written(action.template()?, |placeholder| self.values(placeholder));
        let work = match &action.body {
            Body::Command(command) => Work::Command(command.line.command_line(values)),
            Body::Agent(agent) => Work::Prompt(Box::new(Prompt {
                text: self.prompt_text(agent, values),
                system: plan
                    .catalog
                    .system_prompt()
                    .filter(|_| agent.uses_system_prompt)
                    .map(String::from),
                choice: plan.shares[self.unit].choice.clone(),
                tools: agent.tools.clone(),
                output_schema: action.output.as_ref().map(type_schema),
                live: agent.streaming && plan.request.interactive,
                conversation: self.conversation(),
            })),
            _ => return None,
        };
        let Site { context, folder } = self.site.clone();
        Some(Call { action: action.clone(), context, folder, work })
    }

    /// The conversation that the prompt continues.
    fn conversation(&self) -> Option<Conversation> {
        let mut earlier = self.plan.request.conversation.clone().filter(|_| self.unit == ROOT)?;
        if earlier.agent.is_some() && earlier.agent != self.plan.shares[self.unit].choice.agent {
            earlier.session = None;
        }
        Some(earlier)
    }

    fn prompt_text(
        &self,
        agent: &AgentBody,
        values: impl FnMut(&Placeholder) -> Vec<String>,
    ) -> String {
        if self.plan.request.follow_up {
            return self.spoken(&self.plan.request.prompt);
        }
        let places = |wanted: Placeholder| agent.prompt.placeholders().any(|it| *it == wanted);
        let mut text = agent.prompt.render(values);
        if let Some(typed) = self.typed_text().filter(|_| !places(Placeholder::CardPrompt)) {
            text = format!("{text}\n\n{typed}");
        }
        let mut unplaced: Map<_, _> = self.args().clone();
        unplaced.retain(|name, _| !places(Placeholder::Arg(name.clone())));
        if !unplaced.is_empty() {
            let mut unplaced = Value::Object(unplaced);
            unplaced.sort_all_objects();
            text = format!("{text}\n\nArguments:\n```json\n{unplaced:#}\n```");
        }
        if let Some(references) = self.site.context.get("cardReferences") {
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
