//! Random chains with random failures, against a plain recursive statement of the rules.

use std::cell::RefCell;
use std::collections::HashSet;

use md2_actions_core::Phase;
use md2_actions_runner::testing::{Kit, Reply};
use md2_actions_runner::{Report, Status};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::resume::{Filling, resume};
use crate::support::*;

pub(crate) fn seeded() -> TestRunner {
    let rng_seed = RngSeed::Fixed(2);
    TestRunner::new(Config { cases: 200, failure_persistence: None, rng_seed, ..Config::default() })
}

/// An action, whose links are places in the graph. They all lie after its own, so none is a cycle.
#[derive(Debug, Clone)]
struct Node {
    before: Vec<usize>,
    between: Vec<usize>,
    /// Each with the output that it matches.
    on: Vec<(bool, usize)>,
    after: Vec<usize>,
    attempts: u32,
    /// What its calls give, over and over: a failure, or one of two outputs.
    outcomes: Vec<Option<bool>>,
}

const SIZE: usize = 6;

fn graphs() -> impl Strategy<Value = Vec<Node>> {
    let node = |place: usize| {
        let (target, count) = (move || place + 1..=SIZE, || 0..=2_usize);
        let links = move || vec(target(), count());
        let outcomes = vec(prop::option::weighted(0.85, any::<bool>()), 1..4);
        (links(), links(), vec((any::<bool>(), target()), count()), links(), 1..4_u32, outcomes)
            .prop_map(|(before, between, on, after, attempts, outcomes)| {
                // The place past the end stands for no link.
                let real = |links: Vec<usize>| links.into_iter().filter(|&it| it < SIZE).collect();
                let on = on.into_iter().filter(|rule| rule.1 < SIZE).collect();
                let (before, between, after) = (real(before), real(between), real(after));
                Node { before, between, on, after, attempts, outcomes }
            })
    };
    (0..SIZE).map(node).collect::<Vec<_>>()
}

fn id(place: usize) -> String {
    format!("a{place}")
}

fn kit_of(graph: &[Node]) -> Kit {
    let ids = |places: &[usize]| places.iter().copied().map(id).collect::<Vec<_>>();
    let rule = |&(output, to): &(bool, usize)| json!({ "condition": output.to_string(), "actionId": id(to) });
    kit(graph.iter().enumerate().map(|(place, node)| {
        let links = json!({
            "onBefore": ids(&node.before),
            "retry": { "attempts": node.attempts, "between": ids(&node.between) },
            "on": node.on.iter().map(rule).collect::<Value>(),
            "onAfter": ids(&node.after),
        });
        command(&id(place), links)
    }))
}

/// The action, the phase, the attempt, and the outcome.
type Attempt = (usize, Phase, u32, Option<bool>);

/// Scripts the outcomes of these attempts.
fn script(kit: &Kit, attempts: &[Attempt]) {
    for &(place, .., outcome) in attempts {
        kit.script(&id(place), [outcome.map_or(Reply::fail(""), Reply::ok)]);
    }
}

/// Runs one action by the book. An error is the phase of its own in which the failure lies.
fn model(graph: &[Node], place: usize, phase: Phase, log: &mut Vec<Attempt>) -> Result<(), Phase> {
    let node = &graph[place];
    let all = |links: &[usize], phase, log: &mut _| {
        links.iter().try_for_each(|&link| model(graph, link, phase, log).or(Err(phase)))
    };
    all(&node.before, Phase::Before, log)?;
    let mut attempt = 1;
    let output = loop {
        let calls = log.iter().filter(|it| it.0 == place).count();
        let outcome = node.outcomes[calls % node.outcomes.len()];
        log.push((place, phase, attempt, outcome));
        match outcome {
            Some(output) => break output,
            None if attempt == node.attempts => return Err(Phase::Main),
            None => all(&node.between, Phase::Retry, log)?,
        }
        attempt += 1;
    };
    let matched: Vec<_> = node.on.iter().filter(|it| it.0 == output).map(|it| it.1).collect();
    all(&matched, Phase::On, log)?;
    all(&node.after, Phase::After, log)
}

fn expected(graph: &[Node]) -> (Status, Vec<Attempt>) {
    let mut log = Vec::new();
    match model(graph, 0, Phase::Main, &mut log) {
        Ok(()) => (Status::Completed, log),
        Err(Phase::After) => (Status::OkButNotAfter, log),
        Err(_) => (Status::Failed, log),
    }
}

fn found(report: &Report) -> (Status, Vec<Attempt>) {
    let attempts = report.steps.iter().map(|step| {
        let outcome = step.output.as_str().unwrap().parse().ok();
        (step.action[1..].parse().unwrap(), step.phase, step.attempt, outcome)
    });
    (report.status, attempts.collect())
}

#[test]
fn the_chain_follows_the_rules() {
    let statuses = RefCell::new(HashSet::new());
    let check = |graph: Vec<Node>| {
        let (kit, expected) = (kit_of(&graph), expected(&graph));
        statuses.borrow_mut().insert(expected.0);
        script(&kit, &expected.1);
        prop_assert_eq!(found(kit.run("a0").report()), expected);
        Ok(())
    };
    seeded().run(&graphs(), check).unwrap();
    assert_eq!(statuses.borrow().len(), 3, "the graphs should end in every way");
}

#[test]
fn resuming_from_any_prefix_repeats_and_skips_nothing() {
    let check = |(graph, cut): (Vec<Node>, prop::sample::Index)| {
        let (status, attempts) = expected(&graph);
        let cut = cut.index(attempts.len());
        // The attempt at `cut` runs and is never recorded, as if the process had died during it.
        let (kit, journal) = Filling::after(1 + cut, kit_of(&graph));
        script(&kit, &attempts[..=cut]);
        kit.run("a0");
        journal.make_room();
        script(&kit, &attempts[cut..]);
        let resumed = resume(&kit, kit.catalog()).unwrap();
        prop_assert_eq!(resumed.calls().len(), attempts.len() - cut);
        prop_assert_eq!(found(resumed.report()), (status, attempts));
        Ok(())
    };
    seeded().run(&(graphs(), any::<prop::sample::Index>()), check).unwrap();
}
