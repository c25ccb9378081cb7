//! The state of a node that has been entered and has not ended.

use std::sync::Arc;

use md2_actions_core::Phase;
use md2_actions_plugin::StepPath;
use md2_actions_plugin::journal::{Environment, Key, Name, UseInputs};

use super::items::{EachState, Item};
use super::visible::ScopeId;
use super::{Outcome, Produced};
use crate::program::{Child, Inheritance, NodeId};

pub(super) type FrameId = usize;

#[derive(Debug)]
pub(super) struct Frame {
    pub(super) node: NodeId,
    pub(super) parent: Option<FrameId>,
    /// Its index among the branches or items of its parent.
    pub(super) index: usize,
    pub(super) inherited: Inherited,
    pub(super) path: StepPath,
    pub(super) inheritance: Arc<Inheritance>,
    /// Whether one of its items or branches has failed under `failFast`.
    pub(super) has_failed_fast: bool,
    pub(super) state: State,
}

/// What a frame inherits from its parent. It points to the enclosing frames that matter, so that
/// they need not be searched for.
#[derive(Debug, Clone, Copy)]
pub(super) struct Inherited {
    pub(super) key: Key,
    pub(super) phase: Phase,
    pub(super) attempt: u32,
    pub(super) depth: usize,
    pub(super) can_retry: bool,
    pub(super) scope: ScopeId,
    /// Whether the typed text is for this action, and not for one that links to it.
    pub(super) has_text: bool,
    /// The flow whose `onFailure` or `finally` this is part of.
    pub(super) ending_of: Option<Key>,
    /// A hash of the `with`, `text`, `each`, `env` and `cwd` that are inherited here.
    pub(super) digest: Name,
    /// Whether the run began with a journal before version 3, and so goes by its keys.
    pub(super) is_imported: bool,
    /// How many cancels it takes to stop what is here.
    pub(super) cancels_needed: u8,
    /// The nearest frame of each of these kinds.
    pub(super) given: Option<FrameId>,
    pub(super) environment: Option<FrameId>,
    pub(super) item: Option<FrameId>,
    pub(super) timeout: Option<FrameId>,
    pub(super) budget: Option<FrameId>,
    pub(super) endings: Option<FrameId>,
    pub(super) round: Option<FrameId>,
    pub(super) fail_fast: Option<FrameId>,
    /// The nearest frame that names secrets.
    pub(super) secrets: Option<FrameId>,
}

/// What a frame waits for, and keeps meanwhile.
#[derive(Debug, Default)]
pub(super) enum State {
    /// Waits for its only child, or for a fact.
    #[default]
    Single,
    Before,
    Main,
    /// Waits for the action of an `on` rule. `rest` holds the other matched rules, in reverse order.
    Rule {
        main: Produced,
        rest: Vec<usize>,
    },
    After(Produced),
    /// The child at `index` of a sequence.
    Next {
        index: usize,
        last: Produced,
    },
    /// In a replay, the child at `index` of a sequence that has failed already.
    PastFailure {
        index: usize,
        failed: Box<Outcome>,
    },
    Branches {
        outcomes: Vec<Option<Outcome>>,
        scopes: Vec<ScopeId>,
        unfinished: usize,
    },
    Attempt(u32),
    Between(u32, Produced),
    Round(Box<super::rounds::Round>),
    Flow(ScopeId),
    /// Waits for the flow's main steps. If none has begun, a stopped flow skips its clean-up.
    Body {
        has_begun: bool,
    },
    /// These two hold the outcome of the main steps.
    OnFailure(Box<Outcome>),
    Finally(Box<Outcome>),
    /// The decision on a flow's output.
    Output(Box<Outcome>),
    Each(Box<EachState>),
    Item(Box<Item>),
    UseInputs(Arc<UseInputs>),
    Environment(Arc<Environment>),
    Timing {
        is_expired: bool,
    },
}

impl Inherited {
    pub(super) fn root(key: Key, scope: ScopeId, is_imported: bool) -> Self {
        Self {
            key,
            phase: Phase::Main,
            attempt: 1,
            depth: 0,
            can_retry: false,
            scope,
            has_text: true,
            ending_of: None,
            digest: Name::default(),
            is_imported,
            cancels_needed: 1,
            given: None,
            environment: None,
            item: None,
            timeout: None,
            budget: None,
            endings: None,
            round: None,
            fail_fast: None,
            secrets: None,
        }
    }

    pub(super) fn of(self, child: Child) -> Self {
        let name = if self.is_imported { child.imported_name } else { child.name };
        Self { key: self.key.child(name), ..self }
    }

    /// The place of a flow's `onFailure` or `finally`, which no timeout or `failFast` around the flow reaches.
    pub(super) fn of_ending(self, name: &str) -> Self {
        Self {
            key: self.key.part(name),
            ending_of: Some(self.key),
            timeout: None,
            fail_fast: None,
            ..self
        }
    }
}
