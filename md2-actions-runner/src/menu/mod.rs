//! What an editor draws before a run.

mod faults;

use std::time::Duration;

use futures::FutureExt;
use md2_actions_core::{
    Absence, Action, AgentChoice, AgentProfile, Apply, Catalog, Code, Context, Entry, Kind, Phase,
    Phrase, Refusal, ThinkingLevel,
};
use md2_actions_plan::{Faults, Form, Needs, Outline, Part, choose_agent};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::prepare::{self, Checks};
use crate::watched::race;
use crate::{Request, Runner};
use faults::faults;

/// How long a menu waits to hear from executors and tools. After that, a run finds out.
const PATIENCE: Duration = Duration::from_secs(5);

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
    /// Whether the action can start now.
    pub available: bool,
    /// What keeps it from starting, if anything does.
    pub blocker: Option<Blocker>,
    /// The blocker, explained for a person.
    pub reason: Option<String>,
    /// What an editor does with its output.
    #[serde(default, skip_serializing_if = "Apply::is_show")]
    pub apply: Apply,
    /// The host's own fields, and those that start with `x-`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
}

/// What keeps an action from starting now.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Blocker {
    /// The action has an error, or links to an action with an error.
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

/// All that an editor needs to draw the dialog for starting an action.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Popup {
    /// The action.
    #[serde(flatten)]
    pub entry: MenuEntry,
    /// The actions that it links to, in running order.
    pub links: Vec<Link>,
    /// Ready-made messages that a person can pick to send to the agent.
    pub phrases: Vec<Phrase>,
    /// The agents to choose from, if it is an agent action.
    pub agents: Vec<AgentProfile>,
    /// The thinking levels to choose from, if it is an agent action.
    pub thinking_levels: Vec<ThinkingLevel>,
    /// The agent and the settings that are used if the person chooses none.
    pub defaults: AgentChoice,
    /// The inputs of the whole chain.
    pub form: Form,
    /// If it is a flow, its outline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Part>,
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

impl MenuEntry {
    fn new(action: &Action, blocked: Option<(Blocker, String)>) -> Self {
        let (blocker, reason) = blocked.unzip();
        Self {
            id: action.id.clone(),
            label: action.label.clone(),
            description: action.description.clone(),
            icon: action.icon.clone(),
            kind: action.kind(),
            available: blocker.is_none(),
            blocker,
            reason,
            apply: action.apply,
            extra: action.extra.clone(),
        }
    }
}

impl Runner {
    /// The menu for a context: the usable actions that apply and are not hidden.
    ///
    /// An action is marked unavailable if the context lacks a value, worktree or secret that it
    /// needs, or if its agent or tool is missing. A custom tool that the
    /// [`Host`](md2_actions_core::Host) declares counts as present.
    pub async fn menu(&self, catalog: &Catalog, context: &Context) -> Vec<MenuEntry> {
        self.entries(catalog, context, false).await
    }

    /// The menu, and every action that it leaves out, with the reason.
    pub async fn full_menu(&self, catalog: &Catalog, context: &Context) -> Vec<MenuEntry> {
        self.entries(catalog, context, true).await
    }

    async fn entries(&self, catalog: &Catalog, context: &Context, is_full: bool) -> Vec<MenuEntry> {
        let mut context = context.clone();
        prepare::complete_card(&self.0, &mut context).await;
        let context = &context;
        let given_up = async { self.0.clock.sleep(PATIENCE).map(|()| Faults::default()).await };
        let mut faults = race(faults(&self.0, catalog, context), given_up).await;
        let busy = self.0.has_queue(catalog, context);
        let secrets =
            prepare::read_secrets(&self.0, catalog, catalog.secret_names(), &Default::default());
        let unset = catalog.secret_names().iter().filter(|name| !secrets.is_set(name));
        faults.unset_secrets = unset.cloned().collect();
        let mut needs = Needs::new(catalog, context, self.0.workspace.folders(), faults);
        let mut blocked = |action| self.blocked(action, needs.unmet(action), busy);
        if !is_full {
            return catalog
                .menu(context)
                .map(|action| MenuEntry::new(action, blocked(action)))
                .collect();
        }
        let entries = catalog.entries().map(|entry| {
            let absent = absence(catalog, entry, context);
            MenuEntry::new(&entry.action, absent.or_else(|| blocked(&entry.action)))
        });
        entries.collect()
    }

    fn blocked(
        &self,
        action: &Action,
        unmet: Option<String>,
        busy: bool,
    ) -> Option<(Blocker, String)> {
        let needs_no_executor = action.kind() == Kind::Tool && !self.0.tools.is_empty();
        if self.0.executor.is_none() && !needs_no_executor {
            return Some((Blocker::CannotRun, "cannot run: this host has no executor".into()));
        }
        if let Some(why) = unmet {
            return Some((Blocker::CannotRun, format!("cannot run: {why}")));
        }
        busy.then(|| (Blocker::Busy, "busy: another run has its turn here".into()))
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
        let mut context = context.clone();
        prepare::complete_card(&self.0, &mut context).await;
        let context = &context;
        let blocked = match absence(catalog, catalog.entry(&action.id)?, context)
            .filter(|blocked| blocked.0 != Blocker::Hidden)
        {
            None => self
                .cannot_run(catalog, action, context)
                .await
                .or_else(|| self.blocked(action, None, self.0.has_queue(catalog, context))),
            absent => absent,
        };
        let mut links = Vec::new();
        let parts = Outline::new(catalog, &action.id)?.parts;
        for part in parts.iter().filter(|part| part.parent == Some(0) && !part.is_step) {
            let Some(linked) = &part.action else { continue };
            let entry = MenuEntry::new(linked, self.cannot_run(catalog, linked, context).await);
            links.push(Link { entry, phase: part.phase, condition: part.condition.clone() });
        }
        let is_agent = action.kind() == Kind::Agent;
        let defaults =
            choose_agent(&action.agent, &AgentChoice::default(), host).ok().filter(|_| is_agent);
        Ok(Popup {
            entry: MenuEntry::new(action, blocked),
            links,
            phrases: action.phrases.clone(),
            agents: if is_agent { host.agents().to_vec() } else { Vec::new() },
            thinking_levels: if is_agent { ThinkingLevel::ALL.to_vec() } else { Vec::new() },
            defaults: defaults.unwrap_or_default(),
            form: Form::new(catalog, &action.id)?,
            steps: if action.kind() == Kind::Flow { parts } else { Vec::new() },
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
        let problems =
            prepare::prepare(&self.0, catalog, request, Checks::POPUP).await.err()?.diagnostics;
        let problem = problems.iter().find(|problem| {
            problem.is_error()
                && !matches!(problem.code, Code::InvalidArgument | Code::InvalidParam)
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
