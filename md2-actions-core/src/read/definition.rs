//! Builds an action from its fields, and checks the rules that tie fields together.

use std::collections::HashSet;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use super::node::Node;
use super::{Definition, Reader, Reference, Role, collision_key};
use crate::host::dotted_extension;
use crate::template::Vocabulary;
use crate::text::{is_blank, is_space, suggest};
use crate::{
    Action, AgentBody, AgentChoice, AppliesTo, AutoFinish, Body, Code, CommandBody, Condition,
    Diagnostic, Format, Kind, Match, Phrase, Placeholder, Retry, Rule, Template, ToolBody,
    ToolLimit, ToolName,
};

/// A century. Adding much more to an instant would overflow.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// What each format keeps in a place of its own.
pub(super) struct Identity<'a> {
    pub(super) id: String,
    pub(super) id_field: String,
    pub(super) label: Option<String>,
    pub(super) prompt: &'a str,
}

impl Reader<'_> {
    /// Reads a JSON action, or a Markdown one with this body.
    pub(super) fn definition(&mut self, root: &Node, body: Option<&str>) -> Option<Definition> {
        let id_node = root.get(if body.is_some() { "name" } else { "id" });
        let id = id_node.text().unwrap_or_default();
        let body = body.map(|body| body.trim().replace("\r\n", "\n"));
        if let Some(body) = body.as_ref().filter(|_| root.is_object()) {
            self.check_name_field(&id_node);
            if body.is_empty() {
                let problem = Diagnostic::error(
                    Code::MissingField,
                    "the body, which is the prompt, is empty",
                );
                self.report
                    .add(problem.at("prompt").with_help("write the task after the closing `---`"));
            }
        }
        if root.get("type").text() == Some("tool") {
            self.not_portable(&root.get("type"));
        }
        let prompt = root.get("prompt");
        let identity = Identity {
            id: id.to_owned(),
            id_field: id_node.to_string(),
            label: root.get("label").string(),
            prompt: body.as_deref().or(prompt.text()).unwrap_or_default(),
        };
        self.check_id(&id_node);
        let definition = self.action(root, identity);
        root.is_object().then_some(definition)
    }

    fn check_name_field(&mut self, node: &Node) {
        let is_part = |c: char| {
            c.is_alphanumeric()
                || "-_".contains(c)
                || unicode_normalization::char::is_combining_mark(c)
        };
        match node.text() {
            Some(name) if !name.starts_with(char::is_alphabetic) || !name.chars().all(is_part) => {
                let message =
                    "must start with a letter, and hold only letters, digits, `-` and `_`";
                self.report.error(Code::InvalidValue, node, message);
            }
            Some(name) if !name.is_ascii() => self.not_portable(node),
            _ => {}
        }
    }

    pub(super) fn check_id(&mut self, node: &Node) {
        let Some(id) = node.text() else { return };
        if id.starts_with(is_space) || id.ends_with(is_space) {
            self.report.error(Code::InvalidValue, node, "must not start or end with white space");
        } else if !id.contains(char::is_alphanumeric) {
            self.report.error(Code::InvalidValue, node, "needs a letter or a digit");
        } else if self.host.portable && collision_key(id, self.host).is_empty() {
            self.not_portable(node);
        }
    }

    /// Builds the action at `node`, as far as its fields allow.
    pub(super) fn action(&mut self, node: &Node, identity: Identity) -> Definition {
        let Identity { id, id_field, label, prompt } = identity;
        let (args, params) = (self.fields(&node.get("args"), false), self.params(node));
        let plugin = self.origin.plugin.clone();
        let names = Vocabulary {
            host: self.host,
            args: &args,
            params: &params,
            has_version: node.get("userInput").exists(),
            plugin: plugin.as_deref(),
        };
        let (output, makes_diagram) = self.output(node);
        let body = match self.kind_of(node) {
            Some(Kind::Command) => Body::Command(self.command(node, &names)),
            Some(Kind::Tool) => Body::Tool(ToolBody {
                tool: self.qualify(node.get("toolId").text().unwrap_or_default()),
                batch: node.get("multiFileMode").text() == Some("batch"),
            }),
            _ => Body::Agent(self.agent_body(node, prompt, &names, makes_diagram)),
        };
        let (retry, rules) = (node.get("retry"), node.get("on"));
        let mut action = Action {
            label: label.unwrap_or_else(|| id.clone()),
            id,
            description: node.get("description").string().unwrap_or_default(),
            icon: node.get("icon").string(),
            origin: self.origin.clone(),
            body,
            applies_to: applies_to(node),
            hidden: node.get("hidden").is_true(),
            on_before: self.links(&node.get("onBefore")),
            on: Vec::new(),
            on_after: self.links(&node.get("onAfter")),
            on_state: node.get("onState").string(),
            retry: Retry {
                attempts: retry.get("attempts").parse::<f64>().map_or(1, |count| count as u32),
                between: self.links(&retry.get("between")),
            },
            fail_when: None,
            timeout: self.timeout(&node.get("timeout")),
            needs_worktree: node.get("needsWorkTree").is_true(),
            generate: self.generate(node, &params),
            args,
            params,
            output,
            makes_diagram,
            agent: self.agent_choice(node),
            phrases: node.get("phrases").items().filter_map(|item| phrase(&item)).collect(),
        };
        action.fail_when = self.matcher(&node.get("failWhen"), node, &action);
        for rule in rules.items() {
            let when = self.matcher(&rule, node, &action);
            let target = self.refer(&rule.get("actionId"), Role::Link);
            action.on.extend(when.zip(target).map(|(when, action)| Rule { when, action }));
        }
        Definition {
            id: action.id.as_str().into(),
            key: collision_key(&action.id, self.host),
            action: Arc::new(action),
            id_field,
            references: take(&mut self.references),
        }
    }

    /// The project-wide id of something that a manifest names.
    pub(super) fn qualify(&self, id: &str) -> String {
        self.origin.plugin.as_ref().map_or_else(|| id.to_owned(), |plugin| format!("{plugin}/{id}"))
    }

    pub(super) fn refer(&mut self, node: &Node, role: Role) -> Option<String> {
        let target = self.qualify(node.text().filter(|id| !is_blank(id))?);
        self.note_reference(node.to_string(), target.clone(), role);
        Some(target)
    }

    fn note_reference(&mut self, field: String, target: String, role: Role) {
        if !self.report.is_settled(&field) {
            self.references.push(Reference { field, target, role });
        }
    }

    fn links(&mut self, node: &Node) -> Vec<String> {
        node.items().filter_map(|item| self.refer(&item, Role::Link)).collect()
    }

    fn matcher(&mut self, node: &Node, owner: &Node, action: &Action) -> Option<Match> {
        let (pattern, path) = (node.get("condition"), node.get("path"));
        if let Some(text) = path.text()
            && !action.output.as_ref().map_or(action.kind() == Kind::Tool, |it| it.has_path(text))
            && !self.report.has_error_under(&owner.get("output"))
        {
            let problem =
                Diagnostic::error(Code::InvalidValue, format!("the output has no field `{text}`"));
            self.report.add(problem.at(path).with_help("declare it in `output`"));
        }
        let condition = Condition::new(pattern.text()?).inspect_err(|error| {
            self.report.error(Code::InvalidCondition, &pattern, error.to_string())
        });
        Some(Match { condition: condition.ok()?, path: path.string() })
    }

    fn timeout(&mut self, node: &Node) -> Option<Duration> {
        let text = node.text()?;
        let duration =
            humantime::parse_duration(&text.to_lowercase()).ok().filter(|it| !it.is_zero());
        let duration = duration.map(|it| it.min(LONGEST_TIMEOUT));
        if duration.is_none() {
            let problem =
                Diagnostic::error(Code::InvalidValue, format!("`{text}` is not a length of time"));
            self.report.add(problem.at(node).with_help("write it like `30s`, `5m` or `1h`"));
        }
        duration
    }

    /// Reports what parsing a template found, and notes the steps that it reads.
    fn adopt(&mut self, template: &Template, found: Vec<Diagnostic>, owner: &Node, field: &Node) {
        // A broken declaration makes its placeholders look undeclared.
        let trusts_names = !["args", "params", "userInput"]
            .iter()
            .any(|it| self.report.has_error_under(&owner.get(it)));
        let found = found.into_iter().filter(|problem| trusts_names || problem.is_error());
        self.report.extend(found.map(|problem| problem.at(field)));
        let mut seen = HashSet::new();
        for placeholder in template.placeholders() {
            if let Placeholder::Step { action, path } = placeholder
                && seen.insert(placeholder)
            {
                self.note_reference(field.to_string(), action.clone(), Role::Output(path.clone()));
            }
        }
    }

    fn command(&mut self, node: &Node, names: &Vocabulary) -> CommandBody {
        let field = node.get("command");
        if field.text().is_some_and(is_blank) {
            let problem =
                Diagnostic::warning(Code::EmptyCommand, "the command is empty, so it cannot run");
            self.report.add(problem.at(field));
        }
        let mut found = Vec::new();
        let line = Template::command(field.text().unwrap_or_default(), names, &mut found);
        self.adopt(&line, found, node, &field);
        CommandBody { line, show_window: node.get("showCommandWindow").is_true() }
    }

    fn agent_body(
        &mut self,
        node: &Node,
        prompt: &str,
        names: &Vocabulary,
        makes_diagram: bool,
    ) -> AgentBody {
        let footer = &self.host.diagram_footer;
        let with_footer =
            (makes_diagram && !is_blank(footer)).then(|| format!("{prompt}\n\n{footer}"));
        let mut found = Vec::new();
        let prompt = Template::prompt(with_footer.as_deref().unwrap_or(prompt), names, &mut found);
        self.adopt(&prompt, found, node, &node.get("prompt"));
        AgentBody {
            prompt,
            uses_system_prompt: self.origin.format == Format::Markdown,
            tools: self.tool_limit(node),
            streaming: node.get("streaming").is_true(),
            auto_finish: self.auto_finish(node),
            track_file_changes: node.get("trackFileChanges").is_true(),
        }
    }

    fn tool_limit(&mut self, node: &Node) -> ToolLimit {
        let (servers, custom, scope) =
            (node.get("mcpTools"), node.get("customTools"), node.get("toolScope"));
        let mut allowed = Vec::new();
        for group in servers.items() {
            for (server, tools) in group.entries() {
                if !self.host.tool_servers().any(|known| known == server) {
                    let problem = Diagnostic::error(
                        Code::UnknownTool,
                        format!("there is no MCP server `{server}`"),
                    );
                    self.report.add(
                        problem.at(tools).with_help(suggest(server, self.host.tool_servers())),
                    );
                }
                let name = |name| ToolName { server: Some(server.to_owned()), name };
                allowed.extend(tools.strings().into_iter().map(name));
            }
        }
        allowed.extend(custom.strings().into_iter().map(|name| ToolName { server: None, name }));
        let mut seen = HashSet::new();
        allowed.retain(|name| seen.insert(name.clone()));
        let has_allowlist = servers.exists() || custom.exists();
        if has_allowlist && scope.exists() {
            self.report.error(
                Code::Conflict,
                &scope,
                "cannot stand beside `mcpTools` or `customTools`",
            );
        }
        match scope.text() {
            Some("read-only") => ToolLimit::ReadOnly,
            None if !allowed.is_empty() => ToolLimit::Only(allowed),
            None if !has_allowlist && self.origin.format != Format::Markdown => ToolLimit::Default,
            _ => ToolLimit::None,
        }
    }

    fn auto_finish(&mut self, owner: &Node) -> Option<AutoFinish> {
        let node = Some(owner.get("autoFinish")).filter(Node::is_object)?;
        let (when, state, streaming) =
            (node.get("when"), node.get("state"), owner.get("streaming"));
        if !streaming.is_true() && !self.report.has_error_under(&streaming) {
            self.report.error(Code::Conflict, &node, "needs `streaming` to be true");
        }
        if when.text() != Some("diagram-created") {
            if !state.exists() && !self.report.has_error_under(&when) {
                self.report.error(Code::MissingField, &state, "`state` is missing");
            }
            return state.string().map(AutoFinish::CardState);
        }
        if state.exists() {
            self.report.error(Code::Conflict, &state, "cannot stand beside `diagram-created`");
        }
        let output = owner.get("output");
        if !output.get("kind").exists() && !self.report.has_error_under(&output) {
            self.report.error(
                Code::Conflict,
                &node,
                "`diagram-created` needs an `output` of kind `diagram`",
            );
        }
        Some(AutoFinish::DiagramCreated)
    }

    fn agent_choice(&mut self, node: &Node) -> AgentChoice {
        let (agent, model) = (node.get("agent"), node.get("model"));
        let (thinking, permission) = (node.get("thinkingLevel"), node.get("permissionMode"));
        if let Some(Err(refusal)) = agent.text().map(|agent| self.host.profile(agent, model.text()))
        {
            self.report.extend(refusal.diagnostics);
        }
        if !self.report.is_meant(&agent) {
            if let Some(field) = [model, thinking, permission].iter().find(|field| field.exists()) {
                self.report.error(Code::Conflict, field, "needs `agent`");
            }
        } else if thinking.exists() && !self.report.is_meant(&model) {
            self.report.error(Code::Conflict, &thinking, "needs `model`");
        }
        let account = node.get("accountId");
        if account.exists() {
            let message = "no account is chosen here: the agent runs as whoever is logged in";
            let help = "to use another login, give it an agent profile of its own";
            self.report
                .add(Diagnostic::warning(Code::Unsupported, message).at(account).with_help(help));
        }
        AgentChoice {
            agent: agent.string(),
            model: model.string(),
            thinking_level: thinking.parse(),
            permission_mode: permission.parse(),
        }
    }
}

fn applies_to(node: &Node) -> AppliesTo {
    let (filters, scope) = (node.get("appliesTo"), node.get("scope"));
    let mut filters: Vec<_> = filters
        .entries()
        .filter_map(|(key, value)| Some((key.to_owned(), value.string()?)))
        .collect();
    // The kind comes first, because it is the most telling reason for an absence.
    filters.sort_by(|(a, _), (b, _)| (a != "kind", a).cmp(&(b != "kind", b)));
    AppliesTo {
        filters,
        scopes: scope
            .items()
            .chain([scope])
            .filter(|it| it.text().is_some())
            .filter_map(|it| it.parse())
            .collect(),
        file_types: node.get("fileTypes").strings(),
        file_extensions: node
            .get("fileExtensions")
            .strings()
            .iter()
            .map(|it| dotted_extension(it))
            .collect(),
    }
}

fn phrase(node: &Node) -> Option<Phrase> {
    let text = node.get("text").string()?;
    let title = node.get("title").string().filter(|title| !is_blank(title));
    Some(Phrase { title: title.unwrap_or_else(|| text.clone()), text })
}
