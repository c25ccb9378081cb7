//! Flows, and the fields that came with them.

mod edited;
mod endings;
mod expressions;
mod limits;
mod properties;
mod questions;
mod random;
mod resume;
mod rounds;
mod sessions;
mod steps;

use md2_actions_core::{Catalog, Host, Refusal};
use md2_actions_runner::testing::{Kit, Transcript};
use md2_actions_runner::{
    Call, Clock, Executor, Output, Progress, Resume, Step, StepError, Support, Unsupported, Usage,
    async_trait,
};

use crate::support::{SECOND, unattended};

/// Does what each word of a command says: `fail`, `hang`, `sleep=SECONDS`, `tokens=COUNT`,
/// `err=TEXT`, `env=NAME` or `pwd`. It prints any other, one piece for each.
struct Words(md2_actions_runner::testing::FakeClock);

#[async_trait]
impl Executor for Words {
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        Ok(call.needs().into_iter().collect())
    }

    async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
        for word in call.text().replace('\'', "").split(' ') {
            match word.split_once('=').unwrap_or((word, "")) {
                ("fail", _) => return Err(StepError::exit(7)),
                ("hang", _) => {
                    step.cancelled().await;
                    return Err(StepError::cancelled());
                }
                ("sleep", seconds) => self.0.sleep(SECOND * seconds.parse().unwrap()).await,
                ("tokens", count) => {
                    step.report(Progress::Usage(Usage::new(count.parse().unwrap(), 0))).await
                }
                ("err", text) => step.report(Progress::Stderr(text.into())).await,
                ("env", name) => step.report(Progress::Stdout(call.env[name].clone())).await,
                ("pwd", _) => {
                    step.report(Progress::Stdout(call.folder.to_string_lossy().into())).await
                }
                _ => step.report(Progress::Stdout(word.into())).await,
            }
        }
        Ok(Output::Streamed)
    }
}

/// The actions of a text that has each one's YAML under a line `# NAME`. The first needs none, and is `f`.
fn catalog_on(host: Host, text: &str) -> Catalog {
    let text = format!("f\n{text}");
    let files = text.split("\n# ").map(|part| part.split_once('\n').unwrap());
    Catalog::from_texts(host, files.map(|(name, text)| (format!("{name}.action.yaml"), text)))
}

fn flow_on(host: Host, text: &str) -> Kit {
    let kit = Kit::new(catalog_on(host, text));
    let words = Words(kit.clock().clone());
    kit.with_runner(|runner| runner.executor(words))
}

fn flow(text: &str) -> Kit {
    flow_on(Host::new(), text)
}

/// Resumes the kit's first run, with these definitions.
fn resume_as(kit: &Kit, text: &str) -> Result<Transcript, Refusal> {
    resume_with(kit, text, Resume::new())
}

/// As [`resume_as`], taking the finished steps as they are.
fn keep_as(kit: &Kit, text: &str) -> Result<Transcript, Refusal> {
    resume_with(kit, text, Resume::new().keep(true))
}

fn resume_with(kit: &Kit, text: &str, how: Resume) -> Result<Transcript, Refusal> {
    let (id, catalog) = (&kit.journal().runs()[0].start.run_id, catalog_on(Host::new(), text));
    assert_eq!(catalog.diagnostics(), []);
    Ok(kit.drive(kit.block_on(kit.runner().resume(&catalog, id, how))?, unattended))
}

/// Each attempt, as its name less `f#`, and its status unless it completed.
fn trail(run: &Transcript) -> String {
    let steps = run
        .report()
        .steps
        .iter()
        .map(|step| format!("{}:{}", step.action.replace("f#", ""), step.status));
    steps.collect::<Vec<_>>().join(" ").replace(":completed", "")
}
