//! The prompts that people have written for other products.
//!
//! This file uses only the public API. A test compiles it outside the crate.

use md2_actions_core::format::{Definition, Markdown, Pieces, Reader, Source};
use md2_actions_core::{Code, Diagnostic, Placeholder, Refusal};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

const TYPED_TEXT: &str = "$ARGUMENTS";
const SKILL_FOLDER: &str = "${CLAUDE_SKILL_DIR}";
const INPUT: &str = "${input:";
/// An `${input:` with no `}` within this many bytes is taken as plain text.
const LONGEST_INPUT_BYTES: usize = 4096;

/// A [`Reader`] that makes an agent action of each prompt file of another product.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Import {
    /// `.claude/commands/**/*.md`, as `command/<path>`.
    ClaudeCommands,
    /// `{.claude,.agents,.github}/skills/*/SKILL.md`, as `skill/<folder>`.
    Skills,
    /// `.github/prompts/*.prompt.md`, as `prompt/<name>`.
    VscodePrompts,
}

impl Import {
    /// What a file's id starts with, and what its name ends with.
    fn marks(self) -> (&'static str, &'static str) {
        match self {
            Self::ClaudeCommands => ("command", ".md"),
            Self::Skills => ("skill", "/SKILL.md"),
            Self::VscodePrompts => ("prompt", ".prompt.md"),
        }
    }

    fn stem(self, name: &str) -> Option<&str> {
        let suffix = self.marks().1;
        let (stem, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
        let is_deep = stem.contains('/') && self != Self::ClaudeCommands;
        Some(stem.trim())
            .filter(|stem| end.eq_ignore_ascii_case(suffix) && !stem.is_empty() && !is_deep)
    }
}

impl Reader for Import {
    fn folders(&self) -> Vec<&str> {
        match self {
            Self::ClaudeCommands => vec![".claude/commands"],
            Self::Skills => vec![".claude/skills", ".agents/skills", ".github/skills"],
            Self::VscodePrompts => vec![".github/prompts"],
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::ClaudeCommands => usize::MAX,
            Self::Skills => 1,
            Self::VscodePrompts => 0,
        }
    }

    fn claims(&self, name: &str) -> bool {
        self.stem(name).is_some()
    }

    fn read(&self, source: &Source) -> Result<Vec<Definition>, Refusal> {
        let Markdown { fields, header, body, .. } = Markdown::parse(source.text);
        let mut warnings = body_warnings(source.text, body.start);
        let mut fields = fields.unwrap_or_else(|refusal| {
            warnings.extend(refusal.diagnostics.into_iter().map(header_warning));
            loose_fields(&source.text[header])
        });
        let description = match fields.remove("description") {
            Some(Value::String(text)) => text.trim().to_owned(),
            None | Some(Value::Null) => String::new(),
            Some(other) => other.to_string(),
        };
        let mut text = source.text[body].trim().replace("\r\n", "\n");
        if text.is_empty() {
            let message =
                "the file has no body, so the agent gets only its description and the typed text";
            warnings.push(Diagnostic::warning(Code::MissingField, message));
            text = format!("{description} {TYPED_TEXT}").trim_start().into();
        }
        let folder = source.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let Prompt { pieces, params, .. } = Prompt::read(*self, folder, &text);
        let name = self.stem(source.name).unwrap_or_default();
        let id = format!("{}/{name}", self.marks().0);
        let own = json!({ "id": id, "label": name, "description": description, "params": params });
        let mut definition = Definition::new(own).prompt(pieces);
        for (key, value) in fields {
            definition = definition.extra(key, value);
        }
        Ok(vec![warnings.into_iter().fold(definition, Definition::report)])
    }
}

fn header_warning(fault: Diagnostic) -> Diagnostic {
    let message = format!("{}; the body still loads", fault.message);
    let warning = Diagnostic::warning(fault.code, message).with_optional_help(fault.help);
    warning.with_span(fault.span.unwrap_or_default())
}

/// The `key: text` lines of a header that is not YAML, as with `argument-hint: [a] [b]`.
fn loose_fields(header: &str) -> Map<String, Value> {
    let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    let lines = header.lines().filter_map(|line| line.split_once(": "));
    lines
        .filter(|(key, _)| is_key(key))
        .map(|(key, text)| (key.into(), text.trim().into()))
        .collect()
}

/// Warns once about each feature in the body that only the prompt's own product expands.
fn body_warnings(text: &str, body_start: usize) -> Vec<Diagnostic> {
    let body = &text[body_start..];
    let starts_command = |&at: &usize| {
        let line = body[at + 2..].split(['\n', '`']).next().unwrap_or_default();
        // A `!` that ends a Markdown code span, as in `!` or `a!`, starts no command.
        !body[..at].ends_with(|c: char| c == '`' || c.is_alphanumeric()) && !line.trim().is_empty()
    };
    let command = body.match_indices("!`").map(|(at, _)| at).find(starts_command);
    let findings = [
        (command, 2, "a command in a prompt is never run, and stays as written"),
        (
            body.find("$ARGUMENTS["),
            11,
            "the typed text is not split, so this is all of it and the index",
        ),
    ];
    let warning = |(at, length, message): (Option<usize>, usize, &str)| {
        let start = body_start + at?;
        Some(Diagnostic::warning(Code::Unsupported, message).with_span(start..start + length))
    };
    findings.into_iter().filter_map(warning).collect()
}

struct Prompt<'a> {
    import: Import,
    folder: &'a str,
    pieces: Pieces,
    params: Vec<Value>,
    param_ids: std::collections::HashSet<&'a str>,
}

impl<'a> Prompt<'a> {
    fn read(import: Import, folder: &'a str, mut rest: &'a str) -> Self {
        let (pieces, params, param_ids) = Default::default();
        let mut prompt = Self { import, folder, pieces, params, param_ids };
        if import == Import::Skills {
            prompt.pieces.push_text("The folder of this skill, where its relative paths start: ");
            prompt.add_folder();
            prompt.pieces.push_text("\n\n");
        }
        while let Some(dollar) = rest.find('$') {
            prompt.pieces.push_text(&rest[..dollar]);
            rest = &rest[dollar..];
            let length = prompt.add_variable(rest).unwrap_or_else(|| {
                prompt.pieces.push_text("$");
                1
            });
            rest = &rest[length..];
        }
        prompt.pieces.push_text(rest);
        prompt
    }

    /// Adds the skill's folder in the main repository, since a worktree lacks an uncommitted skill.
    fn add_folder(&mut self) {
        self.pieces.push_placeholder(Placeholder::RepositoryFolder, ".");
        self.pieces.push_text(&format!("/{}", self.folder));
    }

    /// Adds the variable that `rest` starts with, if it does, and returns its length.
    fn add_variable(&mut self, rest: &'a str) -> Option<usize> {
        let (placeholder, written) = match self.import {
            _ if rest.starts_with(TYPED_TEXT) => (Placeholder::CardPrompt, TYPED_TEXT),
            Import::Skills if rest.starts_with(SKILL_FOLDER) => {
                self.add_folder();
                return Some(SKILL_FOLDER.len());
            }
            Import::VscodePrompts if rest.starts_with(INPUT) => {
                let end = rest.bytes().take(LONGEST_INPUT_BYTES).position(|byte| byte == b'}')?;
                (self.add_param(&rest[INPUT.len()..end]), &rest[..=end])
            }
            Import::VscodePrompts => {
                let selection = || Placeholder::Context("selection".into());
                let known = [
                    (Placeholder::CardFile, "${file}"),
                    (selection(), "${selection}"),
                    (selection(), "${selectedText}"),
                    (Placeholder::WorktreeFolder, "${workspaceFolder}"),
                ];
                known.into_iter().find(|(_, written)| rest.starts_with(written))?
            }
            _ => return None,
        };
        self.pieces.push_placeholder(placeholder, written);
        Some(written.len())
    }

    /// Reads `NAME` or `NAME:hint`.
    fn add_param(&mut self, input: &'a str) -> Placeholder {
        let (name, hint) = input.split_once([':', '=', '|']).unwrap_or((input, ""));
        let id = Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or("input");
        if self.param_ids.insert(id) {
            // The syntax cannot mark an input as optional, so look for that word in its hint.
            let is_required = !hint.to_lowercase().contains("optional");
            let mut param = json!({ "id": id, "type": "text", "required": is_required });
            if !hint.trim().is_empty() {
                param["placeholder"] = hint.trim().into();
            }
            self.params.push(param);
        }
        Placeholder::Param(id.into())
    }
}
