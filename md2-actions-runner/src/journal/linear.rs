//! Version 1 of the journal as facts. It lists a chain's attempts in order, and no decisions.

use std::sync::Arc;

use md2_actions_core::{Code, Diagnostic, Refusal};

use crate::machine::{Effect, Fact, Machine};
use crate::program::Program;
use crate::run::matching_rules;
use crate::{StepReport, StepStatus};

/// A machine that is past the recorded steps, and what it wants done next.
///
/// A step that ended the run is passed over, so that it runs again.
pub(crate) fn replay(
    program: &Program,
    steps: &[Arc<StepReport>],
) -> Result<(Machine, Vec<Effect>), Refusal> {
    let mut machine = Machine::default();
    let mut effects = machine.apply(program, Fact::Began);
    for step in steps {
        let diverged = || {
            let message =
                format!("the definitions no longer lead to the recorded step `{}`", step.action);
            Diagnostic::error(Code::CannotResume, message).with_help("start a new run")
        };
        let expected = effects.iter().find_map(|effect| match effect {
            Effect::Start(job) => {
                let action = &program.units[job.unit].action;
                let is_same = (&action.id, job.phase, job.attempt)
                    == (&step.action, step.phase, step.attempt);
                is_same.then_some((*job, action))
            }
            Effect::Finish(_) => None,
        });
        let (key, matched) = match (step.status, expected) {
            (StepStatus::Completed, Some((job, action))) => {
                (job.key, matching_rules(action, &step.output).map_err(|_| diverged())?)
            }
            (StepStatus::Completed, None) => return Err(diverged().into()),
            (StepStatus::Failed, Some((job, _))) if job.can_retry => (job.key, Vec::new()),
            _ => {
                machine.outputs.insert(step.action.clone(), step.clone());
                continue;
            }
        };
        effects = machine.apply(program, Fact::Ended { key, report: step.clone(), matched });
    }
    Ok((machine, effects))
}
