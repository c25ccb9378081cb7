//! A project in a temporary folder, and the command line run in it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use md2_actions::Project;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_md2-actions");
pub(crate) const SCHEDULES: &str = "actions/.md2-schedules.json";
/// Only a hung test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Sandbox {
    pub(crate) root: PathBuf,
    _folder: TempDir,
}

pub(crate) struct Ran {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// A process that is killed when the test ends.
pub(crate) struct Running(pub(crate) Child);

impl Sandbox {
    /// The default agent is `cat`, so that no test can reach a real one.
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let sandbox = Self {
            root: folder.path().canonicalize().unwrap().join("my project"),
            _folder: folder,
        };
        sandbox.agent_program("cat");
        sandbox
    }

    pub(crate) fn agent_program(&self, script: &str) {
        let agent = json!({ "name": "fake", "command": ["sh", "-c", script], "models": ["m"], "toolless": true });
        self.write(
            "md2-actions.json",
            json!({ "defaultAgent": "fake", "agents": [agent] }).to_string(),
        );
    }

    pub(crate) fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// The file's text, which is empty if there is none.
    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.root.join(file)).unwrap_or_default()
    }

    pub(crate) fn action(&self, id: &str, mut fields: Value) {
        let kind = ["command", "prompt"].into_iter().position(|key| fields.get(key).is_some());
        fields["type"] = kind.map_or("tool", |kind| ["command", "agent"][kind]).into();
        (fields["id"], fields["label"], fields["description"]) =
            (id.into(), format!("Do {id}").into(), "A test.".into());
        self.write(&format!("actions/{id}.json"), format!("{fields:#}\n"));
    }

    pub(crate) fn command(&self, id: &str, line: &str) {
        self.action(id, json!({ "command": line }));
    }

    pub(crate) fn yaml(&self, id: &str, text: &str) {
        self.write(&format!("actions/{id}.action.yaml"), text);
    }

    pub(crate) fn card(&self, id: &str, header: &str) -> String {
        let file = format!("active/{id}.md");
        self.write(
            &file,
            format!(
                "---\nid: {id}\ninternalId: inner-{id}\ntitle: About {id}\n{header}\n---\nText.\n"
            ),
        );
        file
    }

    pub(crate) fn open(&self) -> Project {
        Project::open(&self.root).unwrap()
    }

    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs([("PATH", "/usr/local/bin:/usr/bin:/bin"), ("TZ", "UTC")])
            .env("HOME", &self.root);
        command
            .current_dir(&self.root)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub(crate) fn start(&self, args: &[&str]) -> Running {
        Running(self.program(BINARY).args(args).spawn().unwrap())
    }

    /// Starts `watch` after some shell code, and waits until it is ready. It prints to `log`.
    pub(crate) fn watch(&self, set_up: &str, log: &str) -> Running {
        let script = format!("{set_up}\nexec \"$0\" watch >'{log}' 2>&1");
        let watch = Running(self.program("sh").args(["-c", &script, BINARY]).spawn().unwrap());
        until(|| self.read(log).contains("watching"));
        watch
    }

    /// Writes a schedule file with a due entry for each of these actions.
    pub(crate) fn due_schedules<'a>(&self, actions: impl IntoIterator<Item = &'a str>) {
        let entry = |(number, action)| {
            json!({ "id": format!("s{number}"), "actionId": action, "status": "pending",
                    "trigger": { "type": "at", "timestamp": "2020-01-01T00:00:00Z" } })
        };
        let entries: Vec<_> = actions.into_iter().enumerate().map(entry).collect();
        self.write(SCHEDULES, json!({ "schedules": entries }).to_string());
    }

    /// The status of each entry, as the schedule file has it.
    pub(crate) fn schedule_statuses(&self) -> Value {
        column(&self.read(SCHEDULES).parse::<Value>().unwrap()["schedules"], "status")
    }

    /// Makes the project a repository, with all its files committed.
    pub(crate) fn commit_all(&self) {
        let who = "git config user.name Test && git config user.email test@example.com";
        self.shell(&format!("git init -q && {who} && git add -A && git commit -qm All"), 0);
    }

    #[track_caller]
    pub(crate) fn run(&self, args: &[&str], exit: i32) -> Ran {
        self.run_with_input(args, "", exit)
    }

    #[track_caller]
    pub(crate) fn run_with_input(&self, args: &[&str], input: &str, exit: i32) -> Ran {
        finish(self.program(BINARY).args(args), input, exit)
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str], exit: i32) -> Value {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat(), exit).stdout).unwrap()
    }

    /// The code of the first reason for a refusal.
    #[track_caller]
    pub(crate) fn refused(&self, args: &[&str]) -> Value {
        let refusal = self.json(args, 2);
        assert_eq!(refusal["status"], "refused");
        refusal["diagnostics"][0]["code"].clone()
    }

    #[track_caller]
    pub(crate) fn shell(&self, script: &str, exit: i32) -> Ran {
        finish(self.program("sh").args(["-c", script, BINARY]), "", exit)
    }

    pub(crate) fn copy_from(&self, folder: &Path) {
        finish(self.program("cp").arg("-R").arg(folder.join(".")).arg("."), "", 0);
    }
}

#[track_caller]
fn finish(command: &mut Command, input: &str, exit: i32) -> Ran {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(exit), "{command:?}\n{stdout}\n{stderr}");
    Ran { stdout, stderr }
}

impl Running {
    pub(crate) fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.0.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
pub(crate) fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// One key of each object in a list.
pub(crate) fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

/// A text as editors save it: plain, with CRLF and a byte-order mark, and as UTF-16.
pub(crate) fn as_saved(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [text.into(), marked.clone().into(), marked.encode_utf16().flat_map(u16::to_le_bytes).collect()]
}
