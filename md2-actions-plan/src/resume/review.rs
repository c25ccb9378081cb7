//! Works out from a replay which records still count, and what keeps a run from going on.

use foldhash::HashSet;
use md2_actions_core::Phase;
use md2_actions_plugin::StepStatus;
use md2_actions_plugin::journal::{Key, Name, StepEntry};

use crate::machine::{After, FlowVisit, Recorded, Replay, Visit};
use crate::program::{NodeId, Program};

/// How a run is to go on.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// Whether it has failed or was cancelled, so that what ended it must run again.
    pub(super) has_ended: bool,
    /// Whether a step was named to run again from.
    pub(super) restarts: bool,
    /// Whether the finished steps are to be taken as they are.
    pub(super) keeps: bool,
    /// Whether its worktree is made anew, and so needs its `setup` again.
    pub(super) has_new_worktree: bool,
}

pub(super) struct Review {
    /// The places whose records no longer count.
    pub(super) forget: HashSet<Key>,
    /// The finished steps to take as they are, each with today's digest unless it is gone.
    pub(super) keep: Vec<(Key, Option<Name>)>,
    pub(super) mismatch: Option<Mismatch>,
}

/// Why the finished steps are not what a new run would have done by now.
pub(super) struct Mismatch {
    pub(super) reason: String,
    /// Steps that may do to run again from, the best first.
    pub(super) restarts: Vec<NodeId>,
}

pub(super) fn review(program: &Program, replay: &Replay, terms: Terms) -> Review {
    let visits = &replay.visits;
    let mut forget: HashSet<_> = visits.iter().filter(|it| is_stale(it)).map(|it| it.key).collect();
    if terms.has_ended {
        forget.extend(&replay.redo);
    }
    for setup in replay.worktree_setups.iter().filter(|_| terms.has_new_worktree) {
        forget.extend(recorded(&visits[setup.clone()]));
    }
    let mut gone = Vec::new();
    for (key, record, stamp) in replay.unreached.records() {
        match record {
            Recorded::Ended(step) if must_stay(step) && stamp.is_kept => {}
            Recorded::Ended(step) if must_stay(step) && !terms.restarts => {
                gone.push((stamp.position, key, &step.action));
            }
            _ => drop(forget.insert(key)),
        }
    }
    gone.sort_unstable();
    forget_endings(replay, &mut forget);
    let undone = set_up_again(program, replay, &mut forget);

    let finished = || visits.iter().filter(|it| it.is_finished && !forget.contains(&it.key));
    let first_to_run = visits.iter().position(|visit| will_run(visit, &forget));
    let gone_step = gone.first().map(|(.., name)| {
        (first_to_run, format!("the finished step `{name}` has changed, or is gone"))
    });
    let undone = undone.filter(|_| !terms.restarts).map(|flow| {
        let name = program.subject(flow.node).name;
        let reason = format!(
            "the `finally` or `onFailure` of `{name}` has run, and may have undone its finished steps"
        );
        (Some(flow.setup.start), reason)
    });
    let misfit = first_misfit(program, visits, &forget).map(|(index, why)| (Some(index), why));
    // Running again from the earliest of them mends them all.
    let found = Vec::from_iter(gone_step.into_iter().chain(misfit).chain(undone));
    let earliest = found.iter().filter_map(|(index, _)| *index).min();
    let Some((_, reason)) = found.into_iter().next() else {
        return Review { forget, keep: Vec::new(), mismatch: None };
    };
    if terms.keeps {
        let reached = finished().map(|visit| (visit.key, Some(visit.digest)));
        let keep = reached.chain(gone.iter().map(|&(_, key, _)| (key, None))).collect();
        return Review { forget, keep, mismatch: None };
    }
    let restarts = earliest.into_iter().chain([0]).flat_map(|it| steps_at(visits, it)).collect();
    Review { forget, keep: Vec::new(), mismatch: Some(Mismatch { reason, restarts }) }
}

/// Whether a record comes after the step to run again from, or is a decision that may now come out
/// differently.
fn is_stale(visit: &Visit) -> bool {
    match visit.after {
        _ if visit.found.is_none() => false,
        After::Restart => true,
        _ if visit.is_settled => false,
        After::Open(_) => visit.is_decision(),
        _ => visit.is_decision() && visit.has_changed(),
    }
}

/// Whether it matters that a step is gone. One that only prepares, mends or cleans up may go.
fn must_stay(step: &StepEntry) -> bool {
    step.status == StepStatus::Completed
        && !step.is_in_ending
        && !matches!(step.phase, Phase::Setup | Phase::Retry)
}

fn will_run(visit: &Visit, forget: &HashSet<Key>) -> bool {
    visit.found.is_none() || (!visit.is_decision() && forget.contains(&visit.key))
}

/// A flow that goes on must run its `onFailure` and `finally` again when it ends.
fn forget_endings(replay: &Replay, forget: &mut HashSet<Key>) {
    for flow in replay.flows.iter().filter(|flow| !flow.endings.is_empty()) {
        let body = &replay.visits[flow.setup.start..flow.endings.start];
        if body.iter().any(|visit| will_run(visit, forget)) {
            forget.extend(recorded(&replay.visits[flow.endings.clone()]));
        }
    }
}

/// Has each flow that was cleaned up after, and now goes on, run its `setup` again. Returns the first
/// that has finished steps and no `setup`.
fn set_up_again<'a>(
    program: &Program,
    replay: &'a Replay,
    forget: &mut HashSet<Key>,
) -> Option<&'a FlowVisit> {
    let reached = replay.visits.iter().filter_map(|it| Some((it.key, it.attempt.as_ref()?)));
    let unreached = replay.unreached.records().filter_map(|(key, record, _)| match record {
        Recorded::Ended(step) => Some((key, step)),
        _ => None,
    });
    let forgotten = reached.chain(unreached).filter(|(key, _)| forget.contains(key));
    let cleaned_up: HashSet<_> = forgotten.filter_map(|(_, step)| step.cleans_up).collect();
    let has_setup =
        |node| program.action_of(node).flow().is_some_and(|flow| !flow.setup.is_empty());
    let (with_setup, without): (Vec<_>, Vec<_>) = (replay.flows.iter())
        .filter(|flow| cleaned_up.contains(&flow.key))
        .partition(|flow| has_setup(flow.node));
    for flow in with_setup {
        forget.extend(recorded(&replay.visits[flow.setup.clone()]));
    }
    without.into_iter().find(|flow| {
        let body = &replay.visits[flow.setup.start..flow.endings.start];
        body.iter().any(|visit| visit.is_finished && !forget.contains(&visit.key))
    })
}

fn recorded(visits: &[Visit]) -> impl Iterator<Item = Key> {
    visits.iter().filter(|visit| visit.found.is_some()).map(|visit| visit.key)
}

/// Finds a finished step that has changed, or that now comes after one that it did not wait for.
/// Returns the visit to run again from, and the reason.
fn first_misfit(
    program: &Program,
    visits: &[Visit],
    forget: &HashSet<Key>,
) -> Option<(usize, String)> {
    let name = |index: usize| program.subject(visits[index].node).name;
    let position = |visit: &Visit| visit.found.map(|stamp| stamp.position);
    let again: HashSet<_> =
        visits.iter().filter(|visit| will_run(visit, forget)).filter_map(position).collect();
    visits.iter().enumerate().find_map(|(index, visit)| {
        let stamp = visit.found.filter(|_| visit.is_finished && !forget.contains(&visit.key))?;
        let earlier = match visit.after {
            _ if visit.has_changed() => {
                return Some((index, format!("the finished step `{}` has changed", name(index))));
            }
            After::Open(earlier) => earlier,
            After::Attempt(other)
                if !stamp.is_kept && (other > stamp.position || again.contains(&other)) =>
            {
                visits.iter().position(|visit| position(visit) == Some(other))?
            }
            _ => return None,
        };
        let (before, finished) = (name(earlier), name(index));
        Some((earlier, format!("`{before}` now stands before the finished step `{finished}`")))
    })
}

/// The steps around a visit. The outer one comes first, unless that would repeat finished work.
fn steps_at(visits: &[Visit], index: usize) -> Vec<NodeId> {
    let Some(&Visit { steps: [inner, outer], .. }) = visits.get(index) else { return Vec::new() };
    match visits[..index].iter().any(|visit| visit.is_finished && visit.steps[1] == outer) {
        true => vec![inner, outer],
        false => vec![outer, inner],
    }
}
