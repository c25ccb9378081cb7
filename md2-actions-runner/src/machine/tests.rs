use md2_actions_core::{Catalog, Host};
use serde_json::json;

use super::*;

/// Six actions, each linked to some of those after it.
fn random_program(random: &mut fastrand::Rng) -> Program {
    let file = |place: usize| {
        let mut links = || -> Vec<String> {
            let targets = (0..random.usize(..3)).map(|_| random.usize(place + 1..=6));
            targets.filter(|&target| target < 6).map(|target| format!("a{target}")).collect()
        };
        let action = json!({
            "id": format!("a{place}"), "label": "A", "description": "A", "type": "command", "command": "x",
            "onBefore": links(), "onAfter": links(), "retry": { "attempts": 2, "between": links() },
        });
        (format!("a{place}.json"), action.to_string())
    };
    let catalog = Catalog::from_texts(Host::new(), (0..6).map(file).collect::<Vec<_>>());
    Program::compile(&catalog, catalog.find("a0").unwrap())
}

/// The key of each job, and how the run ended.
fn run(
    program: &Program,
    seed: u64,
    mut between: impl FnMut(Machine) -> Machine,
) -> (Vec<Key>, Status) {
    let (mut machine, mut keys, mut random) =
        (Machine::default(), Vec::new(), fastrand::Rng::with_seed(seed));
    let mut fact = Fact::Began;
    loop {
        let job = match machine.apply(program, fact).remove(0) {
            Effect::Start(job) => job,
            Effect::Finish(status) => return (keys, status),
        };
        machine = between(machine);
        keys.push(job.key);
        let report = json!({
            "action": program.units[job.unit].action.id, "phase": job.phase, "attempt": job.attempt,
            "status": if random.u8(..5) == 0 { "failed" } else { "completed" },
            "output": "", "truncated": false, "startedAt": "2030-01-01T00:00:00Z", "durationMs": 0,
        });
        fact = Fact::Ended {
            key: job.key,
            report: serde_json::from_value(report).unwrap(),
            matched: Vec::new(),
        };
    }
}

#[test]
fn a_machine_that_is_stored_and_restored_after_every_fact_does_the_same() {
    for seed in 0..100 {
        let program = random_program(&mut fastrand::Rng::with_seed(seed));
        let restore =
            |machine| serde_json::from_str(&serde_json::to_string(&machine).unwrap()).unwrap();
        assert_eq!(run(&program, seed, restore), run(&program, seed, |machine| machine), "{seed}");
    }
}
