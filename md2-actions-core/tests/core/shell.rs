//! In a command, a value is text or the command does not load.

use md2_actions_core::CommandLine;
use serde_json::json;

use crate::support::{clean, command, load, problems, yaml};

/// The command `line`, with `values` for each `@`.
fn fill(line: &str, values: &[&str]) -> CommandLine {
    fill_for("sh", line, values)
}

fn fill_for(shell: &str, line: &str, values: &[&str]) -> CommandLine {
    let action = clean(script(shell, line));
    action.template().unwrap().command_line(|_| values.iter().map(|&it| it.into()).collect())
}

fn script(shell: &str, line: &str) -> (String, String) {
    let line = line.replace('@', "{{data}}");
    match shell {
        "sh" => command("a", json!({ "command": line })),
        _ => yaml("a", &json!({ "command": line, "shell": shell }).to_string()),
    }
}

/// In each of these, zsh would run the `$(…)` of a value like `PATH[$(…)]`.
const ZSH_ARITHMETIC: [&str; 22] = [
    "function f { return @; }",
    "if [[ -n a ]] exit @",
    "2>/dev/null printf %d @",
    "print -f%d @",
    "printf $format @",
    "export COLUMNS=\"@\"",
    "[[ -t @ ]]",
    "[ -v @ ]",
    "echo $é[@]",
    "echo $list[@]",
    "echo \"$#list[1][@]\"",
    "cat <<E\n$1[@]\nE",
    "printf %d @",
    "LC_ALL=C printf '%s: %-5.1f' a \"@\"",
    "builtin printf '%*s' @ a",
    "print -rf %x @",
    "repeat @ echo a",
    "repeat 2 exit @",
    "if true; then return @; fi",
    "case a in a) shift @;; esac",
    "integer n=@",
    "echo *([@])",
];

#[test]
fn zsh_has_more_places_where_a_value_might_not_stay_text() {
    for line in ZSH_ARITHMETIC {
        assert_eq!(problems(&load([script("zsh", line)])), "unsafe-placeholder command", "{line}");
        assert_eq!(problems(&load([script("bash", line)])), "", "{line}");
    }
    for line in
        ["repeat 2 echo exit @", "printf %d 1 >@; printf '%%d %s' a%20file @", "l=(@); echo $l[1]@"]
    {
        assert_eq!(problems(&load([script("zsh", line)])), "", "{line}");
    }
}

#[test]
fn places_where_a_value_might_not_stay_text_are_refused() {
    let lines = [
        "echo $((@ + 1))",
        "echo \"$(( (1) + $(echo '@') ))\"",
        "echo $(\\\n(@))",
        "((n = @))",
        "for ((i = 0; i < @; i++)); do :; done",
        "echo $[@]",
        "[[ @ -gt 1 ]]",
        "if [[ -n x && ( 1 -eq \"@\" ) ]]; then :; fi",
        "[[ -v @ ]]",
        "list[@]=1",
        "list=([@]=1)",
        "echo ${name:-@}",
        "echo \"${name#\"@\"}\"",
        "echo $'@'",
        "echo \"`echo @`\"",
        "cat <<@\nx",
        "cat <<'E@'\nx",
        "cat <<E\n$((@))\nE",
        "cat <<E\n`@`\nE",
        "echo x >&@",
        "echo x 2>& \"@\"",
        "echo $@",
        "echo \\@",
    ];
    for line in lines {
        let catalog = load([command("a", json!({ "command": line.replace('@', "{{data}}") }))]);
        assert_eq!(problems(&catalog), "unsafe-placeholder command", "{line}");
    }
}

#[test]
fn no_value_is_part_of_the_code() {
    let script = fill("say @ \"@\" '@' # @", &["secret"]).posix();
    assert_eq!(
        script.code,
        r#"say "${MD2_VALUE_0}" "${MD2_VALUE_1}" ''"${MD2_VALUE_2}"'' # {{data}}"#
    );
    assert_eq!(script.variables[2], ("MD2_VALUE_2".into(), "secret".into()));
}

#[test]
fn the_readable_form_quotes_in_place() {
    assert_eq!(fill("ls @", &["a.md", "it's"]).to_string(), r"ls a.md 'it'\''s'");
    assert_eq!(fill("say \"@\"", &["$5 \"x\""]).to_string(), r#"say "\$5 \"x\"""#);
}

#[cfg(unix)]
mod running {
    use std::process::{Command, Stdio};

    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::TestRunner;

    use super::{fill, fill_for};
    use crate::support::seeded;

    /// Commands, and what they print with `@` for the value.
    const POSITIONS: &[(&str, &str)] = &[
        ("printf '[%s]' @", "[@]"),
        ("printf '[%s]' a@b@", "[a@b@]"),
        ("printf '[%s]' \"it's @\"", "[it's @]"),
        ("printf '[%s]' '\"$x @'", "[\"$x @]"),
        ("printf '[%s]' \"$@\" \"\\@\" '\\@' \\\\@", "[$@][\\@][\\@][\\@]"),
        ("x=a; printf '[%s]' $x@ \"${x}@\" $((1 << 2))@", "[a@][a@][4@]"),
        ("v=@; export w=@; printf '[%s]' \"$v\" \"$w\"", "[@][@]"),
        ("set -- a; f() { printf '[%s]' @; }; f b", "[@]"),
        ("IFS=a; printf '[%s]' @ 2>&1 @", "[@][@]"),
        ("# it's @\nprintf '[%s]' a#'@'", "[a#@]"),
        ("printf '[%s]' `echo \"'\"` \\\n@", "['][@]"),
        ("printf '[%s]' \"$(printf %s. @ \"@\" '@')@\"", "[@.@.@.@]"),
        ("printf '[%s]' \"$(case a in b) ;; a) printf %s. @;; esac) @\"", "[@. @]"),
        ("printf '[%s]' \"$(case a in (a) (printf %s. @);; esac) '@'\"", "[@. '@']"),
        ("case x@ in x@) echo same;; *) echo other;; esac", "same\n"),
        ("cat <<E\n@\n'@' \"@\" $@ \\@\nE", "@\n'@' \"@\" $@ \\@\n"),
        ("cat <<-E\n\t@\n\t$(printf %s. @)\n\tE\nprintf %s @", "@\n@.\n@"),
        ("cat <<'E'\n$x `y` \\\n@ \\@\nMD2_END\nE\nprintf %s @", "$x `y` \\\n@ \\@\nMD2_END\n@"),
        ("cat <<A; cat <<\\B; printf %s @\nit's @\nA\n$@\nB", "it's @\n$@\n@"),
        ("printf %s \"$(cat <<E\n@.\nE\n)@\"", "@.@"),
    ];

    /// Code that prints what the command at `%` prints.
    const WRAPPERS: &[&str] = &[
        "%",
        "(\n%\n)",
        "if true; then\n%\nfi | cat",
        "out=\"$(\n%\necho .)\"; printf %s \"${out%.}\"",
    ];

    fn run(shell: &str, line: &str, values: &[&str]) -> String {
        let script = fill(line, values).posix();
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("for-globs"), "").unwrap();
        let mut command = Command::new(shell);
        command.args(["-c", &script.code]).envs(script.variables).current_dir(&folder);
        let output = command.stdin(Stdio::null()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{shell}: {}", script.code);
        String::from_utf8(output.stdout).unwrap()
    }

    fn values_arrive_unchanged(shell: &str, cases: u32) {
        let pieces =
            ["$(echo ran)", "`echo ran`", "; echo ran", "\nE\n", "{{data}}", "$x", "~", "*"];
        let piece =
            prop_oneof![select(pieces.to_vec()).prop_map(String::from), "[\t\n -~é🙂]{0,4}"];
        let value = prop::collection::vec(piece, 0..5).prop_map(|pieces| pieces.concat());
        let inputs = (value, select(WRAPPERS));
        TestRunner::new(seeded(cases))
            .run(&inputs, |(value, wrapper)| {
                for (line, expected) in POSITIONS {
                    let printed = run(shell, &wrapper.replacen('%', line, 1), &[&value]);
                    prop_assert_eq!(printed, expected.replace('@', &value), "{}: {}", shell, line);
                }
                Ok(())
            })
            .unwrap();
    }

    #[test]
    fn any_value_arrives_unchanged() {
        values_arrive_unchanged("sh", 24);
    }

    #[test]
    #[ignore = "needs dash and bash"]
    fn any_value_arrives_unchanged_in_dash_and_bash() {
        values_arrive_unchanged("dash", 100);
        values_arrive_unchanged("bash", 100);
    }

    #[test]
    #[ignore = "needs bash and zsh"]
    fn a_named_shell_keeps_values_text_and_stops_at_a_failing_pipe() {
        let value = "PATH[$(echo ran >&2)] `echo ran` 'é' \"*\"\nMD2_END\n\\";
        for shell in ["bash", "zsh"] {
            let run = |line| {
                let script = fill_for(shell, line, &[value]).posix();
                let mut command = Command::new("sh");
                command.args(["-c", &script.code]).envs(script.variables).output().unwrap()
            };
            for (line, expected) in POSITIONS {
                let output = run(line);
                assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{shell}: {line}");
                let printed = String::from_utf8_lossy(&output.stdout);
                assert_eq!(printed, expected.replace('@', value), "{shell}: {line}");
            }
            let output = run("false | true; echo on");
            assert_eq!((output.status.code(), output.stdout), (Some(1), Vec::new()), "{shell}");
        }
    }

    #[test]
    #[ignore = "needs dash and bash"]
    fn bash_keeps_values_text_in_its_own_syntax() {
        let value = "a[$(echo ran >&2)] *";
        let rows = [
            ("[[ @ == @ && 1 -eq 1 ]] && printf %s @", "@"),
            ("[[ anything == @ ]] || cat <<< @", "@\n"),
            ("list=(@ b); printf %s \"${list[0]}\" $'\\'' @", "@'@"),
            ("cat <(printf %s @)", "@"),
        ];
        for (line, expected) in rows {
            assert_eq!(run("bash", line, &[value]), expected.replace('@', value), "{line}");
        }
    }

    #[test]
    fn bare_each_value_is_one_argument() {
        let rows: [(_, &[_], _); 6] = [
            ("set -- @; echo $#", &[], "0\n"),
            ("set -- @; echo $#", &[""], "1\n"),
            ("set -- \"@\"; echo $#", &[], "1\n"),
            ("printf '[%s]' @", &["a b", "c"], "[a b][c]"),
            ("printf '[%s]' \"@\"", &["a b", "c"], "[a b\nc]"),
            ("v=@; printf '[%s]' \"$v\"", &["a", "b"], "[a\nb]"),
        ];
        for (line, values, expected) in rows {
            assert_eq!(run("sh", line, values), expected, "{line}");
        }
    }
}
