//! From arguments to contexts and requests.

use std::path::PathBuf;

use md2_actions_core::{Code, Context, Diagnostic, Refusal};
use md2_actions_project::Project;
use md2_actions_runner::{Form, Request};

use super::arguments::{ContextArgs, RequestArgs};

impl ContextArgs {
    /// The context that the flags name.
    ///
    /// # Errors
    /// If a card, file or folder is not there.
    pub fn resolve(&self, project: &Project) -> Result<Context, Refusal> {
        let context = match (&self.card, &self.folder, &self.files[..]) {
            (Some(card), ..) => project.find_card(card)?,
            (_, Some(folder), _) => project.folder(folder)?,
            (.., []) => Context::project(),
            (.., files) => project.files(files)?,
        };
        Ok(self.add_values(context))
    }

    /// The context as it was typed, whether or not its files are still there.
    pub fn unchecked(&self) -> Context {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        self.add_values(match (&self.card, &self.folder, &self.files[..]) {
            (Some(card), ..) => Context::card(text(card)),
            (_, Some(folder), _) => Context::folder(text(folder)),
            (.., []) => Context::project(),
            (.., files) => Context::files(files.iter().map(text)),
        })
    }

    /// The paths that were given.
    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.card.iter_mut().chain(&mut self.files).chain(&mut self.folder)
    }

    fn add_values(&self, context: Context) -> Context {
        self.values.iter().fold(context, |context, (key, value)| context.with(key, value))
    }
}

impl RequestArgs {
    /// The request that the flags make.
    ///
    /// # Errors
    /// If the context is not there, or an input cannot be read.
    pub fn resolve(&self, project: &Project) -> Result<Request, Refusal> {
        self.add_to(Request::new(&self.action).context(self.context.resolve(project)?), project)
    }

    /// Adds the inputs and overrides that were given.
    pub fn add_to(&self, mut request: Request, project: &Project) -> Result<Request, Refusal> {
        if let Some(json) = &self.args {
            let invalid = |error| {
                Diagnostic::error(
                    Code::InvalidArgument,
                    format!("--args is not a JSON object: {error}"),
                )
                .at("args")
            };
            request.args = serde_json::from_str(json).map_err(invalid)?;
        }
        if !self.arg.is_empty() || !self.params.is_empty() {
            let form = Form::new(&project.catalog(), &self.action)?;
            self.arg.iter().for_each(|(name, text)| form.enter_arg(&mut request, name, text));
            self.params.iter().for_each(|(id, text)| form.enter_param(&mut request, id, text));
        }
        request.answers.extend(self.answers.iter().cloned());
        if let Some(text) = &self.prompt {
            request = request.prompt(text);
        }
        if let Some(agent) = &self.agent {
            request = request.agent(agent);
        }
        if let Some(model) = &self.model {
            request = request.model(model);
        }
        if let Some(level) = self.thinking {
            request = request.thinking(level);
        }
        if let Some(mode) = self.permission {
            request = request.permission(mode);
        }
        Ok(request)
    }
}
