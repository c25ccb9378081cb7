//! Files and keys of other products, which people bring along with their prompts.

use crate::{Code, Diagnostic};

const OTHER_FILES: [(&str, &str); 6] = [
    ("prompt", "a Dotprompt file"),
    ("prompty", "a Prompty file"),
    ("mdc", "a Cursor rule"),
    ("toml", "TOML"),
    ("yaml", "YAML"),
    ("yml", "YAML"),
];

const TOOLS_HELP: &str = "here, limit tools with `toolScope`, `mcpTools` or `customTools`";

/// Each key, the product that it belongs to, and what to write here instead.
const OTHER_KEYS: [(&str, &str, &str); 9] = [
    ("allowed-tools", "Claude Code", TOOLS_HELP),
    ("argument-hint", "Claude Code", "here, declare `args`"),
    ("disable-model-invocation", "Claude Code", "leave it out"),
    ("user-invocable", "Claude Code", "here, use `hidden`"),
    ("tools", "VS Code", TOOLS_HELP),
    ("mode", "VS Code", "here, choose an `agent`"),
    ("applyTo", "VS Code", "here, use `fileExtensions` or `appliesTo`"),
    ("globs", "Cursor", "here, use `fileExtensions` or `appliesTo`"),
    ("alwaysApply", "Cursor", "here, text for every Markdown action goes in MDLANG.md"),
];

pub(crate) fn is_test_file(name: &str) -> bool {
    let ends_in = |ending: &str| {
        let start = name.len().saturating_sub(ending.len());
        name.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes())
    };
    ends_in(".test.yaml") || ends_in(".test.yml")
}

/// A warning for a file that looks meant to be an action, in a format that nothing reads.
pub(crate) fn unread_file(name: &str) -> Option<Diagnostic> {
    let (_, extension) = name.rsplit_once('.')?;
    let (_, format) =
        OTHER_FILES.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known))?;
    let message = format!("this is {format}, which is not read as an action");
    let help = match *format {
        "YAML" if is_test_file(name) => return None,
        "YAML" => "if it is one, end its name in `.action.yaml`",
        _ => "write it as a `.action.yaml`, `.md` or `.json` action, or move it out of this folder",
    };
    Some(Diagnostic::warning(Code::UnreadFile, message).with_help(help))
}

/// Help for a top-level key that belongs to another product.
pub(super) fn help_for_key(name: &str) -> Option<String> {
    let (_, product, advice) = OTHER_KEYS.iter().find(|(key, ..)| *key == name)?;
    Some(format!("that is a key of {product}; {advice}"))
}

/// Our name for a key that people know from CI workflow files.
pub(super) fn synonym(name: &str) -> Option<&'static str> {
    Some(match name {
        "run" | "script" => "command",
        "action" | "uses" => "use",
        "allowed_tools" | "allowedTools" => "allow",
        "denied_tools" | "disallowedTools" => "deny",
        "name" => "label",
        "when" => "if",
        "working-directory" => "cwd",
        _ => return None,
    })
}
