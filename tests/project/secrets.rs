//! Who gets a secret, and where it never shows.

use crate::sandbox::Sandbox;

const WORD: &str = "plum-tree-4711";

/// Runs the program with the secret `WORD` set, and checks that it neither prints nor stores it.
#[track_caller]
fn run_with(sandbox: &Sandbox, variables: &str, command: &str, exit: i32) -> String {
    let ran = sandbox.shell(&format!("{variables} \"$0\" {command}"), exit);
    let stored = sandbox.shell("cat .md2-actions/runs/*.*", 0).stdout;
    let all = [ran.stdout, ran.stderr, stored].concat();
    assert!(!all.contains(WORD), "{all}");
    all
}

#[track_caller]
fn run(sandbox: &Sandbox, command: &str, exit: i32) -> String {
    run_with(sandbox, &format!("WORD={WORD}"), command, exit)
}

#[test]
fn a_secret_goes_only_to_the_steps_that_name_or_inherit_it() {
    let sandbox = Sandbox::new();
    sandbox.agent_program("echo agent:$WORD >>log");
    sandbox.yaml("used", "command: echo used:$WORD >>log");
    sandbox.yaml("other", "steps: [command: 'echo other:$WORD >>log', used]");
    sandbox.yaml("f", "steps: [prompt: Go, { secrets: [WORD], steps: [used] }, command: 'echo later:$WORD >>log']");
    run(&sandbox, "run other", 0);
    run(&sandbox, "run f", 0);
    assert_eq!(sandbox.read("log"), format!("other:\nused:\nagent:\nused:{WORD}\nlater:\n"));
}

#[test]
fn an_agent_keeps_its_login() {
    let sandbox = Sandbox::new();
    sandbox.agent_program("printf %s $OPENAI_API_KEY >login");
    sandbox.yaml("embed", "{ command: 'true', secrets: [OPENAI_API_KEY] }");
    sandbox.yaml("f", "prompt: Go");
    run_with(&sandbox, &format!("OPENAI_API_KEY={WORD}"), "run f", 0);
    assert_eq!(sandbox.read("login"), WORD);
}

#[test]
fn commands_get_the_true_value_after_a_wait_and_a_model_never_does() {
    // The second output is large enough to be stored apart.
    for padding in [0, 100_000] {
        let sandbox = Sandbox::new();
        sandbox.agent_program("cat >told");
        sandbox.yaml("keep", "{ args: [{ name: url, type: string }], steps: [ask: Go?, command: 'printf %s {{args.url}} >arg'] }");
        sandbox.yaml(
            "f",
            &format!(
                "secrets: [WORD]
steps:
  - {{ id: url, command: 'printf \"%{padding}s\" app:$WORD' }}
  - {{ use: keep, with: {{ url: '{{{{steps.url.output}}}}' }} }}
  - command: printf %s {{{{steps.url.output}}}}/{{{{card-prompt}}}} >conf
  - prompt: Is {{{{steps.url.output}}}} right?"
            )
            .replace("%0s", "%s"),
        );
        run(&sandbox, &format!("run f --prompt {WORD}"), 4);
        run(&sandbox, "answer last --yes", 0);
        assert_eq!(sandbox.read("arg").trim(), format!("app:{WORD}"));
        assert_eq!(sandbox.read("conf").trim(), format!("app:{WORD}/{WORD}"));
        assert!(sandbox.read("told").contains("app:[hidden] right?"));
    }
}

#[test]
fn a_step_fails_sooner_than_get_another_value_than_was_printed() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "secrets: [WORD]\nsteps: [{ id: a, command: echo $WORD }, ask: Go?, command: 'echo {{steps.a.output}} >conf']");
    run(&sandbox, "run f", 4);
    assert!(
        run_with(&sandbox, "WORD=rotated-since", "answer last --yes", 1).contains("held a secret")
    );
    assert_eq!(sandbox.read("conf"), "");
    run(&sandbox, "resume", 0);
    assert_eq!(sandbox.read("conf"), format!("{WORD}\n"));
}

#[test]
fn tokens_that_nobody_declared_and_the_strings_of_a_json_secret_are_hidden() {
    let sandbox = Sandbox::new();
    sandbox.yaml("env", "command: env; false");
    sandbox.yaml("json", "{ secrets: [ACCOUNT], command: 'printf %s \"$ACCOUNT\" | tr -d \" \"' }");
    assert!(
        run_with(&sandbox, &format!("SHOP_TOKEN={WORD}"), "run env", 1)
            .contains("SHOP_TOKEN=[hidden]")
    );
    run_with(&sandbox, &format!("ACCOUNT='{{ \"key\": \"{WORD}\" }}'"), "run json", 0);
}

#[test]
fn a_cut_leaves_no_part_of_a_secret() {
    let sandbox = Sandbox::new();
    sandbox.write("md2-actions.json", r#"{ "limits": { "outputBytes": 1000 } }"#);
    sandbox
        .yaml("f", "{ secrets: [WORD], command: 'for n in $(seq 300); do printf %s $WORD; done' }");
    let all = run(&sandbox, "run f --json", 0);
    assert!(all.contains("bytes cut") && !all.contains("plum") && !all.contains("-4711"), "{all}");
}

#[test]
fn only_their_owner_can_read_stored_runs() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "seq 30000");
    let listed = sandbox.shell(
        "umask 0; \"$0\" run a >/dev/null; ls -ld .md2-actions/runs/ .md2-actions/runs/*.*",
        0,
    );
    assert_eq!(
        Vec::from_iter(listed.stdout.lines().map(|line| &line[..10])),
        ["drwx------", "-rw-------", "-rw-------"]
    );
}

#[tokio::test]
async fn read_only_tools_read_no_private_file_unless_it_is_selected() {
    use md2_actions::backends::FileTools;
    use md2_actions::{ToolBackend, ToolCall};
    use serde_json::json;

    let sandbox = Sandbox::new();
    let key = format!("-----BEGIN RSA PRIVATE KEY-----\n{}\n", "A1b2".repeat(16));
    let private =
        [".env", "web/.ENV.local", "prod.env", ".git/config", "id_rsa", "server.pem", "link"];
    private[..6]
        .iter()
        .for_each(|file| sandbox.write(file, if *file == "server.pem" { &key } else { "A1b2" }));
    sandbox.shell("ln -s .env link && echo A1b2 >.env.example && echo A1b2 >notes", 0);
    let call = async |name: &str, input, selected: &str| {
        let mut call = ToolCall::new(name, input, &sandbox.root);
        call.selected = vec![sandbox.root.join(selected)];
        FileTools::new().call(call).await
    };
    for path in private {
        assert!(call("read_file", json!({ "path": path }), ".").await.is_err(), "{path}");
    }
    assert!(call("list_folder", json!({ "path": ".git" }), ".").await.is_err());
    assert_eq!(
        call("search_files", json!({ "query": "a1b2" }), ".").await.unwrap(),
        "notes:1: A1b2"
    );
    assert_eq!(call("read_file", json!({ "path": ".env.example" }), ".").await.unwrap(), "A1b2\n");
    assert_eq!(call("read_file", json!({ "path": ".env" }), ".env").await.unwrap(), "A1b2");
}

#[test]
fn a_secret_is_hidden_with_colour_codes_in_it_wherever_a_stream_is_cut() {
    let text = "key=\x1b[01;31m\x1b[Kplum\x1b[m\x1b[K-tree-4711\n".repeat(2);
    let mut secrets = md2_actions::executor::Secrets::default();
    secrets.add_text(WORD);
    for cut in 0..text.len() {
        let mut held = String::new();
        let shown = [&text[..cut], &text[cut..]]
            .map(|piece| secrets.hide_in_stream(&mut held, piece.into()));
        assert!(!shown.concat().contains("plum") && held.is_empty(), "{cut}: {shown:?}");
    }

    let sandbox = Sandbox::new();
    sandbox.write("coloured", format!("\x1b]8;;https://example.com/{WORD}{WORD}\x07{text}"));
    sandbox.yaml("f", "{ secrets: [WORD], command: cat coloured }");
    let all = run(&sandbox, "run f", 0) + &run(&sandbox, "history last --full", 0);
    assert!(all.contains("key=[hidden]") && !all.contains("-tree"), "{all}");
}

#[test]
fn a_faulty_env_file_still_has_its_secrets_hidden() {
    let sandbox = Sandbox::new();
    sandbox.write(".env", format!("no variable\nWORD={WORD}"));
    sandbox.yaml("f", "{ envFile: .env, secrets: [WORD], command: 'true' }");
    sandbox.yaml("other", "command: cat .env");
    assert!(run_with(&sandbox, "", "run other", 0).contains("WORD=[hidden]"));
    assert!(run_with(&sandbox, "", "run f", 2).contains("line 1 of .env is not `NAME=VALUE`"));
}
