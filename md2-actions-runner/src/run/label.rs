//! An attempt's label, which may name its item or its card.

use md2_actions_core::text::{text_of, value_at};

use super::JobContext;

/// The most characters of a value in a label.
const MAX_VALUE_LENGTH: usize = 60;

impl JobContext {
    /// The label, with its item and its card's values filled in.
    pub(super) fn label(&self) -> String {
        let (mut label, mut rest) = (String::new(), self.subject().label);
        while let Some((before, after)) = rest.split_once("{{")
            && let Some((name, after)) = after.split_once("}}")
        {
            label += before;
            label += &self.label_value(name.trim()).unwrap_or_else(|| format!("{{{{{name}}}}}"));
            rest = after;
        }
        label += rest;
        self.run.secrets().hide(&mut label);
        label
    }

    fn label_value(&self, name: &str) -> Option<String> {
        let (context, item) = (&self.location.context, &self.job.visible.item);
        let mut text = match name {
            "card-title" => context.get("title")?.into(),
            "card-id" => context.get("cardId")?.into(),
            "item" => text_of(&item.as_ref()?.1),
            _ => text_of(value_at(&item.as_ref()?.1, name.strip_prefix("item.")?)?),
        };
        // Before the cut, which could leave half of a secret.
        self.run.secrets().hide(&mut text);
        let line = text.trim().lines().next().unwrap_or_default();
        let start: String = line.chars().take(MAX_VALUE_LENGTH).collect();
        Some(if start.len() < text.trim().len() { start + "…" } else { start })
    }
}
