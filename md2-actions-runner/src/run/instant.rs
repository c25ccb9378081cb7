//! The steps that need no executor: `moveTo`, `value`, `stop`, `fail` and `removeWorkTree`.

use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::Kind;
use md2_actions_plan::Halt;
use serde_json::Value;

use super::step::LiveStep;
use super::{EventSender, JobContext};
use crate::policy::Operation;
use crate::watched::race;
use crate::{ErrorKind, StepError, StepReport};

enum Failure {
    Halted(Halt),
    Error(StepError),
}

impl From<StepError> for Failure {
    fn from(error: StepError) -> Self {
        Self::Error(error)
    }
}

pub(super) async fn take_step(job_context: &Arc<JobContext>, events: EventSender) -> StepReport {
    match output_of(job_context, events).await {
        Ok(output) => {
            let mut report = job_context.report(None);
            report.output = output;
            report
        }
        Err(Failure::Halted(halt)) => job_context.halted(halt),
        Err(Failure::Error(error)) => job_context.report(Some(error)),
    }
}

async fn output_of(job_context: &Arc<JobContext>, events: EventSender) -> Result<Value, Failure> {
    unless_halted(job_context, job_context.compute_placeholders()).await?;
    match job_context.subject().kind {
        Kind::Move => move_card(job_context, events).await,
        Kind::RemoveWorktree => Ok(remove_worktree(job_context).await?),
        _ => Ok(job_context.eval().step_value()?),
    }
}

async fn unless_halted(
    job_context: &JobContext,
    work: impl Future<Output = Result<(), StepError>>,
) -> Result<(), Failure> {
    let halted = job_context.halt.wait(|halt| halt.map(|halt| Err(Failure::Halted(halt))));
    race(halted, work.map(|result| Ok(result?))).await
}

async fn move_card(job_context: &Arc<JobContext>, events: EventSender) -> Result<Value, Failure> {
    let (run, card) = (&job_context.run, &job_context.location.context);
    let wanted = job_context.eval().step_text().unwrap_or_default();
    let states = || run.prepared.plan.catalog.host().states();
    let known = states()
        .find(|state| *state == wanted)
        .or_else(|| states().find(|state| state.eq_ignore_ascii_case(&wanted)));
    let state = known
        .ok_or_else(|| StepError::new(ErrorKind::Start, format!("there is no state `{wanted}`")))?;
    let step = LiveStep::open(job_context.clone(), events);
    let verdict =
        unless_halted(job_context, step.consult(|| Operation::Move { state: state.into() })).await;
    step.close();
    verdict?;
    let unmoved =
        |error| StepError::new(ErrorKind::Other, format!("the card cannot be moved: {error}"));
    run.services.workspace.move_card(card, state).await.map_err(unmoved)?;
    run.services.changed(&(**card).clone().with("state", state));
    Ok(state.into())
}

/// Its output is the branch. A run with no worktree has nothing to remove.
async fn remove_worktree(job_context: &JobContext) -> Result<Value, StepError> {
    let (location, workspace) = (&job_context.location, &job_context.run.services.workspace);
    let Some(branch) = location.worktree.as_deref() else { return Ok("".into()) };
    let kept = |error| StepError::new(ErrorKind::Other, format!("the worktree stays: {error}"));
    workspace.remove_worktree(&location.context, branch).await.map_err(kept)?;
    Ok(branch.into())
}
