//! A flow's `moveTo`.

use std::sync::Arc;

use futures::FutureExt;

use super::{Assignment, EventSender};
use crate::policy::Deed;
use crate::watched::race;
use crate::{ErrorKind, Step, StepError, StepReport};

pub(super) async fn move_card(assignment: &Arc<Assignment>, events: EventSender) -> StepReport {
    let (run, card) = (&assignment.run, &assignment.site.context);
    let failed = |kind, message: String| assignment.report(Some(StepError::new(kind, message)));
    let wanted = assignment.scene().step_text().unwrap_or_default();
    let states = || run.prepared.plan.catalog.host().states();
    let known = states()
        .find(|state| *state == wanted)
        .or_else(|| states().find(|state| state.eq_ignore_ascii_case(&wanted)));
    let Some(state) = known else {
        return failed(ErrorKind::Start, format!("there is no state `{wanted}`"));
    };
    let step = Step::open(assignment.clone(), events);
    let consulted = step.consult(|| Deed::Move { state: state.into() }).map(Ok);
    let verdict = race(assignment.halt.wait(|halt| halt.map(Err)), consulted).await;
    step.close();
    match verdict {
        Err(halt) => return assignment.halted(halt),
        Ok(Err(denial)) => return assignment.report(Some(denial)),
        Ok(Ok(())) => {}
    }
    if let Err(error) = run.runner.0.workspace.move_card(card, state).await {
        return failed(ErrorKind::Other, format!("the card cannot be moved: {error}"));
    }
    run.runner.changed(&(**card).clone().with("state", state));
    StepReport { output: state.into(), ..assignment.report(None) }
}
