//! The commands and settings that the manual shows.

use std::path::Path;

use crate::sandbox::Sandbox;

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

const README: &str = include_str!("../../README.md");

fn demo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/demo"));
    sandbox
}

#[test]
fn the_demo_command_of_the_readme_works() {
    let first = blocks(README, "sh").next().unwrap().lines().next().unwrap();
    let (_cargo, arguments) = first.split_once(" -C examples/demo ").unwrap();
    let printed = demo().shell(&format!("\"$0\" {arguments}"), 0).stdout;
    assert!(printed.contains("The next version must be a major one."), "{printed}");
}

#[test]
fn the_workflow_of_the_readme_runs_as_it_says() {
    let ship = include_str!("../../examples/demo/actions/ship.action.yaml");
    assert_eq!(blocks(README, "yaml").next(), Some(ship));
    let sandbox = demo();
    let (_copying, script) = blocks(README, "sh").nth(1).unwrap().split_once('\n').unwrap();
    let script = format!("set -e\n{}", script.replace("md2-actions ", "\"$0\" "));
    let printed = sandbox.shell(&script, 4).stdout;
    for line in blocks(README, "text").next().unwrap().lines() {
        assert!(printed.lines().any(|it| it == line), "{line}\n{printed}");
    }
    sandbox.run(&["answer", "F_1", "--yes"], 0);
    assert!(sandbox.read("active/F_1.md").contains("status: ready\n"));
    assert_eq!(sandbox.shell("git rev-list --count card/F_1", 0).stdout, "2\n");
}

#[test]
fn the_guide_to_flows_runs_as_it_says() {
    let (sandbox, page) = (Sandbox::new(), include_str!("../../docs/flows.md"));
    sandbox.yaml("values", blocks(page, "yaml").nth(1).unwrap());
    assert!(page.contains(&format!("gives `{}`", sandbox.json(&["run", "values"], 0)["output"])));
}

#[test]
fn the_guide_to_testing_passes_and_fails_as_it_says() {
    let (sandbox, page) = (demo(), include_str!("../../docs/testing.md"));
    let file = blocks(page, "yaml").next().unwrap();
    sandbox.write("actions/proofread.test.yaml", file);
    sandbox.run(&["test", "proofread.test"], 0);
    sandbox.write("actions/proofread.test.yaml", file.replace("failed", "completed"));
    let printed = sandbox.run(&["test"], 1).stdout;
    assert!(printed.contains(blocks(page, "text").next().unwrap()), "{printed}");
}

#[test]
fn the_sample_settings_are_valid() {
    let pages = [
        include_str!("../../docs/mcp.md"),
        include_str!("../../docs/models.md"),
        include_str!("../../docs/projects.md"),
    ];
    let checker = md2_actions::schema::Checker::new(&md2_actions::settings_schema()).unwrap();
    for page in pages {
        let (sandbox, settings) = (Sandbox::new(), blocks(page, "json").next().unwrap());
        sandbox.write("md2-actions.json", settings);
        sandbox.run(&["check"], 0);
        assert_eq!(checker.check(&serde_json::from_str(settings).unwrap()), []);
    }
}

#[test]
fn the_protocol_page_names_every_message() {
    let (page, schema) =
        (include_str!("../../docs/protocol.md"), md2_actions::serve::protocol_schema());
    for name in ["methods", "callbacks", "notifications"]
        .into_iter()
        .flat_map(|group| schema[group].as_object().unwrap().keys())
    {
        assert!(page.contains(&format!("`{name}`")), "{name}");
    }
    let replies =
        demo().run_with_input(&["serve"], blocks(page, "jsonl").next().unwrap(), 0).stdout;
    assert!(
        replies.contains("Publish release note") && !replies.contains("\"error\""),
        "{replies}"
    );
}

#[test]
fn the_guide_to_editors_quotes_the_files_that_the_real_ones_are_tested_with() {
    let page = include_str!("../../docs/editors.md");
    for (language, file) in [
        ("yaml", include_str!("../../examples/demo/actions/text/sort-lines.action.yaml")),
        ("lua", include_str!("../../editors/neovim.lua")),
        ("toml", include_str!("../../editors/helix.toml")),
        ("json", include_str!("../../editors/mcp.json")),
    ] {
        assert_eq!(blocks(page, language).next(), Some(file));
    }
}

#[test]
fn the_tutorial_goes_as_it_says() {
    let (sandbox, mut printed) = (Sandbox::new(), String::new());
    let without_time = |line: &str| line.replace(|c: char| c.is_ascii_digit(), "");
    for block in include_str!("../../docs/tutorial.md").split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("yaml", text) => {
                sandbox.write(&format!("notes/{}", &text.lines().next().unwrap()[2..]), text)
            }
            ("sh", script) => {
                let script = script
                    .replace("mkdir notes && cd notes", "")
                    .replace("md2-actions ", "\"$0\" ");
                let exits = [("# This fails.", 1), ("# This waits.", 4)];
                let exit = exits
                    .iter()
                    .find(|(remark, _)| script.contains(remark))
                    .map_or(0, |exit| exit.1);
                printed = sandbox
                    .shell(&format!("set -e; mkdir -p notes; cd notes; exec 2>&1\n{script}"), exit)
                    .stdout;
            }
            (_, shown) => {
                for line in shown.lines().map(without_time) {
                    assert!(
                        printed.lines().any(|own| without_time(own) == line),
                        "{line}\n{printed}"
                    );
                }
            }
        }
    }
}
