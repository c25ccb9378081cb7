//! An executor of your own: this one is a calculator, and needs no async runtime.

use md2_actions::{
    Call, Catalog, ErrorKind, Executor, Host, Output, Request, Runner, Step, StepError, Support,
    Unsupported, async_trait,
};

const SUM: &str = r#"{
    "id": "sum", "label": "Sum", "description": "Adds up the typed numbers.",
    "type": "command", "command": "sum {{card-prompt}}"
}"#;

struct Calculator;

#[async_trait]
impl Executor for Calculator {
    /// Asked before anything runs, so a chain that it cannot finish never starts.
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        match call.command() {
            Some(line) if line.to_string().starts_with("sum ") => Ok(Support::new()),
            _ => Err(Unsupported::new("this executor only sums")),
        }
    }

    async fn execute(&self, call: Call, _step: Step) -> Result<Output, StepError> {
        let words = call
            .command()
            .into_iter()
            .flat_map(|line| line.values())
            .flat_map(str::split_whitespace);
        let sum: Result<f64, _> = words.map(str::parse::<f64>).sum();
        sum.map(|sum| sum.to_string().into())
            .map_err(|error| StepError::new(ErrorKind::Other, error.to_string()))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let catalog = Catalog::from_texts(Host::new(), [("sum.json", SUM)]);
    let runner = Runner::builder().executor(Calculator).build();

    let report =
        futures::executor::block_on(runner.run(&catalog, Request::new("sum").prompt("19 23")))?;
    println!("{}: {}", report.status, report.output);
    assert_eq!(report.output, "42");
    Ok(())
}
