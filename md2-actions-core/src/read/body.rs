//! Reads the fields that say how an action runs. A flow's inline steps have the same fields.

use std::collections::HashSet;
use std::time::Duration;

use super::Reader;

use super::node::Node;
use crate::template::{Interpreter, Vocabulary};
use crate::text::is_blank;
use crate::{
    Action, AgentBody, AgentChoice, AppliesTo, Apply, AutoFinish, Body, Code, CommandBody,
    Condition, Diagnostic, Format, Kind, Match, Phrase, Retry, SpeedMode, Template, ToolLimit,
    ToolName,
};

/// Timeouts are capped at a century, since adding much more to an `Instant` would overflow.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

impl Reader<'_> {
    /// Builds a hidden action from the body and run settings at `node`, with no links or inputs.
    pub(super) fn work(
        &mut self,
        node: &Node,
        kind: Option<Kind>,
        id: String,
        label: String,
        prompt: &str,
        names: &Vocabulary,
    ) -> Action {
        self.check_plain_keys(node, names);
        let (output, makes_diagram) = self.output(node);
        let agent = self.agent_choice(node, names).over(&self.defaults.agent);
        let own = self.defaults_at(node, names);
        let (idle_timeout, outer) = (own.idle_timeout, std::mem::replace(&mut self.defaults, own));
        let body = match kind {
            Some(Kind::Command) => Body::Command(self.command(node, names)),
            Some(Kind::Tool) => Body::Tool(self.tool_call(node, names)),
            Some(Kind::Flow) => Body::Flow(self.flow(node, &id, names)),
            _ => Body::Agent(self.agent_body(node, prompt, names, makes_diagram)),
        };
        self.defaults = outer;
        let output = output.or_else(|| match &body {
            Body::Tool(call) => self.host.tool_spec(&call.tool)?.output.clone(),
            _ => None,
        });
        let mut action = Action {
            id,
            label,
            description: String::new(),
            icon: None,
            origin: self.origin.clone(),
            body,
            applies_to: AppliesTo::default(),
            hidden: true,
            on_before: Vec::new(),
            on: Vec::new(),
            on_after: Vec::new(),
            on_state: None,
            retry: Retry { attempts: 1, between: Vec::new() },
            fail_when: None,
            timeout: self.timeout(&node.get("timeout")),
            idle_timeout,
            bounds: self.bounds(node),
            worktree: Default::default(),
            needs_worktree: node.get("needsWorkTree").is_true(),
            args: Vec::new(),
            params: Vec::new(),
            generate: None,
            output,
            makes_diagram,
            agent,
            phrases: node.get("phrases").items().filter_map(|item| phrase(&item)).collect(),
            creates_worktree: false,
            for_people_only: false,
            secrets: Vec::new(),
            budget: None,
            apply: Apply::Show,
            schedule: None,
            extra: self.extra(node),
            environment: self.environment(node, names),
        };
        action.fail_when = self.matcher(&node.get("failWhen"), node, &action);
        action
    }

    pub(super) fn matcher(&mut self, node: &Node, owner: &Node, action: &Action) -> Option<Match> {
        let (pattern, path) = (node.get("condition"), node.get("path"));
        if let Some(text) = path.text()
            && !action
                .output
                .as_ref()
                .map_or(matches!(action.kind(), Kind::Tool | Kind::Flow), |output| {
                    output.has_path(text)
                })
            && !self.report.has_error_under(&owner.get("output"))
        {
            let problem =
                Diagnostic::error(Code::InvalidValue, format!("the output has no field `{text}`"));
            self.report.add(problem.at(path).with_help("declare it in `output`"));
        }
        Some(Match { condition: self.condition(&pattern)?, path: path.string() })
    }

    pub(super) fn condition(&mut self, pattern: &Node) -> Option<Condition> {
        let report = |error: &crate::ConditionError| {
            self.report.error(Code::InvalidCondition, pattern, error.to_string())
        };
        Condition::new(pattern.text()?).inspect_err(report).ok()
    }

    pub(super) fn timeout(&mut self, node: &Node) -> Option<Duration> {
        let text = node.text()?;
        let duration = humantime::parse_duration(&text.to_lowercase())
            .ok()
            .filter(|duration| !duration.is_zero());
        let duration = duration.map(|duration| duration.min(LONGEST_TIMEOUT));
        if duration.is_none() {
            let problem =
                Diagnostic::error(Code::InvalidValue, format!("`{text}` is not a length of time"));
            self.report.add(problem.at(node).with_help("write it like `30s`, `5m` or `1h`"));
        }
        duration
    }

    fn command(&mut self, node: &Node, names: &Vocabulary) -> CommandBody {
        let field = node.get("command");
        if field.text().is_some_and(is_blank) {
            let problem =
                Diagnostic::warning(Code::EmptyCommand, "the command is empty, so it cannot run");
            self.report.add(problem.at(field));
        }
        // md² runs every line of a command, and its files must keep their meaning.
        let is_md2 = self.format() == Format::Json && !names.dialect.is_flow();
        let source = field.text().unwrap_or_default();
        let interpreter =
            Interpreter::of(if is_md2 { "" } else { source }, self.defaults.shell.as_deref());
        let line = self.template(&field, source, names, |source, names, found| match interpreter {
            None if is_md2 => Template::command(source, names, found),
            interpreter => Template::script(source, interpreter, names, found),
        });
        CommandBody {
            line,
            show_window: node.get("showCommandWindow").is_true(),
            stdin: self.text_template(&node.get("stdin"), names),
        }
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
        let source = with_footer.as_deref().unwrap_or(prompt);
        let prompt = match self.given_prompt.take() {
            Some(given) => {
                self.note_steps(&node.get("prompt"), &given);
                given
            }
            None => self.template(&node.get("prompt"), source, names, Template::prompt),
        };
        let (tools, servers) = (self.tool_limit(node), node.get("mcpServers"));
        if tools != ToolLimit::Default && servers.exists() {
            self.report.error(
                Code::Conflict,
                &servers,
                "adds to the agent's own tools, so it cannot stand beside a tool limit",
            );
        }
        // An import may have both, and then the limit counts.
        let allowed = node.get("allow");
        if tools != ToolLimit::Default && allowed.exists() && self.origin.format != Format::Custom {
            let message = "is about the agent's own tools, so it cannot stand beside a tool limit";
            self.report.error(Code::Conflict, &allowed, message);
        }
        AgentBody {
            prompt,
            allowed_tools: self.defaults.allowed_tools.clone(),
            servers: if tools == ToolLimit::Default {
                self.defaults.servers.clone()
            } else {
                Vec::new()
            },
            system: self.defaults.system.clone(),
            max_turns: self.defaults.max_turns,
            session: node.get("session").string(),
            uses_system_prompt: self.origin.format == Format::Markdown,
            tools,
            denied_tools: Vec::new(),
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
                    self.report.add(problem.at(tools).offering(server, self.host.tool_servers()));
                }
                let name = |name| ToolName { server: Some(server.to_owned()), name };
                allowed.extend(tools.strings().into_iter().map(name));
            }
        }
        let custom_ids = custom.strings().into_iter().map(|name| self.custom_tool_id(&name));
        allowed.extend(custom_ids.map(|name| ToolName { server: None, name }));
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
            Some("default") => ToolLimit::Default,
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

    pub(super) fn agent_choice(&mut self, node: &Node, names: &Vocabulary) -> AgentChoice {
        let (agent, model) = (node.get("agent"), node.get("model"));
        let (thinking, permission) = (node.get("thinkingLevel"), node.get("permissionMode"));
        if let Some(Err(refusal)) = agent.text().map(|agent| self.host.profile(agent, model.text()))
        {
            self.report.extend(refusal.diagnostics.into_iter().map(|problem| {
                let field = if problem.code == Code::UnknownModel { model } else { agent };
                problem.at(field)
            }));
        }
        if let Some(typed) = model.text()
            && let Some(Ok(profile)) =
                agent.text().map(|agent| self.host.profile(agent, Some(typed)))
            && let known = profile.models.iter().map(String::as_str)
            && crate::text::nearest(typed, known.clone()).is_some_and(|nearest| nearest != typed)
        {
            let doubt = Diagnostic::warning(Code::UnknownModel, "this looks like a misspelt model");
            self.report.add(doubt.at(model).offering(typed, known));
        }
        if names.has_expressions {
            // In a YAML action or a flow, each can be set by itself.
        } else if !self.report.is_meant(&agent) {
            if let Some(field) = [model, thinking, permission].iter().find(|field| field.exists()) {
                self.report.error(Code::Conflict, field, "needs `agent`");
            }
        } else if thinking.exists() && !self.report.is_meant(&model) {
            self.report.error(Code::Conflict, &thinking, "needs `model`");
        }
        let speed = node.get("speedMode");
        if speed.parse().is_some_and(|mode: SpeedMode| mode != SpeedMode::Default)
            && agent.text() != Some("codex")
        {
            self.report.error(Code::Conflict, &speed, "needs `agent: codex`");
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
            speed_mode: speed.parse(),
        }
    }
}

fn phrase(node: &Node) -> Option<Phrase> {
    let text = node.get("text").string()?;
    let title = node.get("title").string().filter(|title| !is_blank(title));
    Some(Phrase { title: title.unwrap_or_else(|| text.clone()), text })
}
