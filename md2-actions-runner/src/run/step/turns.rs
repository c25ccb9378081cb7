//! What follows an agent's answer: a person's turn, a repair, or the end.

use std::mem::replace;

use futures::FutureExt;
use futures::future::pending;
use md2_actions_core::{AutoFinish, Body};
use md2_actions_plan::typed_answer;
use serde::de::IgnoredAny;

use super::LiveStep;
use super::approvals::new_question_id;
use crate::watched::race;
use crate::{Event, Next, Prompt, Question, StepLink, Turn};

impl LiveStep {
    pub(crate) async fn begin_conversation(&self, prompt: &Prompt) {
        {
            let mut record = self.record.lock();
            let conversation =
                record.conversation.insert(prompt.conversation.clone().unwrap_or_default());
            conversation.agent.clone_from(&prompt.choice.agent);
            record.is_live = prompt.live;
            record.first_change = self.run().services.changes.read(|changes| changes.last);
        }
        self.begin_turn(&prompt.text).await;
    }

    /// `text` has its secrets hidden already.
    async fn begin_turn(&self, text: &str) {
        if let Some(conversation) = &mut self.record.lock().conversation {
            conversation.turns.push(Turn::new(text));
        }
        let live = self.record.lock().is_live;
        self.emit(Event::user_turn(self.id(), text.into(), live)).await;
    }

    pub(super) async fn next_turn(&self, answer: &str) -> Next {
        self.release_held_text().await;
        let takes_input = {
            let mut record = self.record.lock();
            let (kept, _) = record.capture.cap(self.hidden(answer));
            if let Some(turn) =
                record.conversation.as_mut().and_then(|conversation| conversation.turns.last_mut())
            {
                turn.answer = Some(kept);
            }
            record.is_live && !record.was_repaired
        };
        let next = if takes_input { self.wait_for_input(answer).await } else { Next::Finish };
        let message = match next {
            _ if self.is_cancelled() => None,
            Next::Message(text) => Some(self.job_context.eval().render_typed_text(&text)),
            Next::Finish => self.repair_request(answer),
        };
        let Some(mut message) = message else {
            self.record.lock().was_finished = true;
            return Next::Finish;
        };
        self.hide_from_agent(&mut message);
        self.begin_turn(&message).await;
        Next::Message(message)
    }

    fn repair_request(&self, answer: &str) -> Option<String> {
        let why = typed_answer(self.job_context.action().output.as_ref()?, answer).err()?;
        let was_repaired = replace(&mut self.record.lock().was_repaired, true);
        (!was_repaired).then(|| format!("That answer does not match the required JSON Schema: {why}. Reply with only the corrected JSON."))
    }

    async fn wait_for_input(&self, answer: &str) -> Next {
        let input = async {
            let _turn =
                self.run().control.ask(Question::of_turn(new_question_id(), self.hidden(answer)));
            self.emit(Event::WaitingForInput).await;
            self.run().control.next_input().await
        };
        race(race(self.cancelled(), self.auto_finished()).map(|()| Next::Finish), input).await
    }

    /// Waits until the action's `autoFinish` goal is met. It checks now, and after each reported
    /// change.
    async fn auto_finished(&self) {
        let Body::Agent(agent) = &self.job_context.action().body else { return pending().await };
        let Some(goal) = &agent.auto_finish else { return pending().await };
        let changes = &self.run().services.changes;
        let mut seen = changes.read(|changes| changes.last);
        while !self.has_reached(goal).await {
            seen = changes.wait(|changes| Some(changes.last).filter(|&last| last != seen)).await;
        }
    }

    async fn has_reached(&self, goal: &AutoFinish) -> bool {
        let (services, context, folder) = (
            &self.run().services,
            &self.job_context.location.context,
            &self.job_context.location.folder,
        );
        let workspace = &services.workspace;
        match goal {
            AutoFinish::CardState(state) => {
                let since = self.record.lock().first_change;
                let has_entered =
                    |card| services.changes.read(|changes| changes.entered(card, state, since));
                if context.card_id().is_some_and(has_entered) {
                    return true;
                }
                for checkout in [&workspace.folders().repository, folder] {
                    let card = workspace.card(context, checkout).await;
                    if card.is_some_and(|card| card.get("state") == Some(state)) {
                        return true;
                    }
                }
                false
            }
            AutoFinish::DiagramCreated => (context.get("diagram-file"))
                .and_then(|file| workspace.read(&folder.join(file)))
                .is_some_and(|text| serde_json::from_str::<IgnoredAny>(&text).is_ok()),
            _ => false,
        }
    }
}
