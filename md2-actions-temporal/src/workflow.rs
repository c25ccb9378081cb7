//! The workflow of a run.
//!
//! A waiting run replays this code after an upgrade, so it may not change in a way that the
//! histories in `tests/histories` would notice.

use std::collections::VecDeque;
use std::time::Duration;

use md2_actions::Request;
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, SyncWorkflowContext, WorkflowCancellationToken,
    WorkflowContext, WorkflowResult,
};

use crate::leg::Legs;
use crate::messages::{Leg, LegEnd, Order, PATIENCE, Reply};

/// Temporal wants a limit. The run's own timeouts are the real ones.
const LONGEST_LEG: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[workflow]
#[derive(Default)]
pub(crate) struct RunWorkflow {
    /// The answers and cancels not yet handled, each with its token. A cancel has no reply.
    inputs: VecDeque<(String, Option<Reply>)>,
}

#[workflow_methods]
impl RunWorkflow {
    #[run(name = "md2-actions.run")]
    pub(crate) async fn run(
        ctx: &mut WorkflowContext<Self>,
        order: Order,
    ) -> WorkflowResult<LegEnd> {
        let mut leg = Leg { order, number: 0, is_at_home: false, token: None, reply: None };
        let mut end = play(ctx, &leg, None).await?;
        // The journal has the request now. A copy in each leg would fill the workflow's history.
        leg.order.request = Request::new(&leg.order.request.action);
        while end.is_waiting {
            // A cancel from Temporal's own tools ends the wait, and the leg learns of it by itself.
            let is_cancelled = ctx.wait_condition(|run| !run.inputs.is_empty()).await.is_err();
            let (token, reply) = ctx.state_mut(|run| run.inputs.pop_front()).unzip();
            leg = Leg { number: leg.number + 1, token, reply: reply.flatten(), ..leg };
            let next = match play(ctx, &leg, Some(&end.home)).await {
                Ok(next) => next,
                Err(_) => play(ctx, &leg, None).await?,
            };
            // A worker that refused the leg has none of the run's files, so `home` stays as it was.
            end = if next.refusal.is_some() { LegEnd { home: end.home, ..next } } else { next };
            if is_cancelled {
                break;
            }
        }
        Ok(end)
    }

    #[signal(name = "answer")]
    fn answer(&mut self, _ctx: &mut SyncWorkflowContext<Self>, reply: Reply) {
        self.inputs.push_back((reply.token.clone(), Some(reply)));
    }

    #[signal(name = "cancel")]
    fn cancel(&mut self, _ctx: &mut SyncWorkflowContext<Self>, token: String) {
        self.inputs.push_back((token, None));
    }
}

/// Runs a leg as an activity, and retries it whenever its worker is lost. With a `home`, only the
/// worker of that task queue may take it, and it fails if that worker does not.
async fn play(
    ctx: &WorkflowContext<RunWorkflow>,
    leg: &Leg,
    home: Option<&str>,
) -> Result<LegEnd, ActivityExecutionError> {
    let options = ActivityOptions::with_start_to_close_timeout(LONGEST_LEG)
        .heartbeat_timeout(PATIENCE)
        .retry_policy(RetryPolicy::builder().backoff_coefficient(1.0).build())
        .maybe_task_queue(home.map(String::from))
        .maybe_schedule_to_start_timeout(home.map(|_| PATIENCE))
        .summary(leg.order.request.action.clone())
        .do_not_eagerly_execute(true)
        // Cancelling the workflow must not cancel the activity: the run still has its `finally` to
        // do, perhaps on another worker.
        .cancellation_token(WorkflowCancellationToken::new())
        .build();
    ctx.execute_activity(Legs::play, Leg { is_at_home: home.is_some(), ..leg.clone() }, options)
        .await
}

#[cfg(test)]
mod tests {
    use temporalio_client::WorkflowHistory;
    use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

    use super::RunWorkflow;

    async fn replay(history: &str) -> bool {
        let options = WorkflowReplayerOptions::new().register_workflow::<RunWorkflow>().unwrap();
        let history = WorkflowHistory::from_json(history.as_bytes()).unwrap();
        WorkflowReplayer::new(options.build()).unwrap().replay_workflow(history).await.is_ok()
    }

    #[tokio::test]
    async fn a_recorded_run_replays() {
        let history = include_str!("../tests/histories/answered-elsewhere.json");
        assert!(replay(history).await);
        assert!(!replay(&history.replace("md2-actions.leg", "another activity")).await);
    }
}
