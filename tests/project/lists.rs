//! The files of `--for-each`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, as_saved, column};

fn outputs(sandbox: &Sandbox, file: &str) -> Value {
    column(&sandbox.json(&["run", "a", "--for-each", file], 0)["runs"], "output")
}

#[test]
fn every_kind_of_list_gives_the_same_records() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "printf %s/%s {{data id}} {{data name}}");
    let (first, second) =
        (r#"{"id": "007", "name": "Zoë, \"Z\""}"#, r#"{"id": 89014103211118510720, "name": ""}"#);
    for (file, text) in [
        ("list.json", format!("[{first},\n{second}]\n")),
        ("list.jsonl", format!("{first}\n\n{second}\n")),
        ("lines.json", format!("{first}\n{second}")),
        ("list.CSV", "id, name\n007,\"Zoë, \"\"Z\"\"\"\n\n89014103211118510720,\n,\n".into()),
        ("list.csv", "id;name\n007;\"Zoë, \"\"Z\"\"\"\n89014103211118510720;\n".into()),
        ("list.tsv", "id\tname\n007\tZoë, \"Z\"\n89014103211118510720\t\n".into()),
    ] {
        for saved in as_saved(&text) {
            sandbox.write(file, saved);
            assert_eq!(
                outputs(&sandbox, file),
                json!(["007/Zoë, \"Z\"", "89014103211118510720/"]),
                "{file}"
            );
        }
    }
}

#[test]
fn a_record_reaches_a_command_as_it_was_written() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "printf %s {{data}}");
    sandbox
        .write("list.json", r#"["a \"1e999\".txt", -12, 2.50, 0.12345678901234567890123, 1e999]"#);
    let expected = json!(["a \"1e999\".txt", "-12", "2.5", "0.12345678901234567890123", "1e999"]);
    assert_eq!(outputs(&sandbox, "list.json"), expected);
}

#[test]
fn a_faulty_list_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "true");
    for (file, text, cause) in [
        ("a.csv", "id,id\n1,2\n", "two columns are called `id`"),
        ("a.csv", "id,name\n1,a\n2\n", "line 3 has 1 cells"),
        ("a.csv", "id,name\n1,\"a\n2,b\n", "line 2 has a quote that is never closed"),
        ("a.jsonl", "{}\n{\n", "line 3"),
        ("a.txt", "id,name\n", "`.csv`"),
        ("a.json", " ", "empty"),
    ] {
        sandbox.write(file, text);
        let said = sandbox.run(&["run", "a", "--for-each", file], 2).stderr;
        assert!(said.contains(cause) && said.contains(file), "{said}");
    }
}

#[test]
fn resuming_one_record_says_how_to_run_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "test {{data}} != 2 || test -f once || { touch once; kill -9 $PPID; }");
    sandbox.write("list.json", "[1, 2, 3]");
    sandbox.shell("\"$0\" run a --for-each list.json; true", 0);
    let run = sandbox.json(&["history"], 0)["runs"][0]["runId"].take();
    assert!(sandbox.run(&["resume", run.as_str().unwrap()], 0).stderr.contains("--start 2"));
}
