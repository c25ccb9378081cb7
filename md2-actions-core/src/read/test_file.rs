//! Checks a `.test.yaml` file against the catalog that it tests. The runner's kit runs it.

use serde::Serialize;
use serde_json::Value;

use super::node::Node;
use super::{File, KnownNames, Reader, locate};
use crate::shape::{SENT_CALL, Shape, TESTS};
use crate::syntax::{parse_yaml, yaml_part};
use crate::{Code, Diagnostic, Format, Host, Kind, Refusal};

/// The keys of which a reply has at most one.
const ENDINGS: [&str; 5] = ["ok", "fail", "hang", "cancel", "approve"];

/// Finds the action that a name stands for, and says whether it is usable.
type Finder<'a> = dyn Fn(&str) -> Result<bool, Refusal> + 'a;

/// A file of tests, as it was read.
#[derive(Debug)]
pub struct TestFile {
    file: File,
    /// Its content, or null if that cannot be parsed.
    pub value: Value,
}

impl TestFile {
    pub(crate) fn read(
        path: &str,
        text: Result<String, Refusal>,
        host: &Host,
        find: &Finder<'_>,
        known_names: &KnownNames,
    ) -> Self {
        let mut file = File::new(path.into(), Format::Yaml);
        let mut checker = Checker { reader: Reader::new(host, &file), find, known_names };
        let parsed = text.and_then(|text| {
            file.text = text;
            parse_yaml(&file.text, yaml_part(&file.text), host.limits())
        });
        let value = match parsed {
            Ok(mut parsed) => {
                if let Some(plugin) = &checker.reader.origin.plugin {
                    known_names.qualify_in_tests(plugin, &mut parsed.value);
                }
                let repeated = Diagnostic::error(Code::DuplicateKey, "this key is repeated");
                let repeated = parsed.repeated_keys.iter().map(|key| repeated.clone().at(key));
                checker.reader.report.extend(repeated);
                checker.reader.losses = parsed.losses;
                checker.file(&Node::root(&parsed.value));
                parsed.value
            }
            Err(refusal) => {
                checker.reader.report.extend(refusal.diagnostics);
                Value::Null
            }
        };
        file.diagnostics = checker.reader.report.finish();
        Self { file: file.located(), value }
    }

    /// Its path from the project's root.
    pub fn path(&self) -> &str {
        &self.file.path
    }

    /// Its text, without a byte-order mark.
    pub fn text(&self) -> &str {
        &self.file.text
    }

    /// What is wrong with it.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.file.diagnostics
    }

    /// Gives diagnostics the places of their fields in this file, and sorts them by that.
    pub fn locate(&self, diagnostics: &mut [Diagnostic]) {
        locate(&self.file, diagnostics);
    }

    /// Serializes `content` as the YAML text of a test file.
    pub fn write(content: &impl Serialize) -> Result<String, Refusal> {
        serde_yaml::to_string(content)
            .map_err(|error| Refusal::new(Code::InvalidValue, error.to_string()))
    }
}

struct Checker<'a> {
    reader: Reader<'a>,
    find: &'a Finder<'a>,
    known_names: &'a KnownNames,
}

impl Checker<'_> {
    fn file(&mut self, root: &Node) {
        self.reader.check(root, &TESTS);
        self.replies(&root.get("replies"));
        for test in root.get("tests").items() {
            self.request(&test.get("run"));
            self.replies(&test.get("replies"));
            self.expectations(&test.get("expect"));
            if is_empty_list(&test.get("seed")) {
                self.reader.report.error(Code::InvalidValue, &test.get("seed"), "needs a number");
            }
        }
    }

    fn request(&mut self, run: &Node) {
        let action = run.get("action");
        if let Some(Err(refusal)) = action.text().map(|name| (self.find)(name)) {
            self.reader
                .report
                .extend(refusal.diagnostics.into_iter().map(|problem| problem.at(action)));
        }
        self.reader.check_uncut(&run.get("prompt"));
        for (_, value) in run.get("context").entries().filter(|(key, _)| *key != "paths") {
            self.reader.check(&value, &Shape::Text);
        }
    }

    /// What the action, step or tool with this name does. If there is none, that is reported.
    fn kind_of(&mut self, name: &str, node: &Node) -> Option<Kind> {
        let known_names = self.known_names;
        let is_in_usable_flow = name.rsplit_once('#').and_then(|(flow, _)| (self.find)(flow).ok());
        let kind =
            known_names.kind_of(name).or(known_names.tools.contains(name).then_some(Kind::Tool));
        // The steps of a broken flow are not all known.
        if kind.is_none() && is_in_usable_flow != Some(false) {
            let names = || known_names.members.keys().chain(&known_names.tools).map(String::as_str);
            let message = format!("there is no action, step or tool `{name}`");
            let problem = Diagnostic::error(Code::UnknownAction, message).at(node);
            let in_flow =
                names().find(|step| step.rsplit_once('#').is_some_and(|parts| parts.1 == name));
            let of_kind = self.reader.host.step_kind(name).map(|tool| &*tool.id);
            self.reader.report.add(match in_flow.or(of_kind) {
                Some(step) => problem.meaning(name, step),
                None => problem.suggesting(name, names()),
            });
        }
        kind
    }

    /// Like `kind_of`, but also reports a flow or a step that only runs others, as those get no
    /// calls.
    fn kind_of_callee(&mut self, name: &str, node: &Node) -> Option<Kind> {
        let kind = self.kind_of(name, node)?;
        if kind != Kind::Flow {
            return Some(kind);
        }
        let help = match self.known_names.members.get(name).and_then(|member| member.uses.as_ref())
        {
            Some(action) => format!("name the action that it uses, `{action}`"),
            None => "name its steps, as `FLOW#ID` or by the action that they use".into(),
        };
        let problem = Diagnostic::error(Code::Conflict, format!("`{name}` gets no call itself"));
        self.reader.report.add(problem.at(node).with_help(help));
        None
    }

    fn replies(&mut self, replies: &Node) {
        for (name, given) in replies.entries() {
            match self.kind_of_callee(name, &given) {
                None => {}
                Some(Kind::Move | Kind::Value | Kind::End | Kind::RemoveWorktree) => {
                    self.reader.report.error(
                        Code::Conflict,
                        &given,
                        "a step of this kind takes no reply",
                    );
                }
                Some(kind) if given.is_object() => self.reply(&given, kind, false),
                Some(kind) => given.items().for_each(|reply| self.reply(&reply, kind, false)),
            }
        }
    }

    fn reply(&mut self, reply: &Node, kind: Kind, is_later_turn: bool) {
        let report = &mut self.reader.report;
        if !reply.is_object() || report.has_error_under(reply) {
            return;
        }
        for (key, value) in reply.entries() {
            if !kinds_with(key).contains(&kind) {
                let help = match (kind, key) {
                    (Kind::Ask, _) => Some("write `{ approve: true }` or `{ approve: false }`"),
                    (_, "text") => Some("write `{ ok: … }`"),
                    _ => None,
                };
                let message = format!("a reply to {} cannot have `{key}`", with_article(kind));
                let problem = Diagnostic::error(Code::Conflict, message).at(value);
                return report.add(problem.with_optional_help(help.map(String::from)));
            }
        }
        let mut endings = ENDINGS.into_iter().filter(|key| reply.get(key).exists());
        match (endings.next(), endings.next()) {
            (Some(first), Some(second)) => {
                let message = format!("a reply cannot have both `{first}` and `{second}`");
                report.error(Code::Conflict, &reply.get(second), message);
            }
            (None, _) if kind == Kind::Ask && !reply.get("choice").exists() => {
                report.error(Code::MissingField, &reply.get("approve"), "`approve` is missing");
            }
            (ending, _) => self.ending(reply, ending),
        }
        if reply.get("say").exists() && !is_later_turn {
            let message = "the first turn answers the prompt, so only a `then` can have `say`";
            self.reader.report.error(Code::Conflict, &reply.get("say"), message);
        }
        for key in ["ok", "fail", "text", "say"] {
            self.check_as_written(&reply.get(key));
        }
        self.reader.timeout(&reply.get("after"));
        self.reply(&reply.get("then"), kind, true);
    }

    fn ending(&mut self, reply: &Node, ending: Option<&str>) {
        let (report, code, next) =
            (&mut self.reader.report, reply.get("exitCode"), reply.get("then"));
        if let Some(key @ ("hang" | "cancel")) = ending
            && !reply.get(key).is_true()
            && reply.get(key).text().is_none()
        {
            report.error(Code::InvalidValue, &reply.get(key), "must be `true`, or text");
        }
        if let Some(key @ ("fail" | "hang" | "cancel")) = ending.filter(|_| next.exists()) {
            report.error(Code::Conflict, &next, format!("no turn follows `{key}`"));
        }
        if reply.get("error").exists() && (ending != Some("fail") || code.exists()) {
            report.error(Code::Conflict, &reply.get("error"), "needs `fail`, and no `exitCode`");
        }
        match (code.parse::<i32>(), ending) {
            (None, _) if code.exists() => {
                report.error(Code::InvalidValue, &code, "must be a whole number");
            }
            (None, _) | (_, None) | (Some(0), Some("ok")) => {}
            (Some(number), Some("fail")) if number != 0 => {}
            (Some(number), Some(key)) => {
                report.error(Code::Conflict, &code, format!("`{key}` cannot exit with {number}"));
            }
        }
    }

    /// Reports a value that YAML has changed, as it does `3.10` and `Fix #12`.
    fn check_as_written(&mut self, node: &Node) {
        self.reader.check_uncut(node);
        self.reader.check_number_is_exact(node);
    }

    /// Checks one call in `sentExactly`. For a tool, a map is its input.
    fn sent_call(&mut self, call: &Node, kind: Kind) {
        self.check_as_written(call);
        if kind == Kind::Tool || !call.is_object() {
            return;
        }
        self.reader.check(call, &SENT_CALL);
        self.reader.check_uncut(&call.get("text"));
        if call.entries().next().is_none() {
            let message = "needs one of `text`, `stdin`, `model`, `system`, `env` and `cwd`";
            self.reader.report.error(Code::MissingField, call, message);
        }
        for (key, value) in call.entries() {
            let fits = match key {
                "stdin" => kind == Kind::Command,
                "model" | "system" => kind == Kind::Agent,
                "env" | "cwd" => matches!(kind, Kind::Agent | Kind::Command),
                _ => true,
            };
            if !fits {
                let message = format!("{} is sent no `{key}`", with_article(kind));
                self.reader.report.error(Code::Conflict, &value, message);
            }
        }
    }

    fn expectations(&mut self, expect: &Node) {
        for list in [expect.get("steps"), expect.get("notRun")] {
            for item in list.items() {
                item.text().and_then(|name| self.kind_of(name, &item));
            }
        }
        self.check_as_written(&expect.get("output"));
        for (name, texts) in expect.get("sent").entries() {
            self.kind_of_callee(name, &texts);
            for text in texts.items().chain([texts]) {
                self.check_as_written(&text);
            }
        }
        for (name, calls) in expect.get("sentExactly").entries() {
            let Some(kind) = self.kind_of_callee(name, &calls) else { continue };
            for call in calls.items().chain([calls]) {
                self.sent_call(&call, kind);
            }
        }
        let report = &mut self.reader.report;
        for code in expect.get("warnings").items().filter(|item| item.parse::<Code>().is_none()) {
            report.error(Code::InvalidValue, &code, "is not the code of a warning");
        }
        for (_, outcomes) in
            expect.get("toolCalls").entries().filter(|calls| is_empty_list(&calls.1))
        {
            let problem = Diagnostic::error(Code::InvalidValue, "needs an outcome").at(outcomes);
            report.add(problem.with_help("to say that a tool is not called, use `notRun`"));
        }
        let others = expect.entries().filter(|(key, _)| *key != "refused");
        for (key, value) in others.filter(|_| expect.get("refused").exists()) {
            report.error(Code::Conflict, &value, format!("a run that is refused has no `{key}`"));
        }
    }
}

fn is_empty_list(node: &Node) -> bool {
    node.value.and_then(Value::as_array).is_some_and(Vec::is_empty)
}

/// The kinds of action or step whose replies can have this key.
fn kinds_with(key: &str) -> &'static [Kind] {
    match key {
        "cancel" => &[Kind::Agent, Kind::Command, Kind::Tool, Kind::Ask],
        "ok" | "fail" | "hang" | "after" => &[Kind::Agent, Kind::Command, Kind::Tool],
        "exitCode" | "stderr" => &[Kind::Agent, Kind::Command],
        "error" => &[Kind::Command],
        "approve" | "text" | "choice" => &[Kind::Ask],
        _ => &[Kind::Agent],
    }
}

fn with_article(kind: Kind) -> &'static str {
    match kind {
        Kind::Agent => "a prompt",
        Kind::Command => "a command",
        Kind::Ask => "an `ask`",
        Kind::Move => "a `moveTo`",
        _ => "a tool",
    }
}
