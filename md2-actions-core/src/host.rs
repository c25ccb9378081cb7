use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::context::SELECTION_VALUES;
use crate::format::{ExtraField, Reader, SharedReader};
use crate::template::HostNames;
use crate::{AgentProfile, Code, ContextKind, Diagnostic, Limits, Placeholder, Refusal, ToolSpec};

const STOCK_KINDS: [&str; 7] =
    ["project", "card", "file", "folder", "diagram", "merge-conflict", "selection"];
const STOCK_STATES: [&str; 5] = ["new", "design", "ready for implementation", "to fix", "ready"];
const STOCK_FILE_TYPES: [(&str, &str); 7] = [
    ("document", "md markdown txt rtf html htm doc docx odt pdf epub tex rst ppt pptx odp"),
    (
        "code",
        "c cc cpp cs css dart go h hpp html java js jsx kt lua mjs php pl ps1 py r rb rs scala scss \
         sh sql swift ts tsx vue zig",
    ),
    ("data", "csv tsv json jsonl ndjson xml yaml yml toml parquet db sqlite xls xlsx ods"),
    ("image", "avif bmp gif heic heif ico jpeg jpg png svg tif tiff webp"),
    ("video", "avi flv m4v mkv mov mp4 mpeg mpg webm wmv"),
    ("audio", "aac aiff flac m4a mp3 ogg opus wav wma"),
    ("archive", "7z bz2 gz rar tar tgz xz zip zst"),
];
const STOCK_DIAGRAM_FOOTER: &str = include_str!("diagram_footer.md");

/// What the embedding program supplies for checking definitions: its context kinds, card states,
/// agents, tools, formats and limits.
///
/// [`Host::new`] has the stock context kinds, states, file types and agent profiles.
#[derive(Debug, Clone)]
pub struct Host {
    kinds: Vec<ContextKind>,
    states: Vec<String>,
    file_types: BTreeMap<String, Vec<String>>,
    agents: Vec<AgentProfile>,
    default_agent: Option<String>,
    tool_servers: BTreeSet<String>,
    custom_tools: BTreeSet<String>,
    tool_specs: BTreeMap<String, ToolSpec>,
    pub(crate) knows_all_tools: bool,
    /// The description of each computed placeholder, by its name.
    computed: BTreeMap<String, String>,
    /// The name of the plugin that each folder of actions belongs to, by the folder's path.
    pub(crate) plugin_folders: BTreeMap<String, String>,
    /// The files that the program itself brings, by their paths.
    pub(crate) bundled: BTreeMap<String, Arc<str>>,
    pub(crate) diagram_footer: String,
    pub(crate) portable: bool,
    pub(crate) has_builtins: bool,
    fields: Vec<ExtraField>,
    pub(crate) readers: Vec<SharedReader>,
    limits: Limits,
}

impl Default for Host {
    fn default() -> Self {
        Self::new()
    }
}

impl Host {
    /// A host with the built-in context kinds, states, file types, agent profiles and actions.
    pub fn new() -> Self {
        let host = Self {
            kinds: STOCK_KINDS.map(ContextKind::new).into(),
            states: STOCK_STATES.map(String::from).into(),
            file_types: BTreeMap::new(),
            agents: AgentProfile::stock(),
            default_agent: None,
            tool_servers: BTreeSet::new(),
            custom_tools: BTreeSet::new(),
            tool_specs: BTreeMap::new(),
            knows_all_tools: false,
            computed: BTreeMap::new(),
            plugin_folders: BTreeMap::new(),
            bundled: BTreeMap::new(),
            diagram_footer: STOCK_DIAGRAM_FOOTER.trim_end().replace("\r\n", "\n"),
            portable: false,
            has_builtins: true,
            fields: Vec::new(),
            readers: Vec::new(),
            limits: Limits::default(),
        };
        STOCK_FILE_TYPES
            .into_iter()
            .fold(host, |host, (name, extensions)| host.file_type(name, extensions.split(' ')))
    }

    /// A host for an editor without cards. It has no agents, no states and no built-in actions.
    pub fn bare() -> Self {
        Self::new().without_stock()
    }

    /// Removes what a [bare](Self::bare) host lacks: the stock agents, states and actions.
    #[must_use]
    pub fn without_stock(mut self) -> Self {
        let stock = Self::new();
        self.agents.retain(|agent| !stock.agents.contains(agent));
        self.states.retain(|state| !stock.states.contains(state));
        Self { has_builtins: false, ..self }
    }

    /// Adds a field that actions may have, or replaces the added field with the same name.
    #[must_use]
    pub fn field(mut self, field: ExtraField) -> Self {
        self.fields.retain(|known| known.name() != field.name());
        self.fields.push(field);
        self
    }

    /// Adds a format. Of two readers that claim a file, the later gets it.
    #[must_use]
    pub fn format(mut self, reader: impl Reader + 'static) -> Self {
        self.readers.push(SharedReader::new(reader));
        self
    }

    /// Adds a kind of context, or adds to the one with its name. Its placeholders must pass
    /// [`check`](Self::check).
    #[must_use]
    pub fn context_kind(mut self, kind: ContextKind) -> Self {
        match self.kinds.iter_mut().find(|known| known.name == kind.name) {
            Some(known) => known.extend(kind),
            None => self.kinds.push(kind),
        }
        self
    }

    /// Replaces the states that a card can be in.
    #[must_use]
    pub fn with_states(self, states: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { states: states.into_iter().map(Into::into).collect(), ..self }
    }

    /// Adds a file type, or replaces the one with this name. The dots are optional.
    #[must_use]
    pub fn file_type(
        mut self,
        name: impl Into<String>,
        extensions: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let extensions = extensions.into_iter().map(|name| dotted_extension(name.as_ref()));
        self.file_types.insert(name.into(), extensions.collect());
        self
    }

    /// Adds an agent profile, or replaces the one with its name.
    #[must_use]
    pub fn agent(mut self, profile: AgentProfile) -> Self {
        match self.agents.iter_mut().find(|known| known.name == profile.name) {
            Some(known) => {
                *known = profile;
                known.replaces_stock = matches!(known.name.as_str(), "claude" | "codex");
            }
            None => self.agents.push(profile),
        }
        self
    }

    /// Chooses the agent for definitions that name none.
    #[must_use]
    pub fn with_default_agent(self, name: impl Into<String>) -> Self {
        Self { default_agent: Some(name.into()), ..self }
    }

    /// Declares a server that `mcpTools` may name.
    #[must_use]
    pub fn tool_server(mut self, name: impl Into<String>) -> Self {
        self.tool_servers.insert(name.into());
        self
    }

    /// Declares a tool that `customTools` may name.
    #[must_use]
    pub fn custom_tool(mut self, name: impl Into<String>) -> Self {
        self.custom_tools.insert(name.into());
        self
    }

    /// Declares a custom tool with its schemas, and the kind of step that calls it.
    #[must_use]
    pub fn tool(mut self, tool: ToolSpec) -> Self {
        self.custom_tools.insert(tool.id.clone());
        self.tool_specs.insert(tool.id.clone(), tool);
        self
    }

    /// If set, a `toolId` that names no declared tool or server is an error.
    #[must_use]
    pub fn knows_all_tools(self, knows_all_tools: bool) -> Self {
        Self { knows_all_tools, ..self }
    }

    /// Declares a placeholder whose value is computed when a step that reads it starts.
    #[must_use]
    pub fn computed_placeholder(
        mut self,
        name: impl Into<String>,
        description: impl Into<String>,
    ) -> Self {
        self.computed.insert(name.into(), description.into());
        self
    }

    /// Reads a plugin's actions and tests from `folder`, which is a path from the project's root.
    /// Their ids start with the plugin's name and a slash.
    #[must_use]
    pub fn plugin_folder(mut self, plugin: impl Into<String>, folder: impl Into<String>) -> Self {
        self.plugin_folders.insert(folder.into(), plugin.into());
        self
    }

    /// Has every catalog read `text` as the file at this path from the project's root.
    #[must_use]
    pub fn bundled_file(mut self, path: impl Into<String>, text: &str) -> Self {
        self.bundled.insert(path.into(), text.into());
        self
    }

    /// Replaces the template that is added to the prompt of a diagram action.
    #[must_use]
    pub fn with_diagram_footer(self, template: impl Into<String>) -> Self {
        Self { diagram_footer: template.into(), ..self }
    }

    /// If set, whatever md² or mdlang would refuse in a file of its format is an error here too.
    #[must_use]
    pub fn portable(self, portable: bool) -> Self {
        Self { portable, ..self }
    }

    /// Replaces the limits.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The template that is added to the prompt of a diagram action.
    pub fn diagram_footer(&self) -> &str {
        &self.diagram_footer
    }

    /// The limits.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The host's own fields.
    pub fn fields(&self) -> impl Iterator<Item = &ExtraField> {
        self.fields.iter()
    }

    pub(crate) fn field_called(&self, name: &str) -> Option<&ExtraField> {
        self.fields().find(|field| field.name() == name)
    }

    /// Whether a key of an action goes to its `extra`.
    pub(crate) fn takes_extra(&self, key: &str) -> bool {
        key.starts_with("x-") || key.starts_with("X-") || self.field_called(key).is_some()
    }

    /// The folders that hold definitions, other than the actions folder: those of readers and plugins.
    pub fn format_folders(&self) -> impl Iterator<Item = &str> {
        let of_plugins = self.plugin_folders.keys().map(String::as_str);
        self.readers.iter().flat_map(|reader| reader.folders()).chain(of_plugins)
    }

    /// The context's value at its kind's `queue_by` key. Runs with the same value wait for each
    /// other.
    pub fn queue_value<'a>(&self, context: &'a crate::Context) -> Option<&'a str> {
        let kind = self.kinds.iter().find(|kind| kind.name == context.kind())?;
        context.get(kind.queue_key.as_ref()?)
    }

    /// The names of the context kinds.
    pub fn context_kinds(&self) -> impl Iterator<Item = &str> {
        self.kinds.iter().map(|kind| kind.name.as_str())
    }

    /// The kinds of context, with their keys.
    pub fn kinds(&self) -> &[ContextKind] {
        &self.kinds
    }

    /// The name and the description of each computed placeholder.
    pub fn computed_placeholders(&self) -> impl Iterator<Item = (&str, &str)> {
        self.computed.iter().map(|(name, description)| (name.as_str(), description.as_str()))
    }

    /// The custom tools whose schemas are known.
    pub fn tool_specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tool_specs.values()
    }

    /// The custom tool with this id, if its schemas are known.
    pub fn tool_spec(&self, id: &str) -> Option<&ToolSpec> {
        self.tool_specs.get(id)
    }

    /// The key of each added kind of step, with the tool that it calls.
    pub fn step_kinds(&self) -> impl Iterator<Item = (&str, &ToolSpec)> {
        self.tool_specs().filter_map(|tool| Some((tool.step.as_deref()?, tool)))
    }

    pub(crate) fn step_kind(&self, key: &str) -> Option<&ToolSpec> {
        self.step_kinds().find(|(own, _)| *own == key).map(|(_, tool)| tool)
    }

    /// The `appliesTo` keys that context kinds have added.
    pub fn filters(&self) -> impl Iterator<Item = &str> {
        self.kinds.iter().flat_map(|kind| &kind.filters).map(String::as_str)
    }

    /// The placeholders that context kinds have added.
    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.kinds.iter().flat_map(|kind| &kind.placeholders).map(String::as_str)
    }

    /// The keys of the values that an editor adds to a context, such as `selection` and `language`.
    /// Each is a placeholder.
    pub fn selection_values(&self) -> impl Iterator<Item = &str> {
        SELECTION_VALUES.into_iter()
    }

    /// Checks what was registered. A project does not open with a host that fails this, and a
    /// catalog has the reasons among its diagnostics.
    ///
    /// # Errors
    /// If a placeholder or a kind of step has a name that is built in, such as `card-id` or `command`.
    pub fn check(&self) -> Result<(), Refusal> {
        let mut problems = Vec::new();
        for kind in &self.kinds {
            for name in kind.placeholders.iter().filter(|name| Placeholder::is_reserved(name)) {
                let kind = &kind.name;
                let message = format!(
                    "the context kind `{kind}` adds the placeholder `{name}`, which is built in"
                );
                let help = format!("give it another name, such as `{kind}-{name}`");
                problems.push(Diagnostic::error(Code::Conflict, message).with_help(help));
            }
        }
        for name in self.computed.keys() {
            let is_of_flows = matches!(name.as_str(), "round" | "last" | "env");
            if is_of_flows
                || Placeholder::is_reserved(name)
                || Placeholder::is_context_key(name, self)
            {
                let message = format!(
                    "the computed placeholder `{name}` has the name of one that is built in, or that a kind of context adds"
                );
                problems.push(Diagnostic::error(Code::Conflict, message));
            }
        }
        for (key, tool) in self.step_kinds() {
            if crate::shape::is_own_key(key) || self.takes_extra(key) {
                let message = format!(
                    "the tool `{}` cannot be the step `{key}`: steps have that key already",
                    tool.id
                );
                problems.push(Diagnostic::error(Code::Conflict, message));
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(problems.into()) }
    }

    /// The states that a card can be in, in board order.
    pub fn states(&self) -> impl Iterator<Item = &str> {
        self.states.iter().map(String::as_str)
    }

    /// The names of the file types.
    pub fn file_types(&self) -> impl Iterator<Item = &str> {
        self.file_types.keys().map(String::as_str)
    }

    /// The agent profiles.
    pub fn agents(&self) -> &[AgentProfile] {
        &self.agents
    }

    /// The agent for definitions that name none, if one was chosen.
    pub fn default_agent(&self) -> Option<&str> {
        self.default_agent.as_deref()
    }

    /// The servers that `mcpTools` may name.
    pub fn tool_servers(&self) -> impl Iterator<Item = &str> {
        self.tool_servers.iter().map(String::as_str)
    }

    /// The tools that `customTools` may name.
    pub fn custom_tools(&self) -> impl Iterator<Item = &str> {
        self.custom_tools.iter().map(String::as_str)
    }

    /// The profile of `agent`.
    ///
    /// # Errors
    /// If there is none, or it does not take `model`.
    pub fn profile(&self, agent: &str, model: Option<&str>) -> Result<&AgentProfile, Refusal> {
        let Some(profile) = self.agents.iter().find(|profile| profile.name == agent) else {
            let known = self.agents.iter().map(|profile| profile.name.as_str());
            let message = format!("there is no agent profile `{agent}`");
            let problem = Diagnostic::error(Code::UnknownAgent, message);
            return Err(problem.at("agent").offering(agent, known).into());
        };
        let Some(model) = model.filter(|model| !profile.takes(model)) else {
            return Ok(profile);
        };
        let mut message = format!("the agent `{agent}` has no model `{model}`");
        if profile.replaces_stock {
            message += "; its configured profile replaces the built-in one";
        }
        let known = profile.models.iter().map(String::as_str);
        Err(Diagnostic::error(Code::UnknownModel, message)
            .at("model")
            .offering(model, known)
            .into())
    }

    pub(crate) fn extensions_of(&self, file_type: &str) -> &[String] {
        self.file_types.get(file_type).map_or(&[], Vec::as_slice)
    }
}

impl HostNames for Host {
    fn added_placeholders(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.placeholders())
    }

    fn computed(&self) -> &BTreeMap<String, String> {
        &self.computed
    }
}

/// An extension as it is compared: lower-case, with its dot.
pub(crate) fn dotted_extension(extension: &str) -> String {
    format!(".{}", extension.trim_start_matches('.').to_lowercase())
}
