//! From the text of one file to its actions, with everything that can be checked without the others.

mod body;
mod check;
mod definition;
mod dialog;
mod flow;
mod foreign;
mod front_matter;
mod manifest;
mod node;
mod parse;
mod positions;
mod report;
mod salvage;
mod setting;
mod types;

use std::sync::Arc;

pub(crate) use foreign::unread_file;
pub(crate) use front_matter::split_front_matter;
pub(crate) use parse::{parse_header, parse_json, parse_yaml};
pub(crate) use positions::{locate, yaml_entries};

use crate::catalog::Files;
use crate::{Action, Code, Diagnostic, Format, Host, Origin, PluginTool, Refusal, shape};
use node::Node;
use report::Report;

/// One file as it was read.
#[derive(Debug)]
pub(crate) struct File {
    pub(crate) path: String,
    pub(crate) format: Format,
    pub(crate) text: String,
    /// Also those of a broken file, as far as they can be made out: other files may link to them.
    pub(crate) definitions: Vec<Definition>,
    pub(crate) tools: Vec<PluginTool>,
    /// The prompt and schema files that a manifest names.
    pub(crate) attachments: Vec<String>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) action: Arc<Action>,
    /// The action's id, which every catalog that has this file shares in its index.
    pub(crate) id: Arc<str>,
    /// The id as it is compared for collisions.
    pub(crate) key: String,
    pub(crate) id_field: String,
    pub(crate) references: Vec<Reference>,
}

/// A mention of another action, which only the whole catalog can check.
#[derive(Debug, PartialEq)]
pub(crate) struct Reference {
    pub(crate) field: String,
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
    /// A template reads something else of it. That was plain text once, so it cannot be an error.
    Detail,
}

/// The state of reading one file.
struct Reader<'a> {
    host: &'a Host,
    origin: Origin,
    report: Report,
    references: Vec<Reference>,
    /// The size of the prompts and schemas that were read for a manifest.
    attached_bytes: usize,
    /// Whether the args and params of the action at hand are declared without an error.
    trusts_names: bool,
}

impl File {
    pub(crate) fn read(
        path: String,
        format: Format,
        text: Result<String, Refusal>,
        host: &Host,
        files: &Files,
    ) -> Self {
        let mut file = Self {
            path,
            format,
            text: String::new(),
            definitions: Vec::new(),
            tools: Vec::new(),
            attachments: Vec::new(),
            diagnostics: Vec::new(),
        };
        let origin_file = (format != Format::Builtin).then(|| file.path.clone());
        let origin = Origin { format, file: origin_file, plugin: None };
        let mut reader = Reader {
            host,
            origin,
            report: Report::default(),
            references: Vec::new(),
            attached_bytes: 0,
            trusts_names: true,
        };
        match text {
            Ok(text) => {
                reader.read(&text, &mut file, files);
                file.text = text;
            }
            Err(refusal) => reader.report.extend(refusal.diagnostics),
        }
        let mut diagnostics = reader.report.finish();
        locate(&file, &mut diagnostics);
        Self { diagnostics, ..file }
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

impl Reader<'_> {
    fn read(&mut self, text: &str, file: &mut File, files: &Files) {
        let limits = self.host.limits();
        let (document, body) = match (file.format, split_front_matter(text)) {
            (Format::Markdown, None) if text.trim_start().starts_with("---\r") => {
                let problem = Diagnostic::error(Code::Syntax, "its lines end in CR alone");
                return self.report.add(problem.with_help("save it with LF or CRLF line endings"));
            }
            (Format::Markdown, None) => return self.skip_plain_markdown(&file.path),
            (Format::Markdown, Some(parts)) => {
                (parse_header(text, &parts, limits), Some(&text[parts.body]))
            }
            (Format::Yaml, _) => (parse_yaml(text, 0..text.len(), limits), None),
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

/// NAME, if the path ends in `NAME.action.yaml` or `NAME.action.yml`.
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
