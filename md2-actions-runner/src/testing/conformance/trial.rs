//! One run of the executor under test.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use futures::FutureExt;
use md2_actions_core::{Catalog, Code, Refusal};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::cue::{PONG, TOOL};
use super::{Conformance, Cue, Verdict};
use crate::{
    Call, Executor, Folders, Output, Request, Run, Runner, Step, StepError, Support, Tools,
    Unsupported,
};

const ACTION: &str = "conformance";

pub(super) struct Trial {
    runner: Runner,
    catalog: Catalog,
    witness: Arc<Witness>,
    pub(super) request: Request,
}

/// Sees what the runner hides: whether the executor itself returned, and with what.
struct Witness {
    executor: Arc<dyn Executor>,
    returned: Mutex<Option<Result<(), StepError>>>,
    needs_ability: AtomicBool,
    tool_was_called: Arc<AtomicBool>,
}

impl Trial {
    /// An action that sends `cue`, and has the further keys of `definition`.
    pub(super) fn new(suite: &Conformance, cue: Cue, mut definition: Value) -> Self {
        let (kind, body) =
            if suite.for_commands { ("command", "command") } else { ("agent", "prompt") };
        for key in ["id", "label", "description"] {
            definition[key] = ACTION.into();
        }
        (definition["type"], definition[body]) = (kind.into(), suite.text(cue).into());
        let witness = Arc::new(Witness {
            executor: suite.executor.clone(),
            returned: Mutex::default(),
            needs_ability: AtomicBool::default(),
            tool_was_called: Arc::default(),
        });
        let was_called = witness.tool_was_called.clone();
        let tools = Tools::new().function(TOOL, "Answers a ping.", move |_: Value| {
            was_called.store(true, Ordering::Relaxed);
            async { Ok(PONG) }
        });
        let runner = Runner::builder()
            .executor(witness.clone())
            .tools(tools)
            .workspace(Folders::new(&suite.folder))
            .clock(suite.clock.clone());
        let files = [("conformance.json", definition.to_string())];
        Self {
            runner: runner.build(),
            catalog: Catalog::from_texts(suite.host.clone(), files),
            witness,
            request: Request::new(ACTION),
        }
    }

    pub(super) fn plain(suite: &Conformance, cue: Cue) -> Self {
        Self::new(suite, cue, json!({}))
    }

    /// Asks the executor's `check`. The work starts once the run is polled.
    pub(super) async fn start(&self) -> Result<Run, Verdict> {
        let start = self.runner.start(&self.catalog, self.request.clone());
        match AssertUnwindSafe(start).catch_unwind().await {
            Ok(started) => started.map_err(|refusal| self.verdict_on(&refusal)),
            Err(_) => Err(Verdict::Broken("`check` panicked".into())),
        }
    }

    fn verdict_on(&self, refusal: &Refusal) -> Verdict {
        if refusal.has(Code::Unsupported) && self.witness.needs_ability.load(Ordering::Relaxed) {
            return Verdict::NotApplicable("the executor does not opt in to it".into());
        }
        Verdict::Broken(format!("the run was refused: {refusal}"))
    }

    /// What `execute` returned, unless it panicked or was dropped.
    pub(super) fn returned(&self) -> Option<Result<(), StepError>> {
        self.witness.returned.lock().clone()
    }

    pub(super) fn tool_was_called(&self) -> bool {
        self.witness.tool_was_called.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl Executor for Witness {
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        self.needs_ability.store(!call.needs().is_empty(), Ordering::Relaxed);
        self.executor.check(call).await
    }

    async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
        let result = self.executor.execute(call, step).await;
        *self.returned.lock() = Some(result.as_ref().map(drop).map_err(Clone::clone));
        result
    }
}
