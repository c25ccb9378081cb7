//! A development server on loopback, and checkouts with their workers.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(180);

/// Killed when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "it did not happen");
        thread::sleep(Duration::from_millis(50));
    }
}

pub struct Cluster {
    server: Option<Process>,
    pub address: String,
    pub folder: TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut cluster = Self { server: None, address, folder: tempfile::tempdir().unwrap() };
        cluster.restart();
        cluster
    }

    pub fn restart(&mut self) {
        self.server = None;
        let port = self.address.rsplit(':').next().unwrap();
        let mut server = self.command("temporal");
        server.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]);
        server.args([
            "--db-filename",
            "server.db",
            "--sqlite-pragma",
            "journal_mode=WAL",
            "--sqlite-pragma",
            "synchronous=OFF",
        ]);
        let server = server.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        self.server = Some(Process(
            server.expect("`temporal` must be on the PATH: run scripts/real-temporal"),
        ));
        until(|| self.temporal(&["workflow", "count"]).is_some());
    }

    /// What Temporal's own tool prints, if it succeeds.
    pub fn temporal(&self, args: &[&str]) -> Option<String> {
        let output = self.command("temporal").args(args).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    /// It gets none of this machine's settings.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.folder.path());
        command.env("TEMPORAL_ADDRESS", &self.address).env("SHARED", self.folder.path());
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        command
    }

    /// A project with these YAML actions.
    pub fn checkout(&self, name: &str, actions: &[(&str, &str)]) -> PathBuf {
        let root = self.folder.path().join(name);
        for (id, text) in actions {
            write(&root.join(format!("actions/{id}.action.yaml")), text);
        }
        root
    }

    pub fn program(&self, root: &Path, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_md2-actions-temporal"));
        command.arg("-C").arg(root).args(args);
        command
    }

    pub fn worker(&self, root: &Path, jobs: usize) -> Process {
        let mut command = self.program(root, &["worker", "--jobs", &jobs.to_string()]);
        let mut worker = Process(command.stderr(Stdio::piped()).spawn().unwrap());
        let mut lines =
            BufReader::new(worker.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert_eq!(lines.next().unwrap(), "working on the queue md2-actions");
        thread::spawn(move || lines.for_each(|line| eprintln!("worker: {line}")));
        worker
    }

    pub fn json(&self, root: &Path, args: &[&str], exit: i32) -> Value {
        json_of(self.program(root, args), exit)
    }
}

pub fn json_of(mut command: Command, exit: i32) -> Value {
    let output = command.arg("--json").output().unwrap();
    let said = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert_eq!(output.status.code(), Some(exit), "{:.3000}{}", said[0], said[1]);
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
