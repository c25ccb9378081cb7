//! From an action's templates to what an executor gets.

use std::path::PathBuf;

use md2_actions_core::flow::EnvironmentTemplate;
use md2_actions_core::{Action, AgentBody, AgentChoice, Body, Placeholder, Refusal, Template};
use md2_actions_plugin::journal::Environment;
use md2_actions_plugin::{Call, Conversation, Prompt, Work};
use md2_actions_schema::type_schema;
use serde_json::{Map, Value};

use super::eval::or_as_written;
use super::{EvalContext, EvalMode};

impl EvalContext<'_> {
    /// Parses a person's text as a template, if it is the custom prompt's text or one of the
    /// action's phrases. Any other text is sent as it is.
    pub(super) fn typed_template(&self, text: &str) -> Option<Template> {
        let action = self.action();
        let is_phrase = action.phrases.iter().any(|phrase| phrase.text.trim() == text.trim());
        let owner = &self.plan.program.units[self.unit().owner].action;
        (is_phrase || action.id == Action::CUSTOM_PROMPT)
            .then(|| Template::typed(text, owner, self.plan.catalog.host()))
    }

    /// What a person says, as the agent gets it.
    pub fn render_typed_text(&self, text: &str) -> String {
        let Some(template) = self.typed_template(text) else { return text.into() };
        template.render(or_as_written(&template, |placeholder| match placeholder {
            // `{{card-prompt}}` is this very text, so it is left empty.
            Placeholder::CardPrompt => Some(Vec::new()),
            _ => self.words(placeholder),
        }))
    }

    pub(super) fn fill_in(&self, environment: &EnvironmentTemplate) -> Environment {
        let env = environment.env.iter().map(|(name, value)| (name.clone(), self.text(value)));
        Environment { env: env.collect(), cwd: environment.cwd.as_ref().map(|cwd| self.text(cwd)) }
    }

    /// The action's own `env` and `cwd`, within those of the flows around it.
    pub fn environment(&self) -> Environment {
        let outer = match self.mode.visible() {
            Some(visible) => Environment::clone(&visible.environment),
            None => {
                let inherited = self.unit().inherited_variable.iter();
                Environment {
                    env: inherited.map(|name| (name.clone(), String::new())).collect(),
                    cwd: None,
                }
            }
        };
        outer.with(self.fill_in(&self.action().environment))
    }

    /// The folder that the action runs in.
    pub fn folder(&self) -> PathBuf {
        let own = self.action().environment.cwd.as_ref().map(|cwd| self.text(cwd));
        let cwd = own.or_else(|| self.mode.visible()?.environment.cwd.clone());
        cwd.map_or_else(
            || self.location.folder.clone(),
            |cwd| self.location.folder.join(cwd).components().collect(),
        )
    }

    /// What an executor gets. A tool action needs no executor.
    pub fn call(&self) -> Option<Call> {
        let (plan, action) = (self.plan, self.action());
        let words = or_as_written(action.template()?, |placeholder| self.words(placeholder));
        let work = match &action.body {
            Body::Command(command) => {
                let stdin = command.stdin.as_ref().map(|stdin| self.text(stdin));
                Work::Command(command.line.command_line(words).with_stdin(stdin))
            }
            Body::Agent(agent) => {
                let mut prompt = Prompt::new(self.prompt_text(agent, words));
                let system = plan.catalog.system_prompt().filter(|_| agent.uses_system_prompt);
                let own = agent.system.iter().map(|system| self.text(system));
                prompt.system = system
                    .map(String::from)
                    .into_iter()
                    .chain(own)
                    .reduce(|shared, own| format!("{shared}\n\n{own}"));
                prompt.choice = self.choice().unwrap_or_default();
                prompt.tools = agent.tools.clone();
                prompt.denied_tools =
                    [&agent.denied_tools[..], &self.inheritance.denied_tools].concat();
                prompt.allowed_tools = agent.allowed_tools.clone();
                prompt.max_turns = agent.max_turns;
                prompt.output_schema = action.output.as_ref().map(type_schema);
                prompt.live = agent.streaming && plan.request.interactive;
                prompt.conversation = self.conversation(agent, &prompt.choice);
                Work::Prompt(prompt.into())
            }
            _ => return None,
        };
        Some(self.call_for(work))
    }

    /// The call that has the node's action do `work`.
    pub fn call_for(&self, work: Work) -> Call {
        let mut call = Call::new(self.action().clone(), work);
        call.context = self.location.context.clone();
        call.folder = match self.mode {
            EvalMode::Check => self.location.folder.clone(),
            _ => self.folder(),
        };
        call.env = self.file_variables();
        // The runner adds the secrets that the step names.
        call.env.retain(|name, _| !self.is_secret(name));
        call.env.extend(self.environment().env);
        call.run_folder = self.run_folder();
        call.fields = self.fields();
        call.selected = self.paths();
        call
    }

    /// The agent of the node's prompt and its settings, with what a `use` changes of them.
    ///
    /// # Errors
    /// If those changes name no agent, or a model that it lacks.
    pub fn choice(&self) -> Result<AgentChoice, Refusal> {
        let (program, given, none) =
            (&self.plan.program, &self.inheritance.agent, AgentChoice::default());
        if *given == none || !matches!(self.action().body, Body::Agent(_)) {
            return Ok(self.plan.inputs[program.info[self.node].unit].choice.clone());
        }
        let used = given.over(&program.units[self.unit().owner].action.agent);
        let declared = if self.is_in_place() { self.action().agent.over(&used) } else { used };
        super::choose_agent(&declared, &none, self.plan.catalog.host())
    }

    /// The conversation that the prompt continues.
    fn conversation(&self, agent: &AgentBody, choice: &AgentChoice) -> Option<Conversation> {
        let of_session = match self.mode {
            EvalMode::Run { values, .. } => {
                values.session.as_ref().map(|(conversation, _)| conversation.clone())
            }
            // The executor must say that it can go on with one.
            _ => agent.session.as_ref().map(|_| Conversation::default()),
        };
        let mut earlier =
            self.plan.request.conversation.clone().filter(|_| self.is_root()).or(of_session)?;
        if earlier.agent.is_some() && earlier.agent != choice.agent {
            earlier.session = None;
        }
        Some(earlier)
    }

    fn prompt_text(
        &self,
        agent: &AgentBody,
        words: impl FnMut(&Placeholder) -> Vec<String>,
    ) -> String {
        if self.plan.request.follow_up {
            return self.render_typed_text(&self.plan.request.prompt);
        }
        let mut text = agent.prompt.render(words);
        if self.is_in_place() {
            return text;
        }
        let places =
            |wanted: Placeholder| agent.prompt.placeholders().any(|placed| *placed == wanted);
        let is_placed = |typed: &str| {
            let mut words = 0..super::words::split(typed).len().max(1);
            places(Placeholder::CardPrompt)
                || words.all(|index| places(Placeholder::TypedWord(index)))
        };
        if let Some(typed) = self.typed_text().filter(|typed| !is_placed(typed)) {
            text = format!("{text}\n\n{typed}");
        }
        let mut unplaced = Map::clone(&self.args);
        unplaced.retain(|name, _| !places(Placeholder::Arg(name.clone())));
        if !unplaced.is_empty() {
            let mut unplaced = Value::Object(unplaced);
            unplaced.sort_all_objects();
            text = format!("{text}\n\nArguments:\n```json\n{unplaced:#}\n```");
        }
        if let Some(references) = self.location.context.get("cardReferences") {
            text = format!("{text}\n\nThe card refers to:\n- {}", references.replace('\n', "\n- "));
        }
        text
    }
}
