//! Random flows, with random failures and finishing orders, against the model in `random`.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex};

use md2_actions_core::Catalog;
use md2_actions_runner::flow::Answer;
use md2_actions_runner::testing::FakeClock;
use md2_actions_runner::{
    Clock, Journal, JournalEntry, JournalWriter, Report, RunRecord, RunStart, Runner, Status,
    StepReport, async_trait, executor_fn,
};

use super::random::{Ending, World, expected, flows};
use crate::support::{SECOND, limited};

const JOBS: usize = 3;

/// One run's journal, as the text that a file would hold.
#[derive(Clone, Default)]
struct Lines(Arc<Mutex<Vec<String>>>);

impl Lines {
    fn record(&self) -> RunRecord {
        let lines = self.0.lock().unwrap();
        let entries = lines[1..].iter().map(|line| serde_json::from_str(line).unwrap());
        RunRecord::new(serde_json::from_str(&lines[0]).unwrap(), entries, false)
    }
}

#[async_trait]
impl Journal for Lines {
    async fn create(&self, start: &RunStart) -> io::Result<Box<dyn JournalWriter>> {
        self.0.lock().unwrap().push(serde_json::to_string(start)?);
        Ok(Box::new(self.clone()))
    }

    async fn reopen(&self, _: &str) -> io::Result<(RunRecord, Box<dyn JournalWriter>)> {
        Ok((self.record(), Box::new(self.clone())))
    }

    async fn read(&self, _: &str) -> io::Result<RunRecord> {
        Ok(self.record())
    }
}

#[async_trait]
impl JournalWriter for Lines {
    async fn append(&mut self, entry: &JournalEntry) -> io::Result<()> {
        self.0.lock().unwrap().push(serde_json::to_string(entry)?);
        Ok(())
    }
}

fn said_in(step: &StepReport) -> &str {
    step.output.as_str().or(step.output["text"].as_str()).unwrap()
}

/// Starts the run or, if the journal has it, resumes it. Questions are answered in any order.
fn run_to_end(catalog: &Catalog, journal: &Lines, seed: u64) -> Report {
    let is_new = journal.0.lock().unwrap().is_empty();
    let earlier = (!is_new).then(|| journal.record());
    let mut world = World::default();
    for step in earlier.iter().flat_map(|record| &record.steps) {
        *world.calls.entry(said_in(step).split(' ').next().unwrap().into()).or_default() += 1;
    }
    let (clock, state) =
        (FakeClock::new(), Arc::new(Mutex::new((world, fastrand::Rng::with_seed(seed), 0))));
    let (timer, shared) = (clock.clone(), state.clone());
    let executor = executor_fn(move |call, _| {
        let (world, random, working) = &mut *shared.lock().unwrap();
        *working += 1;
        assert!(*working <= JOBS, "too many steps work at once");
        let (said, sleep, shared) =
            (world.reply(&call.text()), timer.sleep(SECOND * random.u32(..5)), shared.clone());
        async move {
            sleep.await;
            shared.lock().unwrap().2 -= 1;
            Ok(said.into())
        }
    });
    let runner =
        Runner::builder().executor(executor).journal(journal.clone()).clock(clock.clone()).build();
    clock.block_on(async {
        let mut run = match earlier {
            Some(record) => runner.resume(catalog, &record.start.run_id, false).await,
            None => runner.start(catalog, "f0").await,
        };
        loop {
            let report = run.unwrap().await;
            if report.status != Status::Waiting {
                return report;
            }
            let question = state.lock().unwrap().1.choice(&report.questions).unwrap();
            let said = state.lock().unwrap().0.reply(&question.text);
            let answer = Answer::new(!said.contains("bad")).with_text(said);
            run = runner.answer(catalog, &report.run_id, Some(&question.id), answer, false).await;
        }
    })
}

fn ending(report: &Report) -> Ending {
    let ids: HashSet<_> = report.steps.iter().map(|step| &step.id).collect();
    assert_eq!(ids.len(), report.steps.len(), "two attempts have one id");
    let line = |step: &Arc<StepReport>| {
        format!("{} {} {}", &step.action[3..], step.status, said_in(step)).trim_end().to_owned()
    };
    let mut lines: Vec<_> = report.steps.iter().map(line).collect();
    lines.sort();
    let failed = report.error.as_ref().map(|error| error.split(['#', '`']).nth(2).unwrap().into());
    assert_eq!(report.status, if failed.is_some() { Status::Failed } else { Status::Completed });
    Ending { failed, output: report.output.clone(), lines }
}

fn case(seed: u64) -> (Catalog, Ending) {
    let flows = flows(seed);
    let files = flows
        .iter()
        .enumerate()
        .map(|(number, flow)| (format!("f{number}.action.yaml"), flow.definition().to_string()));
    let catalog = Catalog::from_texts(
        limited(|limits| (limits.jobs, limits.steps) = (JOBS, u64::MAX)),
        files,
    );
    assert_eq!(catalog.diagnostics(), [], "{seed}");
    (catalog, expected(&flows))
}

#[test]
fn a_flow_follows_the_rules_in_whichever_order_its_steps_end() {
    let mut failures = 0;
    for seed in 0..200 {
        let (catalog, expected) = case(seed);
        failures += usize::from(expected.failed.is_some());
        for order in 0..2 {
            assert_eq!(ending(&run_to_end(&catalog, &Lines::default(), order)), expected, "{seed}");
        }
    }
    assert!((40..160).contains(&failures), "{failures} of the flows fail");
}

#[test]
fn stopping_after_any_fact_and_resuming_gives_the_same_report() {
    let cases = (0..).map(|seed| (seed, case(seed)));
    for (seed, (catalog, expected)) in
        cases.filter(|(_, case)| (4..20).contains(&case.1.lines.len())).take(30)
    {
        let whole = Lines::default();
        run_to_end(&catalog, &whole, seed);
        let lines = whole.0.lock().unwrap().clone();
        for cut in 1..lines.len() {
            let journal = Lines(Arc::new(Mutex::new(lines[..cut].to_vec())));
            // A step that ran again would be listed twice.
            assert_eq!(
                ending(&run_to_end(&catalog, &journal, cut as u64)),
                expected,
                "{seed} at {cut}"
            );
        }
    }
}
