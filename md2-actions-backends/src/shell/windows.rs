//! Commands on Windows. `cmd` cannot quote every value safely, so values that it could misread are
//! refused.

use md2_actions_core::CommandLine;
use md2_actions_plugin::Unsupported;

pub(super) fn check(line: &CommandLine) -> Result<(), Unsupported> {
    let is_risky = |c: &char| c.is_control() || "\"%!^&|<>()".contains(*c);
    match line.values().flat_map(str::chars).find(is_risky) {
        Some(c) => Err(Unsupported::new(format!(
            "a value holds {c:?}, which `cmd` would not treat as text"
        ))),
        None if line.stops_at_failure() => check_lines(&with_values(line)),
        None => Ok(()),
    }
}

/// `cmd /c` takes one line, so the lines of a script are joined. This refuses what that would change.
fn check_lines(script: &str) -> Result<(), Unsupported> {
    let mut has_set = false;
    for line in commands(script) {
        let mut unquoted = line.split('"').step_by(2);
        let is_whole = !line.ends_with('^') && line.matches('"').count().is_multiple_of(2);
        // `cmd` expands all of a joined line's variables before it runs the first `set`.
        if !is_whole
            || unquoted.any(|text| text.contains(['(', ')']))
            || (has_set && line.contains('%'))
        {
            return Err(Unsupported::new(format!(
                "`cmd` cannot run `{line}` as one of several lines: put them in a `.cmd` file"
            )));
        }
        has_set |= starts_with_word(line, "set");
    }
    Ok(())
}

/// The lines of a script that are neither blank nor comments.
fn commands(script: &str) -> impl Iterator<Item = &str> {
    let is_comment = |line: &str| line.starts_with("::") || starts_with_word(line, "rem");
    script.lines().map(str::trim).filter(move |line| !line.is_empty() && !is_comment(line))
}

fn starts_with_word(line: &str, word: &str) -> bool {
    let first = line.trim_start_matches('@').split_whitespace().next();
    first.is_some_and(|first| first.eq_ignore_ascii_case(word))
}

/// The one line for `cmd /c`.
fn render(line: &CommandLine) -> String {
    let text = with_values(line);
    if !line.stops_at_failure() {
        return text;
    }
    commands(&text).map(|command| format!("({command})")).collect::<Vec<_>>().join(" && ")
}

/// The line with each value in double quotes: its own, or those that the author put around it.
fn with_values(line: &CommandLine) -> String {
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

    fn script(command: &str) -> CommandLine {
        let catalog = Catalog::from_values(Host::new(), [json!({ "id": "a", "command": command })]);
        catalog.find("a").unwrap().template().unwrap().command_line(|_| vec!["a b".into()])
    }

    #[test]
    fn a_line_runs_only_if_those_before_it_succeeded() {
        let lines = script("REM Builds.\r\ncd {{card-title}}\r\n\r\nmake || echo \"(no)\"\r\n");
        assert!(super::check(&lines).is_ok());
        assert_eq!(super::render(&lines), r#"(cd "a b") && (make || echo "(no)")"#);
    }

    #[test]
    fn lines_that_cannot_be_joined_are_refused() {
        for command in ["if exist a (\ndel a\n)", "make ^\nall", "set A=1\necho %A%"] {
            assert!(super::check(&script(command)).is_err(), "{command}");
        }
    }

    #[test]
    fn a_value_that_cmd_could_run_is_refused() {
        for value in ["a & b", "%PATH%", "a\"b", "a\nb", "a | b", "!x!"] {
            assert!(super::check(&line("echo {{card-title}}", value)).is_err(), "{value}");
        }
        assert!(super::check(&line("echo {{card-title}}", "Fix the café's menu")).is_ok());
    }
}
