//! A real process whose part is played by the test: a shell script relays its stdio through FIFOs.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

const RELAY: &str = r#"
mkdir "$0/$$" && cd "$0/$$" && mkfifo in out
printf '[%s]' "$@" >arguments
env >environment
echo $$ >../door
exec 3<&0
cat <&3 >in 2>/dev/null &
cat out
kill $! 2>/dev/null
[ ! -e complaint ] || { cat complaint >&2; exit 7; }
"#;

pub(crate) struct Puppet {
    folder: TempDir,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    processes: Vec<String>,
    heard: Vec<Value>,
}

/// The stdio of one process, which exits when this is dropped.
pub(crate) struct Line {
    folder: PathBuf,
    input: BufReader<File>,
    output: File,
    log: Arc<Mutex<Log>>,
}

impl Puppet {
    /// `play` runs once for each process that is started.
    pub(crate) fn new(play: impl Fn(&mut Line) -> Option<()> + Send + Sync + 'static) -> Self {
        let (folder, log) = (TempDir::new().unwrap(), Arc::<Mutex<Log>>::default());
        let door = folder.path().join("door");
        assert!(Command::new("mkfifo").arg(&door).status().unwrap().success());
        // With a writer of its own, the FIFO never reaches its end.
        let door = OpenOptions::new().read(true).write(true).open(door).unwrap();
        let (root, shared, play) = (folder.path().to_owned(), log.clone(), Arc::new(play));
        thread::spawn(move || {
            for id in BufReader::new(door).lines().map_while(Result::ok) {
                let (mut line, play) = (Line::open(&root, &id, shared.clone()), play.clone());
                thread::spawn(move || play(&mut line));
            }
        });
        Self { folder, log }
    }

    pub(crate) fn command(&self) -> [&str; 4] {
        ["sh", "-c", RELAY, self.folder.path().to_str().unwrap()]
    }

    /// The ids of the processes that were started.
    pub(crate) fn processes(&self) -> Vec<String> {
        self.log.lock().unwrap().processes.clone()
    }

    /// The `arguments`, each in brackets, or the `environment` of the latest process.
    pub(crate) fn latest(&self, what: &str) -> String {
        let process = self.processes().pop().unwrap();
        std::fs::read_to_string(self.folder.path().join(process).join(what)).unwrap()
    }

    pub(crate) fn heard(&self) -> Vec<Value> {
        self.log.lock().unwrap().heard.clone()
    }

    /// The params of each JSON-RPC message with this method.
    pub(crate) fn params(&self, method: &str) -> Vec<Value> {
        let messages = self.heard().into_iter().filter(|message| message["method"] == method);
        messages.map(|mut message| message["params"].take()).collect()
    }
}

impl Line {
    fn open(root: &Path, id: &str, log: Arc<Mutex<Log>>) -> Self {
        log.lock().unwrap().processes.push(id.into());
        let folder = root.join(id);
        let input = BufReader::new(File::open(folder.join("in")).unwrap());
        let output = OpenOptions::new().write(true).open(folder.join("out")).unwrap();
        Self { folder, input, output, log }
    }

    /// The arguments of this process, each in brackets.
    pub(crate) fn arguments(&self) -> String {
        std::fs::read_to_string(self.folder.join("arguments")).unwrap()
    }

    pub(crate) fn hear(&mut self) -> Option<Value> {
        let line = self.input.by_ref().lines().next()?.ok()?;
        let message: Value = serde_json::from_str(&line).unwrap();
        self.log.lock().unwrap().heard.push(message.clone());
        Some(message)
    }

    pub(crate) fn say(&mut self, message: impl std::fmt::Display) {
        let _ = self.output.write_all(format!("{message}\n").as_bytes());
    }

    pub(crate) fn reply(&mut self, request: &Value, result: Value) {
        self.say(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
    }

    pub(crate) fn reject(&mut self, request: &Value, code: i64) {
        let error = json!({ "code": code, "message": "rejected" });
        self.say(json!({ "jsonrpc": "2.0", "id": request["id"], "error": error }));
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) {
        self.say(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    /// Sends a request, and returns the whole reply.
    pub(crate) fn ask(&mut self, method: &str, params: Value) -> Option<Value> {
        self.say(json!({ "jsonrpc": "2.0", "id": "asked", "method": method, "params": params }));
        self.hear()
    }

    /// Makes the process print this to stderr, and exit with code 7.
    pub(crate) fn die(&self, complaint: &str) -> Option<()> {
        std::fs::write(self.folder.join("complaint"), complaint).unwrap();
        None
    }
}
