//! A development server on loopback, and checkouts with their workers.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

const PATIENCE: Duration = Duration::from_secs(180);

/// Killed when it is dropped.
pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "it did not happen");
        thread::sleep(Duration::from_millis(50));
    }
}

pub(crate) struct Cluster {
    server: Option<Process>,
    pub(crate) address: String,
    pub(crate) folder: TempDir,
}

impl Cluster {
    pub(crate) fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut cluster = Self { server: None, address, folder: tempfile::tempdir().unwrap() };
        cluster.restart();
        cluster
    }

    pub(crate) fn restart(&mut self) {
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
    pub(crate) fn temporal(&self, args: &[&str]) -> Option<String> {
        let output = self.command("temporal").args(args).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    /// It gets none of this machine's settings.
    pub(crate) fn command(&self, program: &str) -> Command {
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
    pub(crate) fn checkout(&self, name: &str, actions: &[(&str, &str)]) -> PathBuf {
        let root = self.folder.path().join(name);
        for (id, text) in actions {
            write(&root.join(format!("actions/{id}.action.yaml")), text);
        }
        root
    }

    pub(crate) fn program(&self, root: &Path, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_md2-actions-temporal"));
        command.arg("-C").arg(root).args(args);
        command
    }

    pub(crate) fn worker(&self, root: &Path, jobs: usize) -> Process {
        let mut command = self.program(root, &["worker", "--jobs", &jobs.to_string()]);
        let mut worker = Process(command.stderr(Stdio::piped()).spawn().unwrap());
        let mut lines =
            BufReader::new(worker.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert_eq!(lines.next().unwrap(), "working on the queue md2-actions");
        thread::spawn(move || lines.for_each(|line| eprintln!("worker: {line}")));
        worker
    }

    pub(crate) fn json(&self, root: &Path, args: &[&str], exit: i32) -> Value {
        json_of(self.program(root, args), exit)
    }
}

pub(crate) fn json_of(mut command: Command, exit: i32) -> Value {
    let files = [(); 2].map(|()| NamedTempFile::new().unwrap());
    command.stdout(files[0].reopen().unwrap()).stderr(files[1].reopen().unwrap());
    let mut program = Process(command.arg("--json").spawn().unwrap());
    // A run is tried again without end, so a fault would otherwise hang the test.
    let deadline = Instant::now() + 2 * PATIENCE;
    while program.0.try_wait().unwrap().is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(5));
    }
    let code = program.0.try_wait().unwrap().and_then(|status| status.code());
    let [stdout, stderr] = files.map(|file| fs::read_to_string(file.path()).unwrap());
    assert_eq!(code, Some(exit), "{command:?}\n{stdout:.3000}{stderr}");
    serde_json::from_str(&stdout).unwrap()
}

pub(crate) fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
