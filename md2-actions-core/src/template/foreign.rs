//! Placeholders of other products, which people bring along with their prompts.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{MAX_WARNINGS, Vocabulary};
use crate::{Code, Diagnostic};

static FOREIGN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$ARGUMENTS(?-u:\b)|\$\{(?:input:([^:}\n]+)[^}\n]*|file|selection|selectedText)\}")
        .expect("a valid pattern")
});

/// Warns of each such placeholder in a prompt. Commands are not checked: there, `$…` is a variable.
pub(super) fn warnings(prompt: &str, names: &Vocabulary) -> Vec<Diagnostic> {
    // Few prompts have one, and compiling the pattern would slow every start.
    if !prompt.contains("$ARGUMENTS") && !prompt.contains("${") {
        return Vec::new();
    }
    let mut seen = HashSet::new();
    let found = FOREIGN.captures_iter(prompt).filter(|found| seen.insert(found[0].to_owned()));
    let warning = |found: regex::Captures| {
        let (product, help) = match (&found[0], found.get(1)) {
            ("$ARGUMENTS", _) => ("Claude Code", "the typed text is `{{card-prompt}}`".into()),
            ("${file}", _) => ("VS Code", "the selected file is `{{card-file}}`".into()),
            (_, None) => ("VS Code", "pass the text as `{{card-prompt}}` or an arg".into()),
            (_, Some(input)) => {
                let input = input.as_str();
                let help = match names.declared(input) {
                    Some(meant) => format!("write `{{{{{meant}}}}}`"),
                    None => format!("declare it in `params`, and write `{{{{params.{input}}}}}`"),
                };
                ("VS Code", help)
            }
        };
        let message =
            format!("`{}` is {product}'s placeholder, and will stay as written", &found[0]);
        Diagnostic::warning(Code::UnknownPlaceholder, message).about(&found[0]).with_help(help)
    };
    found.take(MAX_WARNINGS).map(warning).collect()
}
