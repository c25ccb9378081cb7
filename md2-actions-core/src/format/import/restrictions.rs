//! The keys of a prompt's header that take something away from its agent, or from who may start it.

use md2_actions_core::format::Definition;
use md2_actions_core::{Code, Diagnostic};
use serde_json::{Map, Value};

use super::{Import, list};

/// VS Code's tools and tool sets that only read the workspace. Of `set/tool`, the set counts.
const READING: [&str; 15] = [
    "read",
    "search",
    "codebase",
    "changes",
    "problems",
    "usages",
    "readfile",
    "filesearch",
    "textsearch",
    "listdirectory",
    "searchresults",
    "findtestfiles",
    "testfailure",
    "think",
    "todos",
];

/// What else VS Code's tools can do: their names for it, and those of Claude Code.
const POWERS: [(&[&str], &[&str]); 4] = [
    (&["edit", "editfiles", "createfile", "new"], &["Edit", "Write", "NotebookEdit"]),
    (
        &["execute", "runcommands", "runinterminal", "runtasks", "runtests", "terminal"],
        &["Bash", "PowerShell", "Monitor"],
    ),
    (&["web", "fetch", "websearch", "githubrepo"], &["WebFetch", "WebSearch"]),
    (&["agent", "runsubagent"], &["Agent"]),
];

#[derive(Default)]
pub(super) struct Restrictions {
    tool_scope: Option<&'static str>,
    denied_tools: Vec<String>,
    allowed_tools: Vec<String>,
    is_for_people_only: bool,
    is_hidden: bool,
    /// An agent that is defined in another file, with tools of its own.
    custom_agent: Option<String>,
}

impl Restrictions {
    pub(super) fn read(import: Import, header: &Map<String, Value>) -> Self {
        let flag = |key: &str| header.get(key).and_then(as_flag);
        let denied =
            ["disallowed-tools", "disallowedTools"].iter().filter_map(|&key| header.get(key));
        let mut restrictions = Self {
            denied_tools: denied.flat_map(list).collect(),
            allowed_tools: header.get("allowed-tools").map(list).unwrap_or_default(),
            is_for_people_only: flag("disable-model-invocation") == Some(true),
            is_hidden: flag("user-invocable") == Some(false),
            ..Self::default()
        };
        let agent = match import {
            // `mode` is its earlier name.
            Import::VscodePrompts => header.get("agent").or(header.get("mode")),
            _ => {
                header.get("agent").filter(|_| header.get("context").is_some_and(|it| it == "fork"))
            }
        };
        let agent = agent.and_then(Value::as_str);
        let agent = agent.map(|name| name.trim_matches(['"', '\'', ' ']));
        let tools =
            header.get("tools").filter(|tools| !tools.is_null() && import == Import::VscodePrompts);
        match (agent.map(str::to_lowercase).as_deref(), tools.map(list)) {
            (_, Some(tools)) if tools.is_empty() => restrictions.tool_scope = Some("none"),
            (Some("ask" | "plan" | "explore"), _) => restrictions.tool_scope = Some("read-only"),
            (_, Some(tools)) => restrictions.keep_only(&tools),
            (Some("edit"), None) => restrictions.keep_only(&["edit".into()]),
            (None | Some("" | "agent" | "general-purpose"), None) => {}
            (Some(_), None) => {
                restrictions.tool_scope = Some("read-only");
                restrictions.custom_agent = agent.map(String::from);
            }
        }
        restrictions
    }

    /// Takes away each power that none of these tools of VS Code has.
    fn keep_only(&mut self, tools: &[String]) {
        let set_of = |tool: &String| tool.split('/').next().unwrap_or_default().to_lowercase();
        let mut sets: Vec<_> = tools.iter().map(set_of).collect();
        sets.retain(|set| !READING.contains(&&**set));
        if sets.is_empty() {
            self.tool_scope = Some("read-only");
            return;
        }
        if sets.iter().any(|set| set == "*") {
            return;
        }
        for (theirs, ours) in POWERS {
            let before = sets.len();
            sets.retain(|set| !theirs.contains(&&**set));
            if sets.len() == before {
                self.denied_tools.extend(ours.iter().map(|&tool| tool.into()));
            }
        }
        // Any name that is left may be an MCP server's.
        if sets.is_empty() {
            self.denied_tools.push("mcp__*".into());
        }
    }

    /// The definition of an action with these `fields`, under the restrictions.
    pub(super) fn define(self, mut fields: Value) -> Definition {
        fields["hidden"] = self.is_hidden.into();
        fields["allow"] = self.allowed_tools.into();
        if let Some(scope) = self.tool_scope {
            fields["toolScope"] = scope.into();
        }
        let definition = Definition::new(fields)
            .deny_tools(self.denied_tools)
            .for_people_only(self.is_for_people_only);
        let Some(agent) = self.custom_agent else { return definition };
        let message = format!(
            "the agent `{agent}` is not imported, so its tools are unknown, and this may only read"
        );
        let help = "take `agent` out of the header, and say there which tools it has or lacks";
        definition.report(Diagnostic::warning(Code::Unsupported, message).with_help(help))
    }
}

/// A flag is text in a header that is not valid YAML, or if it is quoted.
fn as_flag(value: &Value) -> Option<bool> {
    let word = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
    match word.split_whitespace().next()?.trim_matches(['"', '\'']) {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}
