//! A job, with all that is needed to do it.

use std::sync::Arc;

use md2_actions_core::Action;

use crate::machine::{Job, Outputs};
use crate::plan::{Scene, Site};
use crate::prepare::{Equipment, Prepared};

pub(crate) struct Assignment {
    pub(crate) prepared: Arc<Prepared>,
    pub(crate) site: Site,
    pub(crate) job: Job,
}

impl Assignment {
    pub(crate) fn action(&self) -> &Arc<Action> {
        &self.prepared.plan.program.units[self.job.unit].action
    }

    pub(crate) fn equipment(&self) -> &Equipment {
        &self.prepared.equipment[self.job.unit]
    }

    pub(crate) fn scene<'a>(&'a self, outputs: &'a Outputs) -> Scene<'a> {
        Scene {
            plan: &self.prepared.plan,
            site: &self.site,
            unit: self.job.unit,
            outputs: Some(outputs),
        }
    }
}
