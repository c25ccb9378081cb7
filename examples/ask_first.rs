//! The whole command line, with a policy that asks a person before any agent calls a tool.
//!
//! `cargo run --example ask_first -- run ACTION`

use std::process::ExitCode;

use md2_actions::async_trait;
use md2_actions::policy::{Denial, Intent, Operation, Policy};

struct AskFirst;

#[async_trait]
impl Policy for AskFirst {
    async fn decide(&self, intent: &Intent) -> Result<(), Denial> {
        match intent.operation {
            Operation::AgentTool { .. } => intent.ask("each tool call needs a yes here").await,
            _ => Ok(()),
        }
    }
}

fn main() -> ExitCode {
    md2_actions::cli::main(|project| project.policy(AskFirst))
}
