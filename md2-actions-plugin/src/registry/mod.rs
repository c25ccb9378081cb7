//! Plugins, and what they register with.

mod agents;
mod parts;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::format::{Import, Reader};
use md2_actions_core::{AgentProfile, Code, ContextKind, Diagnostic, Host, Refusal};
use serde_json::Value;

pub use agents::AgentEntry;
pub use parts::{Compute, NewObserver, Observer, Parts};

use crate::policy::Policy;
use crate::{Executor, Layer, Store, Tool, ToolCall, ToolError, Tools};
use agents::NewAgent;

/// A named set of additions, which one call adds to a project, a runner or a test kit.
///
/// ```
/// use md2_actions_core::{Catalog, Host};
/// use md2_actions_plugin::{Plugin, Registry, Tool, ToolCall, ToolError};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Text {
///     text: String,
/// }
///
/// async fn count(_call: ToolCall, input: Text) -> Result<usize, ToolError> {
///     Ok(input.text.split_whitespace().count())
/// }
///
/// struct Words;
///
/// impl Plugin for Words {
///     fn name(&self) -> &str {
///         "words"
///     }
///
///     fn register(&self, registry: &mut Registry) {
///         registry.tool(Tool::new("count", count).step("countWords"));
///     }
/// }
///
/// let host = Registry::new().plugin(Words).declare_in(Host::new());
/// let catalog = Catalog::from_texts(host, [("size.action.yaml", "steps: [{ countWords: one two }]")]);
/// assert_eq!(catalog.diagnostics(), []);
/// ```
pub trait Plugin {
    /// Its name, which starts the ids of its tools and actions: letters, digits, `-`, `_` and `.`.
    fn name(&self) -> &str;

    /// Registers all that it brings. It must start and write nothing, since `check` and menus load
    /// plugins too.
    fn register(&self, registry: &mut Registry);
}

impl<P: Plugin + ?Sized> Plugin for &P {
    fn name(&self) -> &str {
        P::name(self)
    }

    fn register(&self, registry: &mut Registry) {
        P::register(self, registry);
    }
}

impl<P: Plugin + ?Sized> Plugin for Box<P> {
    fn name(&self) -> &str {
        P::name(self)
    }

    fn register(&self, registry: &mut Registry) {
        P::register(self, registry);
    }
}

impl Plugin for Import {
    fn name(&self) -> &str {
        match self {
            Self::ClaudeCommands => "md2-actions.claude-commands",
            Self::Skills => "md2-actions.skills",
            _ => "md2-actions.vscode-prompts",
        }
    }

    fn register(&self, registry: &mut Registry) {
        registry.format(*self);
    }
}

type HostChange = Arc<dyn Fn(Host) -> Host + Send + Sync>;

/// What plugins have registered. Registrations add up, and a name that is taken twice is a
/// [fault](Self::check) that names both plugins.
#[derive(Clone, Default)]
pub struct Registry {
    /// The plugin that is registering.
    current: String,
    /// The plugin that has taken each name, by what the name is of.
    owners: BTreeMap<(&'static str, String), String>,
    faults: Vec<Diagnostic>,
    host_changes: Vec<HostChange>,
    protocols: BTreeMap<String, NewAgent>,
    agent_entries: Vec<AgentEntry>,
    parts: Parts,
}

/// For a plugin's author.
impl Registry {
    /// Adds a tool, with the id `PLUGIN/NAME`.
    pub fn tool(&mut self, tool: Tool) -> &mut Self {
        let prefix = self.current.clone();
        self.share("name before a tool's", &prefix);
        let tools = Tools::new().tool(tool.of_plugin(&prefix));
        for spec in tools.specs().iter().filter(|spec| !spec.id.split('/').all(is_word)) {
            self.refuse(format!(
                "the name of the tool `{}` must be letters, digits, `-`, `_` and `.`",
                spec.id
            ));
        }
        self.tools(tools)
    }

    /// Adds tools and servers under their own names, with no prefix.
    pub fn tools(&mut self, tools: Tools) -> &mut Self {
        for spec in tools.specs() {
            self.claim("tool", &spec.id);
            if let Some(key) = &spec.step {
                self.claim("field or kind of step", key);
                self.check_key("step", key);
            }
            if let Err(error) = md2_actions_schema::Checker::new(&spec.input_schema) {
                self.refuse(format!("the input schema of `{}` is {error}", spec.id));
            }
        }
        for server in tools.servers() {
            self.claim("name before a tool's", server);
        }
        self.parts.tools = std::mem::take(&mut self.parts.tools).merge(tools.clone());
        self.host(move |host| tools.declare_in(host))
    }

    /// Adds `{{name}}`. `compute` is called whenever a step that reads it starts, and never by
    /// `check`, a menu or a dry run. Line breaks at the end of its text are dropped.
    ///
    /// The call has the run's context and folder, and no input. A context that has a value with this
    /// name gives that instead.
    pub fn placeholder<F, R>(&mut self, name: &str, description: &str, compute: F) -> &mut Self
    where
        F: Fn(ToolCall) -> R + Send + Sync + 'static,
        R: Future<Output = Result<String, ToolError>> + Send + 'static,
    {
        self.claim("placeholder", name);
        self.check_key("placeholder", name);
        if Host::new().computed_placeholder(name, "").check().is_err() {
            return self.refuse(format!("the placeholder `{name}` is built in"));
        }
        self.parts.placeholders.insert(name.into(), Arc::new(move |call| compute(call).boxed()));
        let (name, description) = (name.to_owned(), description.to_owned());
        self.host(move |host| host.computed_placeholder(&name, &description))
    }

    /// Adds a kind of context, or adds its keys to the kind with that name.
    pub fn context_kind(&mut self, kind: ContextKind) -> &mut Self {
        kind.placeholders().for_each(|name| self.share("placeholder", name));
        if kind.queue_key().is_some() {
            self.claim("queue key of the context kind", kind.name());
        }
        self.host(move |host| host.context_kind(kind.clone()))
    }

    /// Adds a field that actions and steps may have, whose value must fit this JSON Schema.
    pub fn field(&mut self, name: &str, schema: Value) -> &mut Self {
        self.claim("field or kind of step", name);
        self.check_key("field", name);
        if md2_actions_schema::field(name, Value::Bool(true)).is_err() {
            return self.refuse(format!(
                "no field can be called `{name}`: actions or steps have that key already"
            ));
        }
        match md2_actions_schema::field(name, schema) {
            Ok(field) => self.host(move |host| host.field(field.clone())),
            Err(error) => self.refuse(format!("the field `{name}` is {error}")),
        }
    }

    /// Adds a format of definitions.
    pub fn format(&mut self, reader: impl Reader + Clone + 'static) -> &mut Self {
        self.host(move |host| host.format(reader.clone()))
    }

    /// Adds actions and their tests, each as a file's name and its text: `count.action.yaml`,
    /// `count.test.yaml` or `review.md`.
    ///
    /// Their ids start with `PLUGIN/`. They name each other, and the plugin's tools, without that.
    /// Diagnostics give their paths as `plugins/PLUGIN/actions/NAME`.
    pub fn actions<'a>(
        &mut self,
        files: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> &mut Self {
        let folder = format!("plugins/{}/actions", self.current);
        for (name, text) in files {
            let (path, text) = (format!("{folder}/{name}"), text.to_owned());
            self.claim("file", &path);
            self.host(move |host| host.bundled_file(&path, &text));
        }
        self.actions_folder(&folder)
    }

    /// Like `actions`, for the files in a folder of the project. The path starts at its root.
    pub fn actions_folder(&mut self, folder: &str) -> &mut Self {
        self.share("folder", folder);
        let (plugin, folder) = (self.current.clone(), folder.to_owned());
        self.host(move |host| host.plugin_folder(&plugin, &folder))
    }

    /// Sets what runs commands. In a project, that takes the place of the stock shell.
    pub fn commands(&mut self, executor: impl Executor + 'static) -> &mut Self {
        self.claim("executor", "commands");
        self.parts.router = std::mem::take(&mut self.parts.router).commands(executor);
        self
    }

    /// Adds an agent that definitions can name, and what runs its prompts.
    pub fn agent(&mut self, profile: AgentProfile, executor: impl Executor + 'static) -> &mut Self {
        self.claim("agent", &profile.name);
        self.parts.router = std::mem::take(&mut self.parts.router).agent(&profile.name, executor);
        self.host(move |host| host.agent(profile.clone()))
    }

    /// Adds a layer around every command, prompt and tool step. The first that is added is outermost.
    pub fn layer(&mut self, layer: impl Layer + 'static) -> &mut Self {
        self.parts.layers.push(Arc::new(layer));
        self
    }

    /// Adds a policy. All must allow a step before it reaches the layers.
    pub fn policy(&mut self, policy: impl Policy + 'static) -> &mut Self {
        self.parts.policies.push(Arc::new(policy));
        self
    }

    /// Adds an observer of every run. `observe` gets the id of each that starts or goes on, and returns
    /// what hears its events.
    ///
    /// ```
    /// # use md2_actions_plugin::{Event, Registry};
    /// Registry::new().observer(|run_id| {
    ///     let run_id = run_id.to_owned();
    ///     Box::new(move |event: &Event| eprintln!("{run_id}: {event:?}"))
    /// });
    /// ```
    pub fn observer(
        &mut self,
        observe: impl Fn(&str) -> Observer + Send + Sync + 'static,
    ) -> &mut Self {
        self.parts.observers.push(Arc::new(observe));
        self
    }

    /// Sets where runs are recorded.
    pub fn store(&mut self, store: impl Store + 'static) -> &mut Self {
        self.claim("store", "runs");
        self.parts.store = Some(Arc::new(store));
        self
    }

    /// Changes anything else that definitions are checked against, such as the file types.
    pub fn host(&mut self, change: impl Fn(Host) -> Host + Send + Sync + 'static) -> &mut Self {
        self.host_changes.push(Arc::new(change));
        self
    }

    /// Says that the plugin cannot work. Nothing runs, and a project does not open.
    pub fn refuse(&mut self, why: impl fmt::Display) -> &mut Self {
        let message = format!("the plugin `{}`: {why}", self.current);
        self.faults.push(Diagnostic::error(Code::InvalidSettings, message));
        self
    }

    /// Adds a plugin. One that is registering may add others.
    pub fn plugin(&mut self, plugin: impl Plugin) -> &mut Self {
        let name = plugin.name();
        let outer = std::mem::replace(&mut self.current, name.into());
        if !is_word(name) {
            self.refuse("its name must start with a letter or a digit, and hold only those, `-`, `_` and `.`");
        } else if self.owners.insert(("plugin", name.to_lowercase()), name.into()).is_some() {
            self.faults.push(Diagnostic::error(
                Code::Conflict,
                format!("two plugins are called `{name}`"),
            ));
        } else {
            plugin.register(self);
        }
        self.current = outer;
        self
    }

    fn check_key(&mut self, noun: &str, name: &str) {
        if !is_word(name) || name.contains('.') {
            self.refuse(format!("the {noun} `{name}` must be letters, digits, `-` and `_`"));
        }
    }

    fn claim(&mut self, noun: &'static str, name: &str) {
        let Some(first) = self.owners.insert((noun, name.into()), self.current.clone()) else {
            return;
        };
        let message = match &self.current {
            second if *second == first => {
                format!("the plugin `{first}` has the {noun} `{name}` twice")
            }
            second => format!("the plugins `{first}` and `{second}` both have the {noun} `{name}`"),
        };
        self.faults.push(Diagnostic::error(Code::Conflict, message));
    }

    /// Like `claim`, for a name that one plugin may use many times.
    fn share(&mut self, noun: &'static str, name: &str) {
        if self.owners.get(&(noun, name.into())) != Some(&self.current) {
            self.claim(noun, name);
        }
    }
}

/// For a host that puts plugins to work itself. A project, a runner and a kit do this for theirs.
impl Registry {
    /// A registry with no plugin.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks what was registered.
    ///
    /// # Errors
    /// If a name is taken twice, or a plugin has [refused](Self::refuse).
    pub fn check(&self) -> Result<(), Refusal> {
        if self.faults.is_empty() { Ok(()) } else { Err(self.faults.clone().into()) }
    }

    /// Tells `host` all that definitions may use.
    pub fn declare_in(&self, host: Host) -> Host {
        self.host_changes.iter().fold(host, |host, change| change(host))
    }

    /// Whether a plugin runs commands.
    pub fn has_commands(&self) -> bool {
        self.owners.contains_key(&("executor", "commands".into()))
    }

    /// Whether a plugin has added the agent with this name.
    pub fn has_agent(&self, name: &str) -> bool {
        self.owners.contains_key(&("agent", name.into()))
    }

    /// Takes out all that runs need. What definitions may use stays known.
    pub fn take_parts(&mut self) -> Parts {
        let mut parts = std::mem::take(&mut self.parts);
        parts.router = self.with_entries(parts.router);
        parts
    }
}

fn is_word(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry").field("names", &self.owners).finish_non_exhaustive()
    }
}
