//! The runner with its defaults, in a web page: a step that runs into its timeout.

use md2_actions_core::{Catalog, Host};
use md2_actions_runner::{Output, Request, Runner, executor_fn};
use wasm_bindgen::prelude::*;

/// The flow's own timeout is longer than a browser's timer can hold.
const FLOW: &str = "
timeout: 30d
steps:
  - { command: hang, timeout: 50ms, continueOnError: true }
  - { command: answer }";

/// Returns the run's report, as JSON.
#[wasm_bindgen]
pub async fn run() -> Result<String, JsError> {
    let catalog = Catalog::from_texts(Host::new(), [("flow.action.yaml", FLOW)]);
    let executor = executor_fn(|call, step| async move {
        if call.text() == "hang" {
            step.cancelled().await;
        }
        Ok(Output::from("done"))
    });
    let runner = Runner::builder().executor(executor).build();
    Ok(serde_json::to_string(&runner.run(&catalog, Request::new("flow")).await?)?)
}
