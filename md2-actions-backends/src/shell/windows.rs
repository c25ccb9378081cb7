//! Commands on Windows. `cmd` cannot quote every value safely, so values that it could misread are
//! refused.

use md2_actions_core::CommandLine;
use md2_actions_runner::Unsupported;

pub(super) fn check(line: &CommandLine) -> Result<(), Unsupported> {
    let is_risky = |c: &char| c.is_control() || "\"%!^&|<>()".contains(*c);
    match line.values().flat_map(str::chars).find(is_risky) {
        Some(c) => Err(Unsupported::new(format!(
            "a value holds {c:?}, which `cmd` would not treat as text"
        ))),
        None => Ok(()),
    }
}

/// The line with each value in double quotes: its own, or those that the author put around it.
fn render(line: &CommandLine) -> String {
    // No checked value or JSON-borne command holds a NUL, so it can mark the places.
    let mut slots = Vec::new();
    let marked = line.render(|values| {
        slots.push(values.to_vec());
        "\0".into()
    });
    let mut pieces = marked.split('\0');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for (values, following) in slots.iter().zip(pieces) {
        // Backslashes before a quote escape it for the program that splits the line.
        let before_quote =
            |value: &str| format!("{value}{}", &value[value.trim_end_matches('\\').len()..]);
        text += &match (text.matches('"').count() % 2 == 1, following.starts_with('"')) {
            (true, true) => before_quote(&values.join(" ")),
            (true, false) => values.join(" "),
            _ => values
                .iter()
                .map(|value| format!("\"{}\"", before_quote(value)))
                .collect::<Vec<_>>()
                .join(" "),
        };
        text += following;
    }
    text
}

#[cfg(windows)]
pub(super) fn command(line: &CommandLine) -> std::io::Result<(tokio::process::Command, ())> {
    let mut command = tokio::process::Command::new("cmd");
    command.args(["/d", "/s", "/c"]).raw_arg(format!("\"{}\"", render(line)));
    Ok((command, ()))
}

/// Does nothing: on Windows, writing to a closed pipe does not end a process.
#[cfg(windows)]
pub(super) fn discard(_: std::process::Stdio) {}

#[cfg(test)]
mod tests {
    use md2_actions_core::{Catalog, CommandLine, Host};
    use serde_json::json;

    fn line(command: &str, value: &str) -> CommandLine {
        let action = json!({ "id": "a", "label": "A", "description": "A", "type": "command", "command": command });
        let catalog = Catalog::from_texts(Host::new(), [("a.json", action.to_string())]);
        catalog.find("a").unwrap().template().unwrap().command_line(|_| vec![value.into()])
    }

    #[test]
    fn a_value_ends_up_in_one_pair_of_quotes() {
        assert_eq!(
            super::render(&line("dir {{card-title}}", r"C:\my work\")),
            r#"dir "C:\my work\\""#
        );
        assert_eq!(
            super::render(&line(r#"echo "a {{card-title}} c""#, "b b")),
            r#"echo "a b b c""#
        );
    }

    #[test]
    fn a_value_that_cmd_could_run_is_refused() {
        for value in ["a & b", "%PATH%", "a\"b", "a\nb", "a | b", "!x!"] {
            assert!(super::check(&line("echo {{card-title}}", value)).is_err(), "{value}");
        }
        assert!(super::check(&line("echo {{card-title}}", "Fix the café's menu")).is_ok());
    }
}
