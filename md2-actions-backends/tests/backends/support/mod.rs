mod model;
mod puppet;
mod trial;

use std::path::{Path, PathBuf};
use std::time::Duration;

use md2_actions_backends::{AgentSettings, FileTools, Shell};
use md2_actions_core::{Catalog, Context, Host, Limits};
use md2_actions_runner::testing::{Conformance, Rule};
use md2_actions_runner::{Folders, Request, Router, Runner, Tools};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) use model::{Asked, Model, Reply};
pub(crate) use puppet::{Line, Puppet};
pub(crate) use trial::{Ran, Trial};

/// How long to wait for what must happen, so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(90);

/// A test cannot set a variable safely, so one that cargo sets stands in for a key.
pub(crate) const KEY_VARIABLE: &str = "CARGO_PKG_NAME";
pub(crate) const KEY: &str = env!("CARGO_PKG_NAME");

pub(crate) const LIMIT_RULES: [Rule; 3] = [Rule::ToolAllowlist, Rule::ReadOnlyTools, Rule::NoTools];

/// An empty project in a folder of its own, with the shell and the tools `look` and `save`.
pub(crate) struct Bench {
    outer: TempDir,
    pub(crate) folder: PathBuf,
    host: Host,
    router: Router,
    tools: Tools,
}

impl Bench {
    pub(crate) fn new() -> Self {
        let outer = TempDir::new().unwrap();
        let folder = outer.path().canonicalize().unwrap().join("project");
        std::fs::create_dir(&folder).unwrap();
        let saved = folder.join("saved");
        let tools = Tools::new()
            .function("look", "Looks.", |input: Value| async move { Ok(json!({ "seen": input })) })
            .function("save", "Saves.", move |_: Value| {
                let written = std::fs::write(&saved, "");
                async { Ok(written?) }
            })
            .read_only(FileTools::new());
        let router = Router::new().commands(Shell::new());
        Self { outer, folder, host: Host::new(), router, tools }
    }

    /// Adds the default agent, from its entry in the settings.
    pub(crate) fn agent(mut self, mut settings: Value) -> Self {
        let name = settings["name"].as_str().unwrap_or("tested").to_owned();
        settings["name"] = name.as_str().into();
        let settings: AgentSettings = serde_json::from_value(settings).unwrap();
        self.host = self.host.agent(settings.profile()).with_default_agent(&name);
        self.router = self.router.agent(name, settings.executor(&self.folder));
        self
    }

    pub(crate) fn tools(self, tools: Tools) -> Self {
        Self { tools: self.tools.merge(tools), ..self }
    }

    pub(crate) fn limit(self, change: impl FnOnce(&mut Limits)) -> Self {
        let mut limits = Limits::default();
        change(&mut limits);
        Self { host: self.host.with_limits(limits), ..self }
    }

    /// The folder around the project's.
    pub(crate) fn outside(&self) -> &Path {
        self.outer.path()
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(self.folder.join(path)).ok()
    }

    pub(crate) fn runner(&self) -> Runner {
        let builder = Runner::builder().executor(self.router.clone()).tools(self.tools.clone());
        builder.workspace(Folders::new(&self.folder)).build()
    }

    /// The action with these keys, whose type follows from them.
    pub(crate) fn action(&self, mut keys: Value) -> Trial {
        let types = [("toolId", "tool"), ("command", "command"), ("prompt", "agent")];
        keys["type"] = types.iter().find(|it| keys.get(it.0).is_some()).unwrap().1.into();
        for key in ["id", "label", "description"] {
            keys[key] = "a".into();
        }
        self.trial(&[("a.json", &keys.to_string())], Request::new("a"))
    }

    pub(crate) fn prompt(&self, text: &str) -> Trial {
        self.action(json!({ "prompt": text }))
    }

    pub(crate) fn flow(&self, text: &str) -> Trial {
        self.trial(&[("a.action.yaml", text)], Request::new("a"))
    }

    /// A Markdown action with this header, in a project whose system prompt is `Be terse.`
    pub(crate) fn markdown(&self, header: &str, body: &str) -> Trial {
        let action = format!("---\nname: a\n{header}\n---\n{body}");
        self.trial(&[("a.md", &action), ("MDLANG.md", "Be terse.")], Request::new("a"))
    }

    /// A command of Claude Code's with this header.
    pub(crate) fn imported(&self, header: &str) -> Trial {
        let host = self.host.clone().format(md2_actions_core::format::Import::ClaudeCommands);
        let file = (".claude/commands/a.md", format!("---\n{header}\n---\nGo."));
        Trial::new(self.runner(), Catalog::from_texts(host, [file]), Request::new("a"))
    }

    /// A prompt with no tool limit, in a plugin that has the tool `look`.
    pub(crate) fn plugin_prompt(&self, text: &str) -> Trial {
        let action = json!({ "id": "a", "title": "A", "kind": "prompt", "scope": ["folder"], "prompt": "a.txt" });
        let tool = json!({ "id": "look", "description": "Looks.", "schema": "look.json" });
        let manifest =
            json!({ "name": "p", "contributes": { "actions": [action], "tools": [tool] } });
        let files = [
            ("plugins/p/filer-plugin.json", &*manifest.to_string()),
            (
                "plugins/p/look.json",
                r#"{ "type": "object", "properties": { "at": { "type": "string" } } }"#,
            ),
            ("plugins/p/a.txt", text),
        ];
        self.trial(&files, Request::new("p/a").context(Context::folder(".")))
    }

    fn trial(&self, files: &[(&str, &str)], request: Request) -> Trial {
        let catalog =
            Catalog::from_texts(self.tools.declare_in(self.host.clone()), files.iter().copied());
        Trial::new(self.runner(), catalog, request)
    }

    /// Checks the agent against the contract. Each rule must be kept but those in `waived`.
    pub(crate) async fn conforms(&self, model: Option<&Model>, waived: &[Rule]) {
        let profile = self.host.profile("tested", None).unwrap().clone();
        let suite = Conformance::prompts(self.router.clone(), &self.folder).agent(profile);
        let suite = model.map(Model::activity).into_iter().fold(suite, Conformance::activity);
        let usage = model
            .filter(|_| !waived.contains(&Rule::Usage))
            .map(|_| md2_actions_plugin::Usage::new(30, 4));
        let suite = usage.into_iter().fold(suite, Conformance::usage);
        let findings = suite.patience(PATIENCE).run().await.unwrap_or_else(|it| panic!("{it}"));
        for (rule, _) in findings.verdicts().filter(|(rule, _)| *rule != Rule::Values) {
            assert_eq!(findings.kept(rule), !waived.contains(&rule), "{rule:?} in\n{findings}");
        }
    }

    /// Waits until the file at `path` has content, and returns that.
    pub(crate) async fn appears(&self, path: &str) -> String {
        until(|| self.read(path).is_some_and(|text| !text.is_empty())).await;
        self.read(path).unwrap()
    }
}

pub(crate) async fn until(mut holds: impl FnMut() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.expect("it never came true");
}

/// Waits until the process with this id has ended.
pub(crate) async fn ends(id: &str) {
    // A zombie takes signals, and a container may have nobody to reap it.
    let script = r#"kill -0 "$0" && ! grep -q ') Z' "/proc/$0/stat""#;
    let mut probe = std::process::Command::new("sh");
    probe.args(["-c", script, id.trim()]);
    until(|| !probe.output().unwrap().status.success()).await;
}

#[track_caller]
pub(crate) fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text}");
}

#[track_caller]
pub(crate) fn assert_lacks(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(!text.contains(part), "{part:?} is in {text}");
}
