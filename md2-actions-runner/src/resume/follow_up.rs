//! Goes on with the conversation of an earlier run.

use md2_actions_core::{Code, Diagnostic, Phase, Refusal};
use md2_actions_plan::card;

use super::unreadable;
use crate::{Conversation, JournalEntry, Request, RunRecord, Runner, StepReport, prepare};

impl Runner {
    /// A request that sends `text` to the conversation of an earlier run, and runs no links. In a
    /// flow, that is its last prompt's.
    ///
    /// The request uses the card as it is now. If the caller then chooses another agent, that agent
    /// gets the earlier turns as a transcript.
    ///
    /// # Errors
    /// If the run is unknown, or had no conversation.
    pub async fn follow_up(
        &self,
        run_id: &str,
        text: impl Into<String>,
    ) -> Result<Request, Refusal> {
        self.follow_up_at(run_id, None, text).await
    }

    /// Like [`follow_up`](Self::follow_up), for the last attempt at one step of a flow: its id, its
    /// number, or the action that it uses.
    ///
    /// # Errors
    /// If the run is unknown, or that step had no conversation.
    pub async fn follow_up_at(
        &self,
        run_id: &str,
        step: Option<&str>,
        text: impl Into<String>,
    ) -> Result<Request, Refusal> {
        let mut record =
            self.journal()?.read(run_id).await.map_err(|error| unreadable(run_id, &error))?;
        record.load_outputs(u64::MAX, |stored| self.0.load_output(run_id, stored));
        let (start, attempt) = (&record.start, attempt_at(&record, step)?);
        let mut context =
            prepare::follow_card(&self.0, &start.request.context, &start.own_keys).await;
        if let Some(branch) = record.worktree_branch().filter(|_| !context.is_card()) {
            context = card::in_worktree(context, branch, &start.request.context);
        }
        let mut request = start.request.clone().context(context).prompt(text).interactive(false);
        request.conversation = Some(whole_conversation(&record, attempt));
        request.step = Some(attempt.action.clone()).filter(|name| *name != request.action);
        request.overrides = attempt.choice.clone();
        request.follow_up = true;
        Ok(request)
    }
}

fn attempt_at<'a>(record: &'a RunRecord, name: Option<&str>) -> Result<&'a StepReport, Refusal> {
    let talks = || record.steps.iter().filter(|step| step.conversation.is_some());
    let ids_under = |name: &str| {
        let is_step =
            |own: &str| own == name || own.rsplit_once('#').is_some_and(|(_, id)| id == name);
        let starts = record.entries().iter().filter_map(|entry| match entry {
            JournalEntry::Started(start) => Some(start),
            _ => None,
        });
        let under = starts.filter(|start| {
            is_step(&start.action) || start.path.outwards().any(|segment| is_step(&segment.name))
        });
        under.map(|start| &*start.id).collect::<foldhash::HashSet<_>>()
    };
    let found = match name.map(ids_under) {
        Some(ids) => talks().rfind(|step| step.id.as_deref().is_some_and(|id| ids.contains(id))),
        None => talks()
            .rfind(|step| step.phase == Phase::Main)
            .or_else(|| talks().rfind(|step| matches!(step.phase, Phase::Step | Phase::Retry))),
    };
    found.map(|step| &**step).ok_or_else(|| {
        let place = name.map(|name| format!(" at `{name}`")).unwrap_or_default();
        let message = format!("the run {} has no conversation{place}", record.start.run_id);
        let help = talks().next_back().map(|step| format!("its last one is at `{}`", step.action));
        Diagnostic::error(Code::CannotResume, message).with_optional_help(help).into()
    })
}

/// The conversation of an attempt, with the earlier turns of its session.
fn whole_conversation(record: &RunRecord, attempt: &StepReport) -> Conversation {
    let entries = record.entries().iter().filter_map(|entry| match entry {
        JournalEntry::Step(step) => Some(step),
        _ => None,
    });
    let (mut wanted, mut parts) = (&attempt.id, Vec::new());
    for (entry, report) in entries.rev().zip(record.steps.iter().rev()) {
        if wanted.is_some() && entry.id == *wanted {
            parts.extend(&report.conversation);
            wanted = &entry.continues;
        }
    }
    let mut whole = attempt.conversation.clone().unwrap_or_default();
    whole.turns.splice(..0, parts.into_iter().skip(1).rev().flat_map(|part| part.turns.clone()));
    whole.agent.clone_from(&attempt.choice.agent);
    whole
}
