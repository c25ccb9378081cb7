//! An executor that has another process do the work.

use std::process::Stdio;

use md2_actions::remote::{Order, Update};
use md2_actions::{Call, Catalog, Host, Output, Progress, Request, Runner, Step, StepError};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

/// The host's side: one order goes out, and updates come back.
async fn execute(call: Call, step: Step) -> Result<Output, StepError> {
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    command.arg("--worker").stdin(Stdio::piped()).stdout(Stdio::piped());
    // After a cancel, the runner drops this future.
    let mut worker = command.kill_on_drop(true).spawn()?;
    let (mut stdin, stdout) = worker.stdin.take().zip(worker.stdout.take()).expect("piped");
    stdin.write_all(format!("{}\n", json!(Order::from(&call))).as_bytes()).await?;
    let mut lines = BufReader::new(stdout).lines();
    while let Some(line) = lines.next_line().await? {
        match serde_json::from_str(&line).map_err(std::io::Error::from)? {
            Update::Progress(progress) => step.report(progress).await,
            Update::Done(output) => return Ok(output),
            Update::Failed(error) => return Err(error),
            _ => {}
        }
    }
    Err(std::io::Error::other("the worker has gone").into())
}

/// The other side, which could be in any language and on any machine.
fn work() -> Result<(), Box<dyn std::error::Error>> {
    let order: Order = serde_json::from_str(&std::io::stdin().lines().next().ok_or("no order")??)?;
    let answer = order.prompt.ok_or("no prompt")?.text.to_uppercase();
    println!("{}", json!(Update::Progress(Progress::Answer(answer.clone()))));
    println!("{}", json!(Update::Done(answer.into())));
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().any(|arg| arg == "--worker") {
        return work();
    }
    let catalog = Catalog::from_values(Host::bare(), [json!({ "id": "shout", "prompt": "Hi" })]);
    let runner = Runner::builder().executor(md2_actions::executor_fn(execute)).build();
    assert_eq!(runner.run(&catalog, Request::new("shout")).await?.output, "HI");
    Ok(())
}
