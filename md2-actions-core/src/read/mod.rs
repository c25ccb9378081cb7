//! From the text of one file to its actions, with everything that can be checked without the others.

mod body;
mod check;
mod custom;
mod defaults;
mod definition;
mod dialog;
mod environment;
mod expected;
pub(crate) mod files;
mod flow;
mod foreign;
mod guard;
mod known_names;
mod manifest;
mod node;
mod positions;
mod report;
mod salvage;
mod secret_names;
mod test_file;
mod tool_call;
mod types;
mod variables;
mod written;

use std::sync::Arc;

pub(crate) use files::Files;
pub(crate) use foreign::{is_test_file, unread_file};
pub use known_names::{KnownNames, Member};
pub(crate) use positions::locate;
pub use test_file::TestFile;
pub(crate) use tool_call::UnknownTool;

use crate::syntax::{Losses, parse_header, parse_json, parse_yaml, split_front_matter, yaml_part};
use crate::{Action, Code, Diagnostic, Format, Host, Origin, PluginTool, Refusal, Template, shape};
use node::Node;
use report::Report;

/// One file as it was read.
#[derive(Debug)]
pub(crate) struct File {
    /// Empty for a built-in action, and for a definition that was given as a value.
    pub(crate) path: String,
    pub(crate) format: Format,
    pub(crate) text: String,
    /// Read from a broken file too, as far as possible, since other files may link to them.
    pub(crate) definitions: Vec<Definition>,
    /// The definition as the host gave it, if this stands for one and not for a file.
    pub(crate) value: Option<serde_json::Value>,
    pub(crate) tools: Vec<PluginTool>,
    /// The prompt and schema files that a manifest names.
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// For each definition that a host's reader found, the positions that it gave for the fields.
    given_places: Vec<positions::Places>,
}

/// A prompt or schema file that a manifest names.
#[derive(Debug)]
pub(crate) struct Attachment {
    pub(crate) path: String,
    /// `None` if it could not be read.
    pub(crate) text: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) action: Arc<Action>,
    /// The action's id, in an `Arc` so that catalogs can index it without copying it.
    pub(crate) id: Arc<str>,
    /// The id as it is compared for collisions.
    pub(crate) key: String,
    pub(crate) id_field: String,
    pub(crate) references: Vec<Reference>,
    pub(crate) unknown_tools: Vec<UnknownTool>,
    /// Whether it, or one of its steps, names a session.
    pub(crate) has_session: bool,
    /// Its index among the definitions that a host's reader found in the file.
    pub(crate) part: usize,
}

/// A mention of another action, which only the whole catalog can check.
#[derive(Debug, PartialEq)]
pub(crate) struct Reference {
    pub(crate) field: String,
    /// The placeholder in that field, as it is written, if it is in one.
    pub(crate) placeholder: Option<String>,
    pub(crate) target: String,
    pub(crate) role: Role,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Role {
    /// It runs as part of the chain.
    Link,
    /// It is the helper of `generate`.
    Helper,
    /// A template reads its output, at this path.
    Output(String),
}

/// The state of reading one file.
struct Reader<'a> {
    host: &'a Host,
    origin: Origin,
    report: Report,
    references: Vec<Reference>,
    unknown_tools: Vec<UnknownTool>,
    /// The size of the prompts and schemas that were read for a manifest.
    attached_bytes: usize,
    /// Whether the args and params of the action at hand are declared without an error.
    trusts_names: bool,
    /// The prompt of the action at hand, if a host's reader has found its placeholders.
    given_prompt: Option<Template>,
    losses: Losses,
    /// What the step at hand inherits.
    defaults: defaults::Defaults,
}

impl File {
    pub(crate) fn read(
        path: String,
        format: Format,
        text: Result<String, Refusal>,
        host: &Host,
        files: &Files,
    ) -> Self {
        let mut file = Self::new(path, format);
        let mut reader = Reader::new(host, &file);
        match text {
            Ok(text) if format == Format::Custom => file.read_custom(text, host, files),
            Ok(text) => {
                reader.read(&text, &mut file, files);
                file.text = text;
            }
            Err(refusal) => reader.report.extend(refusal.diagnostics),
        }
        file.diagnostics.extend(reader.report.finish());
        file.located()
    }

    fn new(path: String, format: Format) -> Self {
        Self {
            path,
            format,
            text: String::new(),
            definitions: Vec::new(),
            value: None,
            tools: Vec::new(),
            attachments: Vec::new(),
            diagnostics: Vec::new(),
            given_places: Vec::new(),
        }
    }

    fn located(mut self) -> Self {
        let mut diagnostics = std::mem::take(&mut self.diagnostics);
        locate(&self, &mut diagnostics);
        Self { diagnostics, ..self }
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Whether it is so broken that no action in it can be made out.
    pub(crate) fn is_unread(&self) -> bool {
        self.is_broken() && self.definitions.is_empty()
    }

    /// Whether this stands for a definition that the host gave as a value, and not for a file.
    pub(crate) fn is_value(&self) -> bool {
        self.value.is_some()
    }

    /// What a message calls it.
    pub(crate) fn name(&self) -> &str {
        if self.is_value() { "a definition of the host's" } else { &self.path }
    }
}

impl<'a> Reader<'a> {
    fn new(host: &'a Host, file: &File) -> Self {
        let path = Some(file.path.clone()).filter(|path| !path.is_empty());
        let plugin = files::in_plugin_folder(&host.plugin_folders, &file.path)
            .map(|(plugin, _)| plugin.into());
        Self {
            host,
            origin: Origin { format: file.format, file: path, plugin },
            report: Report::default(),
            references: Vec::new(),
            unknown_tools: Vec::new(),
            attached_bytes: 0,
            trusts_names: true,
            given_prompt: None,
            losses: Losses::default(),
            defaults: Default::default(),
        }
    }

    fn read(&mut self, text: &str, file: &mut File, files: &Files) {
        let limits = self.host.limits();
        let (document, body) = match (file.format, split_front_matter(text)) {
            (Format::Markdown, None) if text.trim_start().starts_with("---\r") => {
                let problem = Diagnostic::error(Code::Syntax, "its lines end in CR alone");
                return self.report.add(problem.with_help("save it with LF or CRLF line endings"));
            }
            (Format::Markdown, _) if is_skill(&file.path) => {
                let message = "a skill is not read from the actions folder";
                let help = "move its folder to `.agents/skills`, and add `\"import\": [\"skills\"]` to md2-actions.json";
                return self
                    .report
                    .add(Diagnostic::error(Code::Unsupported, message).with_help(help));
            }
            (Format::Markdown, None) => return self.skip_plain_markdown(&file.path),
            (Format::Markdown, Some(parts)) => {
                (parse_header(text, &parts, limits), Some(&text[parts.body]))
            }
            (Format::Yaml, _) => (parse_yaml(text, yaml_part(text), limits), None),
            _ => (parse_json(text, limits), None),
        };
        let document = match document {
            Ok(document) => document,
            Err(refusal) => {
                self.report.extend(refusal.diagnostics);
                file.definitions.extend(self.salvage(text));
                return;
            }
        };
        for field in document.repeated_keys {
            self.report.add(
                match file.format {
                    Format::Markdown | Format::Yaml => {
                        Diagnostic::error(Code::DuplicateKey, "this key is repeated")
                    }
                    _ => Diagnostic::warning(
                        Code::DuplicateKey,
                        "this key is repeated; the last one counts",
                    ),
                }
                .at(field),
            );
        }
        self.losses = document.losses;
        let root = Node::root(&document.value);
        if file.format == Format::Manifest {
            self.check(&root, &shape::MANIFEST);
            self.manifest(&root, file, files);
        } else {
            self.check(&root, &shape::DEFINITION);
            file.definitions.extend(self.definition(&root, body));
        }
    }

    fn skip_plain_markdown(&mut self, path: &str) {
        if !path.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("README.md")) {
            let message = "this file has no front matter, so it is not an action";
            let help = "start it with a `---` line, a `name:` line and another `---` line";
            self.report.add(Diagnostic::warning(Code::NoFrontMatter, message).with_help(help));
        }
    }
}

/// The name is compared exactly, as skills require it. `skill.md` can be an action.
fn is_skill(path: &str) -> bool {
    path.rsplit('/').next() == Some("SKILL.md")
}

/// The action in fields that may be half typed, as far as it can be made out.
pub(crate) fn sketch(fields: &serde_json::Value, host: &Host) -> Option<Arc<Action>> {
    let mut reader = Reader::new(host, &File::new(String::new(), Format::Yaml));
    Some(reader.definition(&Node::root(fields), None)?.action)
}

/// The `NAME` of a path that ends in `NAME.action.yaml` or `NAME.action.yml`.
pub(crate) fn yaml_name(path: &str) -> Option<&str> {
    let (rest, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    let (name, mark) = rest.rsplit_once('.')?;
    let is_yaml = ["yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known));
    (is_yaml && mark.eq_ignore_ascii_case("action")).then_some(name)
}

/// Lower-cases an id, and turns each run of other characters than letters and digits into `_`.
pub(crate) fn collision_key(id: &str, host: &Host) -> String {
    use unicode_normalization::UnicodeNormalization;
    use unicode_normalization::char::is_combining_mark;

    let ascii_only = host.portable || id.is_ascii();
    let lower = if ascii_only { id.to_lowercase() } else { id.to_lowercase().nfc().collect() };
    let counts = |c: char| {
        c.is_ascii_alphanumeric() || (!ascii_only && (c.is_alphanumeric() || is_combining_mark(c)))
    };
    let words = lower.split(|c| !counts(c)).filter(|word| word.contains(char::is_alphanumeric));
    words.collect::<Vec<_>>().join("_")
}
