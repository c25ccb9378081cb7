//! An agent's requests for approval, which it may take back.

use std::collections::HashMap;

use serde_json::Value;
use tokio::sync::oneshot;

/// The requests that the host has not decided yet, by their ids.
#[derive(Default)]
pub(super) struct Approvals(HashMap<Value, Open>);

struct Open {
    /// Dropping it ends the wait for the host.
    wanted: oneshot::Sender<()>,
    /// Closes when the wait for the host has ended.
    ended: oneshot::Receiver<()>,
}

impl Approvals {
    /// Wraps the host's `decision`, so that it is dropped and gives `None` if the request is withdrawn.
    ///
    /// The result must be spawned, since [`withdraw`](Self::withdraw) waits for it.
    pub(super) fn open<F: Future>(
        &mut self,
        request: Value,
        decision: F,
    ) -> impl Future<Output = Option<F::Output>> + use<F> {
        let (wanted, withdrawn) = oneshot::channel();
        let (waiting, ended) = oneshot::channel();
        self.0.retain(|_, open| !open.wanted.is_closed());
        self.0.insert(request, Open { wanted, ended });
        async move {
            let _waiting = waiting;
            tokio::select! {
                biased;
                _ = withdrawn => None,
                decision = decision => Some(decision),
            }
        }
    }

    /// Closes a request, so that the host learns of that before anything that the agent says next.
    pub(super) async fn withdraw(&mut self, request: &Value) {
        if let Some(open) = self.0.remove(request) {
            open.close().await;
        }
    }

    /// Withdraws every open request. This is called at the end of each turn.
    pub(super) async fn withdraw_all(&mut self) {
        for (_, open) in self.0.drain() {
            open.close().await;
        }
    }
}

impl Open {
    async fn close(self) {
        drop(self.wanted);
        let _ = self.ended.await;
    }
}
