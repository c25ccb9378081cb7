//! Placeholders in prompts.

use serde_json::json;

use crate::support::{agent, clean, load, markdown, problems};

const DECLARED: &str = "args: [{name: tag, type: string}]\nparams: [{id: tone, type: text}]";

#[test]
fn each_name_resolves() {
    let rows = [
        ("this-card", "CardFile"),
        (" card-file ", "CardFile"),
        ("card-title", "CardTitle"),
        ("card-prompt", "CardPrompt"),
        ("repository-folder", "RepositoryFolder"),
        ("project-folder", "ProjectFolder"),
        ("active-cards-folder", "ActiveCardsFolder"),
        ("releases-folder", "ReleasesFolder"),
        ("worktree-folder", "WorktreeFolder"),
        ("parent-node", r#"Context("parent-node")"#),
        ("paths", "Paths"),
        ("paths[2]", "Path(2)"),
        ("pathCount", "PathCount"),
        ("args.tag", r#"Arg("tag")"#),
        ("params.tone", r#"Param("tone")"#),
        ("version", r#"Param("version")"#),
        ("data", r#"Data("")"#),
        ("data user.0", r#"Data("user.0")"#),
        ("steps.md2.custom-prompt.output", r#"Step { action: "md2.custom-prompt", path: "" }"#),
    ];
    let header = format!("{DECLARED}\nuserInput: {{type: version}}");
    for (name, expected) in rows {
        let action = clean(markdown("a", &header, &format!("{{{{{name}}}}}")));
        assert_eq!(action.template().unwrap().render(|it| vec![format!("{it:?}")]), expected);
    }
}

#[test]
fn one_pass_fills_known_names_and_leaves_the_rest() {
    let rows = [
        (r"\{{data}} {{{data}}}", r"\<{{data}}> {<{{data}}>}"),
        ("{{ {{data}} }}", "{{ <{{data}}> }}"),
        ("{{.Path}} {{user}} {data} {{data", "{{.Path}} {{user}} {data} {{data"),
    ];
    for (prompt, expected) in rows {
        let action = clean(markdown("a", "", prompt));
        assert_eq!(action.template().unwrap().render(|_| vec!["<{{data}}>".into()]), expected);
    }
}

#[test]
fn several_values_get_a_line_each() {
    let action = clean(markdown("a", "", "{{paths}}"));
    assert_eq!(action.template().unwrap().render(|_| vec!["a".into(), "b".into()]), "a\nb");
}

#[test]
fn a_name_that_looks_meant_is_a_warning_and_stays() {
    let rows = [
        ("{{cardFile}}", "did you mean `card-file`?"),
        ("{{rootProjectFolder}}", "use `project-folder`"),
        ("{{version}}", "declare it in `userInput`"),
        ("{{args.name}}", "declare it in `args`"),
        ("{{params.tome}}", "did you mean `tone`?"),
        ("{{arg.tag}}", "did you mean `args.tag`?"),
        ("{{data.user}}", "did you mean `data user`?"),
        (
            "{{steps.a}}",
            "after `steps.ID.`, write `output`, `output.PATH`, `stdout`, `stderr`, `exitCode`, `error`, `status` or `changedFiles`",
        ),
    ];
    for (prompt, help) in rows {
        let catalog = load([markdown("a", DECLARED, prompt)]);
        assert_eq!(catalog.diagnostics()[0].help.as_deref(), Some(help));
        assert_eq!(catalog.get("a").unwrap().template().unwrap().render(|_| vec![]), prompt);
    }
}

#[test]
fn a_step_must_exist_and_declare_the_field() {
    let rows = [
        ("{{steps.typed.output.0.n}} {{steps.typed.output.0.extra.any.1}}", ""),
        ("{{steps.typed.output.n}}", "unknown-placeholder prompt"),
        ("{{steps.plain.output.n}}", "unknown-placeholder prompt"),
        ("{{steps.gone.output}} {{steps.gone.output}}", "unknown-action prompt"),
    ];
    let output =
        "output: {type: array, items: [{name: n, type: number}, {name: extra, type: object}]}";
    for (prompt, expected) in rows {
        let files =
            [markdown("a", "", prompt), markdown("typed", output, "p"), agent("plain", json!({}))];
        assert_eq!(problems(&load(files)), expected, "{prompt}");
    }
}
