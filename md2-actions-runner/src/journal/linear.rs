//! Reads a journal of version 1, which lists a chain's attempts in order and has no decisions.

use std::sync::Arc;

use md2_actions_core::Refusal;

use super::recall::diverged;
use crate::machine::{Effect, Fact, Machine, Memory, Record, StepId};
use crate::output::matching_rules;
use crate::plan::Plan;
use crate::{StepReport, StepStatus};

/// Builds a memory from the attempts, by replaying them through a machine to find the key of each.
///
/// An attempt that ended the run is forgotten, so that it is made again.
pub(super) async fn memory_of(
    plan: &Plan,
    run_id: &str,
    steps: &[Arc<StepReport>],
) -> Result<Memory, Refusal> {
    let (program, mut memory) = (&plan.program, Memory::default());
    let mut machine =
        Machine::new(program, run_id, plan.catalog.host().limits(), Memory::default());
    let mut effects = machine.apply(program, Fact::Began);
    for (index, step) in steps.iter().enumerate() {
        let expected = effects.iter().find_map(|effect| match effect {
            Effect::Start(job) => {
                let action = program.action_of(job.node);
                ((&action.id, job.phase, job.attempt) == (&step.action, step.phase, step.attempt))
                    .then_some((job, action))
            }
            _ => None,
        });
        let Some((job, action)) = expected else {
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
        let (id, mut report) = (memory.id_of(job.id.key), step.clone());
        if step.status == StepStatus::Completed {
            let matched = matching_rules(action, &step.output).await.map_err(|_| diverged(step))?;
            if matched != step.matched {
                Arc::make_mut(&mut report).matched = matched;
            }
        }
        memory.remember(id, Record::Ended(report.clone()));
        match step.status {
            StepStatus::Completed => effects = machine.apply(program, Fact::Ended(id, report)),
            StepStatus::Failed if job.can_retry && !step.is_final && !was_repeated => {
                effects = machine.apply(program, Fact::Ended(id, report));
            }
            _ => memory.forget(id),
        }
    }
    Ok(memory)
}
