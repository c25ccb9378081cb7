//! What an editor draws before a run.

use std::collections::HashSet;

use md2_actions_core::{
    Absence, Action, AgentChoice, AgentProfile, Catalog, Code, Context, Entry, Generate, Kind,
    Param, ParamKind, Phase, Phrase, Placeholder, Refusal, ThinkingLevel, Type,
};
use md2_actions_schema::type_schema;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::plan::{Purpose, choose_agent, reachable};
use crate::{ParamValue, Request, Runner};

/// An action as a menu shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct MenuEntry {
    /// The action's id.
    pub id: String,
    /// Its label.
    pub label: String,
    /// What it does.
    pub description: String,
    /// Its icon.
    pub icon: Option<String>,
    /// What it runs.
    pub kind: Kind,
    /// Whether nothing stands in its way.
    pub available: bool,
    /// What does.
    pub blocker: Option<Blocker>,
    /// The same in words.
    pub reason: Option<String>,
}

/// What keeps an action from starting now.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Blocker {
    /// It has an error, or links to an action that has.
    Disabled,
    /// It is for other contexts.
    DoesNotApply,
    /// Menus leave it out. It can still be started by its id.
    Hidden,
    /// Something that it needs is missing, such as an executor.
    CannotRun,
    /// Another run holds the card. A new one would queue.
    Busy,
}

/// All that a popup for an action draws.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Popup {
    /// The action.
    #[serde(flatten)]
    pub entry: MenuEntry,
    /// The actions that it links to, in running order.
    pub links: Vec<Link>,
    /// Ready-made things to say.
    pub phrases: Vec<Phrase>,
    /// The agents to choose from, if it is an agent action.
    pub agents: Vec<AgentProfile>,
    /// The thinking levels to choose from, if it is an agent action.
    pub thinking_levels: Vec<ThinkingLevel>,
    /// What is used if nothing is chosen.
    pub defaults: AgentChoice,
    /// The inputs of the whole chain.
    pub form: Form,
}

/// A linked action, and whether it could run here.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Link {
    /// The action.
    #[serde(flatten)]
    pub entry: MenuEntry,
    /// The kind of link.
    pub phase: Phase,
    /// The pattern of an `on` rule.
    pub condition: Option<String>,
}

/// The args and params of a whole chain, each once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Form {
    /// The typed arguments.
    pub args: Vec<FormArg>,
    /// The dialog values.
    pub params: Vec<Param>,
    /// The helper that can fill in a param.
    pub generate: Option<Generate>,
    /// Whether typed text is used.
    pub takes_prompt: bool,
}

/// A typed argument in a [`Form`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FormArg {
    /// Its name.
    pub name: String,
    /// What it means.
    pub description: Option<String>,
    /// Whether any action of the chain requires it.
    pub required: bool,
    /// The value if none is given.
    pub default: Option<Value>,
    /// Its JSON Schema.
    pub schema: Value,
    /// Its type.
    #[serde(skip)]
    pub ty: Type,
}

impl Form {
    /// The form for the action called `name`.
    ///
    /// # Errors
    /// If there is no such action, or it is disabled.
    pub fn new(catalog: &Catalog, name: &str) -> Result<Self, Refusal> {
        let root = catalog.find(name)?;
        let places_text = root
            .template()
            .is_some_and(|it| it.placeholders().any(|it| *it == Placeholder::CardPrompt));
        let takes_prompt = places_text || root.kind() == Kind::Agent;
        let mut form = Self { generate: root.generate.clone(), takes_prompt, ..Self::default() };
        let actions = reachable(catalog, root).actions;
        let (args, params) =
            (actions.iter().flat_map(|it| &it.args), actions.iter().flat_map(|it| &it.params));
        let required_args: HashSet<_> =
            args.clone().filter(|it| it.required).map(|it| &it.name).collect();
        let required_params: HashSet<_> =
            params.clone().filter(|it| it.required).map(|it| &it.id).collect();
        let (mut seen_args, mut seen_params) = (HashSet::new(), HashSet::new());
        form.args.extend(args.filter(|arg| seen_args.insert(&arg.name)).map(|arg| FormArg {
            name: arg.name.clone(),
            description: arg.description.clone(),
            required: required_args.contains(&arg.name),
            default: arg.default.clone(),
            schema: type_schema(&arg.ty),
            ty: arg.ty.clone(),
        }));
        form.params.extend(params.filter(|param| seen_params.insert(&param.id)).cloned());
        form.params
            .iter_mut()
            .for_each(|param| param.required = required_params.contains(&param.id));
        Ok(form)
    }

    /// Adds what a person typed for an arg, converted to its declared type.
    pub fn enter_arg(&self, request: &mut Request, name: &str, text: &str) {
        let ty = self.args.iter().find(|arg| arg.name == name).map_or(&Type::String, |arg| &arg.ty);
        request.args.insert(name.into(), ty.parse(text));
    }

    /// Adds what a person typed for a param. A `per-file-text` param takes one call for each file.
    pub fn enter_param(&self, request: &mut Request, id: &str, text: &str) {
        let is_list =
            self.params.iter().any(|param| param.id == id && param.kind == ParamKind::PerFileText);
        match request.params.get_mut(id) {
            Some(ParamValue::PerFile(texts)) if is_list => texts.push(text.into()),
            _ => drop(
                request.params.insert(id.into(), if is_list { [text].into() } else { text.into() }),
            ),
        }
    }
}

impl MenuEntry {
    fn new(action: &Action, obstacle: Option<(Blocker, String)>) -> Self {
        let (blocker, reason) = obstacle.unzip();
        Self {
            id: action.id.clone(),
            label: action.label.clone(),
            description: action.description.clone(),
            icon: action.icon.clone(),
            kind: action.kind(),
            available: blocker.is_none(),
            blocker,
            reason,
        }
    }
}

impl Runner {
    /// The menu for a context: the usable actions that apply and are not hidden.
    pub fn menu(&self, catalog: &Catalog, context: &Context) -> Vec<MenuEntry> {
        let busy = self.is_busy(context);
        catalog
            .menu(context)
            .map(|action| MenuEntry::new(action, self.obstacle(action, busy)))
            .collect()
    }

    /// The menu, and every action that it leaves out, with the reason.
    pub fn full_menu(&self, catalog: &Catalog, context: &Context) -> Vec<MenuEntry> {
        let busy = self.is_busy(context);
        let entry = |entry: &Entry| {
            MenuEntry::new(
                &entry.action,
                absence(catalog, entry, context).or_else(|| self.obstacle(&entry.action, busy)),
            )
        };
        catalog.entries().map(entry).collect()
    }

    fn obstacle(&self, action: &Action, busy: bool) -> Option<(Blocker, String)> {
        let needs_no_executor = action.kind() == Kind::Tool && !self.0.tools.is_empty();
        if self.0.executor.is_none() && !needs_no_executor {
            return Some((Blocker::CannotRun, "cannot run: this host has no executor".into()));
        }
        busy.then(|| (Blocker::Busy, "busy: another run holds this card".into()))
    }

    /// All that a popup draws for the action called `name`. It starts nothing.
    ///
    /// # Errors
    /// If there is no such action, or it is disabled.
    pub async fn popup(
        &self,
        catalog: &Catalog,
        name: &str,
        context: &Context,
    ) -> Result<Popup, Refusal> {
        let (action, host) = (catalog.find(name)?, catalog.host());
        let obstacle = match absence(catalog, catalog.entry(&action.id)?, context)
            .filter(|it| it.0 != Blocker::Hidden)
        {
            None => self
                .cannot_run(catalog, action, context)
                .await
                .or_else(|| self.obstacle(action, self.is_busy(context))),
            absent => absent,
        };
        let (mut links, mut rules) = (Vec::new(), action.on.iter());
        let ids: Vec<_> = action.links().collect();
        for (phase, id) in ids {
            let linked = catalog.find(id)?;
            let entry = MenuEntry::new(linked, self.cannot_run(catalog, linked, context).await);
            let rule = if phase == Phase::On { rules.next() } else { None };
            links.push(Link {
                entry,
                phase,
                condition: rule.map(|rule| rule.when.condition.as_str().into()),
            });
        }
        let is_agent = action.kind() == Kind::Agent;
        let defaults =
            choose_agent(&action.agent, &AgentChoice::default(), host).ok().filter(|_| is_agent);
        Ok(Popup {
            entry: MenuEntry::new(action, obstacle),
            links,
            phrases: action.phrases.clone(),
            agents: if is_agent { host.agents().to_vec() } else { Vec::new() },
            thinking_levels: if is_agent { ThinkingLevel::ALL.to_vec() } else { Vec::new() },
            defaults: defaults.unwrap_or_default(),
            form: Form::new(catalog, &action.id)?,
        })
    }

    /// What would refuse a run, whatever is entered in the form.
    async fn cannot_run(
        &self,
        catalog: &Catalog,
        action: &Action,
        context: &Context,
    ) -> Option<(Blocker, String)> {
        let request = Request::new(&action.id).context(context.clone()).prompt("…");
        let problems = self.plan(catalog, request, Purpose::Popup).await.err()?.diagnostics;
        let problem = problems.iter().find(|it| {
            it.is_error() && !matches!(it.code, Code::InvalidArgument | Code::InvalidParam)
        })?;
        Some((Blocker::CannotRun, format!("cannot run: {}", problem.message)))
    }
}

fn absence(catalog: &Catalog, entry: &Entry, context: &Context) -> Option<(Blocker, String)> {
    let absence = catalog.absence(entry, context)?;
    let blocker = match absence {
        Absence::DoesNotApply(_) => Blocker::DoesNotApply,
        Absence::Hidden => Blocker::Hidden,
        _ => Blocker::Disabled,
    };
    Some((blocker, absence.to_string()))
}
