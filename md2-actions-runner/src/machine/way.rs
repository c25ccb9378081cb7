//! Where a job lies among the branches and items of its run.

use super::frame::State;
use super::{Machine, StepId};
use crate::program::{Key, NodeId};

/// One of the entered nodes on the path from the root to a job.
pub(crate) struct Stage {
    /// The stage's key and node, which together are unique across all runs.
    pub(crate) name: (Key, NodeId),
    /// If it is a branch or an item: the key of its `parallel` or `each`, and its index there.
    pub(crate) branch: Option<(Key, usize)>,
}

impl Machine {
    /// The stages of a job that has not ended, from its own outward.
    pub(crate) fn way_to(&self, job: StepId) -> impl Iterator<Item = Stage> {
        let own = self.open.get(&job.key).map(|open| &self.frames[open.frame]);
        std::iter::successors(own, |frame| Some(&self.frames[frame.parent?])).map(|frame| {
            let parent = frame.parent.map(|parent| &self.frames[parent]);
            let fork = parent.filter(|frame| {
                matches!(frame.state, State::Branches { .. } | State::EachState(_))
            });
            Stage {
                name: (frame.inherited.key, frame.node),
                branch: fork.map(|fork| (fork.inherited.key, frame.index)),
            }
        })
    }
}
