//! The commands and settings that the manual shows.

use std::path::Path;

use crate::sandbox::Sandbox;

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn every_demo_command_works() {
    let sandbox = Sandbox::new();
    sandbox.copy_from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/demo"));
    let pages = [include_str!("../../README.md"), include_str!("../../docs/cli.md")];
    let lines = pages.into_iter().flat_map(|page| blocks(page, "sh")).flat_map(str::lines);
    let commands: Vec<_> =
        lines.filter_map(|line| Some(line.split_once(" -C examples/demo ")?.1)).collect();
    assert!(commands.len() >= 8, "{commands:?}");
    for command in commands {
        sandbox.shell(&format!("\"$0\" {command}"), 0);
    }
}

#[test]
fn the_demo_prints_what_the_readme_shows() {
    let sandbox = Sandbox::new();
    sandbox.copy_from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/demo"));
    let printed = sandbox.shell("\"$0\" run publish --card active/F_1.md 2>&1", 0).stdout;
    let without_times = |text: &str| {
        let lines = text.lines().filter(|line| !line.starts_with('▸'));
        lines.map(|line| line.split(", ").next().unwrap_or(line).to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        without_times(&printed),
        without_times(blocks(include_str!("../../README.md"), "text").next().unwrap())
    );
}

const FLOWS: &str = include_str!("../../docs/flows.md");

#[test]
fn the_guide_to_flows_runs_as_it_says() {
    let ship = include_str!("../../examples/demo/actions/ship.action.yaml");
    assert_eq!(blocks(FLOWS, "yaml").next(), Some(ship));
    let sandbox = Sandbox::new();
    sandbox.copy_from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/demo"));
    let (_copying, script) = blocks(FLOWS, "sh").next().unwrap().split_once('\n').unwrap();
    let printed = sandbox.shell(&script.replace("md2-actions ", "\"$0\" "), 4).stdout;
    for line in blocks(FLOWS, "text").next().unwrap().lines() {
        assert!(printed.lines().any(|it| it == line), "{line}\n{printed}");
    }
    let run = sandbox.json(&["history"], 0)["runs"][0]["runId"].take();
    sandbox.run(&["answer", run.as_str().unwrap(), "--yes"], 0);
    assert!(sandbox.read("active/F_1.md").contains("status: ready\n"));
    assert_eq!(sandbox.shell("git rev-list --count card/F_1", 0).stdout, "2\n");

    sandbox.yaml("values", blocks(FLOWS, "yaml").nth(1).unwrap());
    assert!(FLOWS.contains(&format!("gives `{}`", sandbox.json(&["run", "values"], 0)["output"])));
    sandbox.yaml("readme", blocks(include_str!("../../README.md"), "yaml").next().unwrap());
    assert_eq!(sandbox.json(&["check"], 0)["diagnostics"], serde_json::json!([]));
}

#[test]
fn the_guide_to_testing_passes_and_fails_as_it_says() {
    let (sandbox, page) = (Sandbox::new(), include_str!("../../docs/testing.md"));
    sandbox.copy_from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/demo"));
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
    let sandbox = Sandbox::new();
    sandbox.copy_from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/demo"));
    let replies =
        sandbox.run_with_input(&["serve"], blocks(page, "jsonl").next().unwrap(), 0).stdout;
    assert!(
        replies.contains("Publish release note") && !replies.contains("\"error\""),
        "{replies}"
    );
}

#[test]
fn the_guide_to_extending_quotes_short_whole_examples() {
    let page = include_str!("../../docs/extending.md");
    let examples =
        [include_str!("../../examples/sandbox.rs"), include_str!("../../examples/remote.rs")];
    let quoted: Vec<_> = blocks(page, "rs").collect();
    assert_eq!(quoted, examples.map(|code| code.split_once("\n\n").unwrap().1));
    assert!(blocks(page, "rust").chain(quoted).all(|code| code.lines().count() < 60));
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
