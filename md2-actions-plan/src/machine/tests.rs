use fastrand::Rng;
use md2_actions_core::{Catalog, Host};
use serde_json::{Value, json};

use super::*;
use md2_actions_plugin::journal::{Environment, UseInputs};

use crate::program::Node;

fn random_steps(random: &mut Rng, depth: u32, may_ask: bool) -> Value {
    let step = |_| {
        let mut step = match random.u8(..if depth == 0 { 3 } else { 5 }) {
            0 if may_ask => json!({ "ask": "Go?" }),
            1 => json!({ "use": "linked", "text": "x" }),
            3 => json!({ "steps": random_steps(random, depth - 1, may_ask) }),
            4 => json!({ "parallel": random_steps(random, depth - 1, may_ask) }),
            _ if random.u8(..4) == 0 => json!({ "value": "x" }),
            _ => json!({ "command": "x" }),
        };
        let extras = json!([
            if random.bool() { json!({ "each": ["x"], "jobs": 2, "failFast": random.bool() }) } else { json!({ "each": ["x"], "need": 1 }) },
            { "repeat": { "until": "{{card-title}}", "max": 3 } }, { "if": "{{card-title}}" }, { "timeout": "1s" }, { "cwd": "x" },
            { "retry": { "attempts": 2, "between": ["leaf"] } }, { "continueOnError": true },
        ]);
        for extra in extras.as_array().unwrap().iter().filter(|_| random.u8(..4) == 0) {
            step.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        }
        step
    };
    (0..3).map(step).collect()
}

fn random_program(random: &mut Rng) -> Program {
    let flow = json!({
        "steps": random_steps(random, 1, true),
        "onFailure": random_steps(random, 0, false),
        "finally": random_steps(random, 0, false),
    });
    let files = [
        ("flow.action.yaml", &*flow.to_string()),
        ("linked.action.yaml", "{ command: x, onBefore: [leaf], onAfter: [leaf] }"),
        ("leaf.action.yaml", "command: x"),
    ];
    let catalog = Catalog::from_texts(Host::new(), files);
    Program::compile(&catalog, catalog.find("flow").unwrap())
}

/// A random fact that the driver could report for a job.
fn fact_about(job: &Job, program: &Program, random: &mut Rng) -> MachineInput {
    let decision = match program.nodes[job.node] {
        Node::Each { .. } => Decision::Items(vec!["a".into(); random.usize(..4)]),
        Node::Repeat(_) if random.bool() => Decision::Unmet,
        Node::Guard(_) | Node::Repeat(_) => Decision::Passed,
        Node::Environment(_) => Decision::Environment(Environment::default()),
        Node::Use(_) => Decision::Use(UseInputs::default()),
        _ => {
            let report = json!({
                "action": program.subject(job.node).name, "phase": job.phase, "attempt": job.attempt,
                "status": if random.u8(..8) == 0 { "failed" } else { "completed" },
                "output": job.id, "truncated": false, "startedAt": "2030-01-01T00:00:00Z", "durationMs": 0,
            });
            return MachineInput::Ended(job.id, Arc::new(serde_json::from_value(report).unwrap()));
        }
    };
    MachineInput::Decided(job.id, decision)
}

/// Each effect of a run in which things end in any order, timeouts run out, and someone may cancel.
fn effects(program: &Program, seed: u64) -> Vec<String> {
    let mut limits = Limits::default();
    limits.jobs = 3;
    let mut machine = Machine::new(program, "run", limits, Memory::default());
    let (mut random, mut due, mut log) =
        (Rng::with_seed(seed), vec![MachineInput::Began], Vec::new());
    loop {
        assert!(!due.is_empty(), "the run of seed {seed} waits for nothing");
        let is_cancelled = !log.is_empty() && random.u8(..60) == 0;
        let fact = if is_cancelled {
            MachineInput::Cancelled
        } else {
            due.swap_remove(random.usize(..due.len()))
        };
        for effect in machine.apply(program, fact) {
            log.push(format!("{effect:?}"));
            match effect {
                Effect::Start(job) | Effect::Decide(job) | Effect::Ask(job) => {
                    due.push(fact_about(&job, program, &mut random));
                }
                Effect::SetTimer(id, _) => due.push(MachineInput::Expired(id)),
                Effect::Stop(..) | Effect::ClearTimer(_) => {}
                Effect::Finish(_) => {
                    assert!(machine.frames.is_empty() && machine.open.is_empty(), "{seed}");
                    return log;
                }
            }
        }
    }
}

#[test]
fn a_machine_ends_with_nothing_open_and_the_same_facts_give_the_same_effects() {
    for seed in 0..100 {
        let program = random_program(&mut Rng::with_seed(seed));
        assert_eq!(effects(&program, seed), effects(&program, seed), "{seed}");
    }
}
