//! A flow's `moveTo`.

use std::sync::Arc;

use futures::FutureExt;

use super::step::LiveStep;
use super::{EventSender, JobContext};
use crate::policy::Operation;
use crate::watched::race;
use crate::{ErrorKind, Step, StepError, StepReport};

pub(super) async fn move_card(job_context: &Arc<JobContext>, events: EventSender) -> StepReport {
    let (run, card) = (&job_context.run, &job_context.location.context);
    let failed = |kind, message: String| job_context.report(Some(StepError::new(kind, message)));
    let computed = job_context.compute_placeholders(Step::default()).map(Ok);
    match race(job_context.halt.wait(|halt| halt.map(Err)), computed).await {
        Err(halt) => return job_context.halted(halt),
        Ok(Err(error)) => return job_context.report(Some(error)),
        Ok(Ok(())) => {}
    }
    let wanted = job_context.eval().step_text().unwrap_or_default();
    let states = || run.prepared.plan.catalog.host().states();
    let known = states()
        .find(|state| *state == wanted)
        .or_else(|| states().find(|state| state.eq_ignore_ascii_case(&wanted)));
    let Some(state) = known else {
        return failed(ErrorKind::Start, format!("there is no state `{wanted}`"));
    };
    let step = LiveStep::open(job_context.clone(), events);
    let consulted = step.consult(|| Operation::Move { state: state.into() }).map(Ok);
    let verdict = race(job_context.halt.wait(|halt| halt.map(Err)), consulted).await;
    step.close();
    match verdict {
        Err(halt) => return job_context.halted(halt),
        Ok(Err(denial)) => return job_context.report(Some(denial)),
        Ok(Ok(())) => {}
    }
    if let Err(error) = run.services.workspace.move_card(card, state).await {
        return failed(ErrorKind::Other, format!("the card cannot be moved: {error}"));
    }
    run.services.changed(&(**card).clone().with("state", state));
    let mut report = job_context.report(None);
    report.output = state.into();
    report
}
