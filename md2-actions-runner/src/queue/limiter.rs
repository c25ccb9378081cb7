//! Limits how many runs and programs are active at once. Runs are admitted in order of arrival.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Call;

pub(crate) struct RunLimiter {
    /// How many programs can run at once within the process's limit on open files.
    max_programs: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    runs: usize,
    programs: usize,
    waiting: BTreeMap<u64, (Need, Call)>,
    last_number: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Need {
    /// The most programs that the run has at once.
    pub(crate) programs: usize,
    /// The limit on simultaneous runs, from the run's catalog.
    pub(crate) max_runs: usize,
}

/// A run's claim to be active, whether admitted or still waiting. Dropping it admits further runs.
pub(crate) struct Permit {
    limiter: Arc<RunLimiter>,
    number: u64,
    need: Need,
    is_inside: Call,
}

impl RunLimiter {
    pub(crate) fn new(max_programs: Option<usize>) -> Self {
        Self { max_programs: max_programs.unwrap_or(usize::MAX), state: Mutex::default() }
    }

    pub(crate) fn enter(self: &Arc<Self>, need: Need) -> Permit {
        let (state, is_inside) = (&mut *self.state.lock(), Call::default());
        state.last_number += 1;
        state.waiting.insert(state.last_number, (need, is_inside.clone()));
        self.let_in(state);
        Permit { limiter: self.clone(), number: state.last_number, need, is_inside }
    }

    fn let_in(&self, state: &mut State) {
        while let Some(first) = state.waiting.first_entry() {
            let Need { programs, max_runs } = first.get().0;
            let fits = state.runs < max_runs && state.programs + programs <= self.max_programs;
            // A run that exceeds the limits by itself is admitted when no other run is active.
            if !fits && state.runs > 0 {
                return;
            }
            state.runs += 1;
            state.programs += programs;
            first.remove().1.update(|is_inside| *is_inside = true);
        }
    }
}

impl Permit {
    pub(crate) fn is_inside(&self) -> bool {
        self.is_inside.read(|&is_inside| is_inside)
    }

    pub(crate) async fn until_inside(&self) {
        self.is_inside.wait(|is_inside| is_inside.then_some(())).await;
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let state = &mut *self.limiter.state.lock();
        if state.waiting.remove(&self.number).is_none() {
            state.runs -= 1;
            state.programs -= self.need.programs;
        }
        self.limiter.let_in(state);
    }
}
