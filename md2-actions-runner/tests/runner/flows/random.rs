//! Random flows, and a plain recursive statement of what they do.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use serde_json::{Value, json};

/// A flow may use those after it.
const FLOWS: usize = 2;

pub(super) struct Flow {
    steps: Vec<Step>,
    on_failure: Vec<Step>,
    finally: Vec<Step>,
}

struct Step {
    id: String,
    task: Task,
    /// The id of a step that it can see, and whose output goes into its own.
    reads: Option<String>,
    /// The number of items, and of jobs.
    each: Option<(usize, usize)>,
    /// Whether it is left out where its place ends in `0`.
    has_guard: bool,
    rounds: u32,
    /// Whether one of its items, or else of its branches, is enough.
    needs_one: bool,
    attempts: u32,
    between: Vec<Step>,
    continues: bool,
}

enum Task {
    Prompt,
    Ask,
    Use(usize),
    Steps(Vec<Step>),
    Parallel(Vec<Step>),
}

struct Maker {
    random: Rng,
    flow: usize,
    count: usize,
    may_ask: bool,
}

pub(super) fn flows(seed: u64) -> Vec<Flow> {
    let mut maker = Maker { random: Rng::with_seed(seed), flow: 0, count: 0, may_ask: true };
    let flow = |flow| {
        let mut visible = Vec::new();
        (maker.flow, maker.may_ask) = (flow, flow == 0);
        let steps = maker.steps(1..4, (FLOWS - flow) as u32, &mut visible);
        maker.may_ask = false;
        let [on_failure, finally] = [(); 2].map(|()| maker.steps(0..2, 0, &mut visible));
        Flow { steps, on_failure, finally }
    };
    (0..FLOWS).map(flow).collect()
}

impl Maker {
    fn one_in(&mut self, cases: u8) -> bool {
        self.random.u8(..cases) == 0
    }

    fn steps(
        &mut self,
        count: std::ops::Range<usize>,
        depth: u32,
        visible: &mut Vec<String>,
    ) -> Vec<Step> {
        (0..self.random.usize(count)).map(|_| self.step(depth, visible)).collect()
    }

    fn step(&mut self, depth: u32, visible: &mut Vec<String>) -> Step {
        self.count += 1;
        let (id, reads) = (format!("s{}", self.count), self.random.choice(&*visible).cloned());
        let mut inside = visible.clone();
        let task = match self.random.u8(..if depth == 0 { 6 } else { 10 }) {
            0 if self.may_ask => Task::Ask,
            1 if self.flow + 1 < FLOWS => Task::Use(self.flow + 1),
            6 | 7 => Task::Steps(self.steps(1..3, depth - 1, &mut inside)),
            8 | 9 => {
                let branch = |_| {
                    let mut own = visible.clone();
                    let step = self.step(depth - 1, &mut own);
                    inside.extend(own.split_off(visible.len()));
                    step
                };
                Task::Parallel((0..2).map(branch).collect())
            }
            _ => Task::Prompt,
        };
        let attempts = if self.one_in(3) { 3 } else { 1 };
        let mut in_between = [inside.clone(), vec![id.clone()]].concat();
        let between = if attempts > 1 && depth > 0 {
            self.steps(0..3, depth - 1, &mut in_between)
        } else {
            Vec::new()
        };
        let each = self.one_in(4).then(|| (self.random.usize(..4), self.random.usize(1..3)));
        if each.is_none() {
            *visible = inside;
        }
        visible.push(id.clone());
        Step {
            rounds: if self.one_in(6) { 2 } else { 1 },
            needs_one: (each.is_some() || matches!(task, Task::Parallel(_))) && self.one_in(3),
            id,
            task,
            reads,
            each,
            has_guard: self.one_in(5),
            attempts,
            between,
            continues: self.one_in(4),
        }
    }
}

impl Flow {
    pub(super) fn definition(&self) -> Value {
        let list = |steps| definitions(steps, "{{args.place}}");
        json!({
            "args": [{ "name": "place", "type": "string", "default": "top" }],
            "steps": list(&self.steps), "onFailure": list(&self.on_failure), "finally": list(&self.finally),
        })
    }
}

/// `place` is a template for a text that no other item or use has.
fn definitions(steps: &[Step], place: &str) -> Value {
    let definition = |step: &Step| {
        let inner = if step.each.is_some() { "{{item}}" } else { place };
        let read =
            step.reads.as_ref().map(|id| format!("{{{{steps.{id}.output}}}}")).unwrap_or_default();
        let text = format!("{}@{inner}|{read}", step.id);
        let mut json = match &step.task {
            Task::Prompt => json!({ "prompt": text, "failWhen": { "condition": "bad" } }),
            Task::Ask => json!({ "ask": text }),
            Task::Use(flow) => {
                json!({ "use": format!("f{flow}"), "with": { "place": format!("{inner}/{}", step.id) } })
            }
            Task::Steps(steps) => json!({ "steps": definitions(steps, inner) }),
            Task::Parallel(steps) => json!({ "parallel": definitions(steps, inner) }),
        };
        (json["id"], json["continueOnError"]) = (step.id.clone().into(), step.continues.into());
        json["retry"] =
            json!({ "attempts": step.attempts, "between": definitions(&step.between, inner) });
        if let Some((items, jobs)) = step.each {
            json["each"] = (0..items).map(|item| format!("{place}.{item}")).collect();
            json["jobs"] = jobs.into();
        }
        if step.rounds > 1 {
            json["repeat"] =
                json!({ "until": format!("{{{{ round == {} }}}}", step.rounds), "max": 3 });
        }
        if step.needs_one {
            json["need"] = 1.into();
        }
        if step.has_guard {
            json["unless"] = json!({ "value": inner, "condition": "0$" });
        }
        json
    };
    steps.iter().map(definition).collect()
}

/// What the agent and the person say. It follows from the text, and how often its place has come up.
#[derive(Default)]
pub(super) struct World {
    pub(super) calls: HashMap<String, u32>,
}

impl World {
    pub(super) fn reply(&mut self, text: &str) -> String {
        let (place, read) = text.split_once('|').unwrap();
        let call = self.calls.entry(place.into()).or_default();
        *call += 1;
        let verdict = if hash((place, *call)).is_multiple_of(4) { "bad" } else { "good" };
        format!("{place} {call} {verdict} {}", hash(read) % 1_000_000)
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// How a run ends: the step that failed first, the output, and each report as a line, sorted.
#[derive(Debug, PartialEq)]
pub(super) struct Ending {
    pub(super) failed: Option<String>,
    pub(super) output: Value,
    pub(super) lines: Vec<String>,
}

#[derive(Default)]
struct Outcome {
    is_skipped: bool,
    failed: Option<String>,
    output: Value,
}

/// The outputs of the steps that have ended, by id.
type Seen = HashMap<String, Value>;

struct Model<'a> {
    flows: &'a [Flow],
    world: World,
    lines: Vec<String>,
}

pub(super) fn expected(flows: &[Flow]) -> Ending {
    let mut model = Model { flows, world: World::default(), lines: Vec::new() };
    let Outcome { failed, output, .. } = model.flow(0, "top");
    model.lines.sort();
    Ending { failed, output, lines: model.lines }
}

impl Model<'_> {
    fn flow(&mut self, number: usize, place: &str) -> Outcome {
        let (flow, mut seen) = (&self.flows[number], Seen::new());
        let mut outcome = self.sequence(&flow.steps, place, &mut seen);
        if outcome.failed.is_some() {
            self.sequence(&flow.on_failure, place, &mut seen);
        }
        outcome.failed = outcome.failed.or(self.sequence(&flow.finally, place, &mut seen).failed);
        outcome
    }

    fn sequence(&mut self, steps: &[Step], place: &str, seen: &mut Seen) -> Outcome {
        let mut last = Value::Null;
        for step in steps {
            let Outcome { failed, output, .. } = self.step(step, place, seen);
            last = if output.is_null() { last } else { output };
            if failed.is_some() {
                return Outcome { failed, output: last, is_skipped: false };
            }
        }
        Outcome { failed: None, output: last, is_skipped: false }
    }

    fn step(&mut self, step: &Step, place: &str, seen: &mut Seen) -> Outcome {
        let outcome = match step.each {
            None => self.item(step, place, seen),
            Some((items, _)) => join(
                step.needs_one.then_some(&step.id),
                (0..items)
                    .map(|item| self.item(step, &format!("{place}.{item}"), &mut seen.clone())),
            ),
        };
        seen.insert(step.id.clone(), outcome.output.clone());
        Outcome { failed: outcome.failed.filter(|_| !step.continues), ..outcome }
    }

    fn item(&mut self, step: &Step, place: &str, seen: &mut Seen) -> Outcome {
        if step.has_guard && place.ends_with('0') {
            self.lines.push(format!("{} skipped", step.id));
            return Outcome { is_skipped: true, ..Outcome::default() };
        }
        let before = seen.clone();
        for round in 1.. {
            seen.clone_from(&before);
            let outcome = self.round(step, place, seen);
            if outcome.failed.is_some() || round == step.rounds {
                return outcome;
            }
        }
        unreachable!("the last round returns")
    }

    fn round(&mut self, step: &Step, place: &str, seen: &mut Seen) -> Outcome {
        let before = seen.clone();
        for attempt in 1.. {
            seen.clone_from(&before);
            let outcome = self.task(step, place, seen);
            if outcome.failed.is_none() || attempt == step.attempts {
                return outcome;
            }
            seen.insert(step.id.clone(), outcome.output.clone());
            if let failed @ Some(_) = self.sequence(&step.between, place, seen).failed {
                return Outcome { failed, ..outcome };
            }
        }
        unreachable!("the last attempt returns")
    }

    fn task(&mut self, step: &Step, place: &str, seen: &mut Seen) -> Outcome {
        match &step.task {
            Task::Use(flow) => self.flow(*flow, &format!("{place}/{}", step.id)),
            Task::Steps(steps) => self.sequence(steps, place, seen),
            Task::Parallel(branches) => {
                let before = seen.clone();
                let outcomes = Vec::from_iter(branches.iter().map(|branch| {
                    let mut own = before.clone();
                    let outcome = self.step(branch, place, &mut own);
                    seen.extend(own);
                    outcome
                }));
                let failures = Vec::from_iter(outcomes.iter().map(|it| it.failed.is_some()));
                let needs_one = (step.needs_one && step.each.is_none()).then_some(&step.id);
                let outcome = join(needs_one, outcomes.into_iter());
                for (branch, has_failed) in branches.iter().zip(failures) {
                    if has_failed && outcome.failed.is_none() {
                        seen.insert(branch.id.clone(), Value::Null);
                    }
                }
                outcome
            }
            Task::Prompt | Task::Ask => {
                let read = match step.reads.as_ref().and_then(|id| seen.get(id)) {
                    None | Some(Value::Null) => String::new(),
                    Some(Value::String(text)) => text.clone(),
                    Some(value) => value.to_string(),
                };
                let said = self.world.reply(&format!("{}@{place}|{read}", step.id));
                let is_good = !said.contains("bad");
                self.lines.push(format!(
                    "{} {} {said}",
                    step.id,
                    if is_good { "completed" } else { "failed" }
                ));
                let output = match step.task {
                    Task::Ask => json!({ "approved": is_good, "text": said }),
                    _ => said.into(),
                };
                Outcome { failed: (!is_good).then(|| step.id.clone()), output, is_skipped: false }
            }
        }
    }
}

/// `needs_one` is the id of the step, if one success is enough for it.
fn join(needs_one: Option<&String>, parts: impl Iterator<Item = Outcome>) -> Outcome {
    let mut parts = Vec::from_iter(parts);
    let is_enough =
        needs_one.is_some() && parts.iter().any(|part| part.failed.is_none() && !part.is_skipped);
    for part in parts.iter_mut().filter(|part| is_enough && part.failed.is_some()) {
        *part = Outcome::default();
    }
    let failed = parts
        .iter()
        .find_map(|part| part.failed.clone())
        .or(needs_one.filter(|_| !is_enough).cloned());
    Outcome {
        failed,
        output: parts.into_iter().map(|part| part.output).collect(),
        is_skipped: false,
    }
}
