//! Reads a journal of version 1, which lists a chain's attempts in order and has no decisions.

use std::sync::Arc;

use md2_actions_core::{Code, Diagnostic, Limits, Refusal};
use md2_actions_plugin::StepStatus;
use md2_actions_plugin::journal::{StepEntry, StepId};

use crate::machine::{Effect, Machine, MachineInput, Memory, Recorded};
use crate::program::Program;

/// Builds a memory from the attempts, by replaying them through a machine to find the key of each.
///
/// An attempt that ended the run is forgotten, so that it is made again.
pub(super) fn memory_of(
    program: &Program,
    run_id: &str,
    limits: Limits,
    steps: &[Arc<StepEntry>],
) -> Result<Memory, Refusal> {
    let mut memory = Memory::default();
    let mut machine = Machine::new(program, run_id, limits, Memory::default()).imported(true);
    let mut effects = machine.apply(program, MachineInput::Began);
    for (index, step) in steps.iter().enumerate() {
        let expected = effects.iter().find_map(|effect| match effect {
            Effect::Start(job) => {
                let action = program.action_of(job.node);
                ((&action.id, job.phase, job.attempt) == (&step.action, step.phase, step.attempt))
                    .then_some(job)
            }
            _ => None,
        });
        let Some(job) = expected else {
            if step.status == StepStatus::Completed {
                return Err(diverged(step));
            }
            if let Some(id) = step.id.as_deref().and_then(StepId::parse) {
                memory.forget(id);
            }
            continue;
        };
        // If the next record is the same attempt, a resume repeated it. It must not count as a
        // retry, even if the action has been given a `retry` since.
        let was_repeated = steps.get(index + 1).is_some_and(|next| {
            (&next.action, next.phase, next.attempt) == (&step.action, step.phase, step.attempt)
        });
        let (id, report) = (memory.id_of(job.id.key), step.clone());
        memory.remember(id, Recorded::Ended(report.clone()), None);
        match step.status {
            StepStatus::Completed => {
                effects = machine.apply(program, MachineInput::Ended(id, report))
            }
            StepStatus::Failed if job.can_retry && !step.is_final && !was_repeated => {
                effects = machine.apply(program, MachineInput::Ended(id, report));
            }
            _ => memory.forget(id),
        }
    }
    Ok(memory)
}

fn diverged(step: &StepEntry) -> Refusal {
    let message = format!("the definitions no longer lead to the recorded step `{}`", step.action);
    Diagnostic::error(Code::CannotResume, message).with_help("start a new run").into()
}
