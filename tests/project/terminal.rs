//! The command line with a terminal as its input.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::sandbox::{BINARY, Running, Sandbox};

#[test]
fn what_is_typed_for_one_question_does_not_answer_the_next() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "steps: [{ id: a, ask: First? }, { id: b, ask: Second? }]");
    let keys = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&keys).and_then(|()| unlockpt(&keys)).unwrap();
    let terminal = File::open(ptsname(&keys, []).unwrap().to_str().unwrap()).unwrap();
    let mut process =
        Running(sandbox.program(BINARY).args(["run", "f"]).stdin(terminal).spawn().unwrap());
    let (mut keys, mut shown) =
        (File::from(keys), BufReader::new(process.0.stderr.take().unwrap()).lines());
    for (question, typed) in [("? First?", "y gladly\ny\n"), ("? Second?", "n\n")] {
        assert!(shown.any(|line| line.unwrap() == question), "{question}");
        keys.write_all(typed.as_bytes()).unwrap();
    }
    assert_eq!(process.exit_code(), Some(1));
    let run = sandbox.json(&["history"], 0)["runs"][0]["runId"].take();
    assert_eq!(
        sandbox.open().record(run.as_str().unwrap()).unwrap().steps[0].output["text"],
        "gladly"
    );
}
