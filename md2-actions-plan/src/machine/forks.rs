//! How the items of an `each`, or the branches of a `parallel`, end together: `need` and `failFast`.

use super::frame::{Frame, FrameId, Inherited};
use super::outcome::Cause;
use super::transition::Transition;
use super::{Halt, Outcome};

impl Transition<'_> {
    fn fails_fast(&self, fork: FrameId) -> bool {
        self.program.fork_of(self.machine.frames[fork].node).is_some_and(|step| step.fail_fast)
    }

    /// What the items or branches of a frame inherit.
    pub(super) fn inside_fork(&self, fork: FrameId) -> Inherited {
        let inherited = self.inherited(fork);
        Inherited {
            fail_fast: self.fails_fast(fork).then_some(fork).or(inherited.fail_fast),
            ..inherited
        }
    }

    pub(super) fn part_ended(&mut self, fork: FrameId, outcome: &Outcome) {
        if outcome.cause() == Some(Cause::Failed)
            && self.fails_fast(fork)
            && !std::mem::replace(&mut self.machine.frames[fork].has_failed_fast, true)
        {
            self.stop_what_must_stop();
        }
    }

    pub(super) fn end_fork(&mut self, fork: FrameId, mut parts: Vec<Option<Outcome>>) {
        let Frame { node, inherited, has_failed_fast, .. } = self.machine.frames[fork];
        let succeeded = parts
            .iter()
            .flatten()
            .filter(|part| part.failure.is_none() && !part.is_skipped)
            .count();
        let need = self.program.fork_of(node).and_then(|step| step.need);
        let mut tolerated = Vec::new();
        if need.is_some_and(|need| succeeded >= need) {
            for (index, part) in parts.iter_mut().enumerate() {
                if let Some(failed) = part.take_if(|part| part.can_be_mended()) {
                    tolerated.extend(failed.result().error);
                    self.leave_out(fork, index);
                }
            }
        }
        let skipped = parts.iter().flatten().filter(|part| part.is_skipped).count();
        let mut outcome = Outcome { tolerated, ..Outcome::join(parts) };
        if let Some(need) = need.filter(|&need| succeeded < need) {
            let name = self.program.subject(node).name;
            let skipped =
                if skipped > 0 { format!(", {skipped} did not run") } else { String::new() };
            match outcome.failure.as_mut().and_then(|failure| failure.error.as_mut()) {
                Some(first) => {
                    first.why +=
                        &format!(" ({succeeded} succeeded{skipped}, and `{name}` needs {need})")
                }
                None => outcome
                    .fail(name, format!("{succeeded} succeeded{skipped}, and it needs {need}")),
            }
        }
        // What it has cancelled itself does not make the run a cancelled one.
        if let Some(failure) = outcome.failure.as_mut().filter(|_| has_failed_fast) {
            failure.cause = match self.halt_at(inherited) {
                None => Cause::Failed,
                Some(Halt::Timeout(_)) => Cause::Halted,
                Some(Halt::Cancel) => Cause::Cancelled,
            };
        }
        self.end(fork, outcome);
    }
}
