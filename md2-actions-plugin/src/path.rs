//! Where a step stands in the tree of its run.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use md2_actions_core::Phase;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Without a limit, the journal of a deep chain would grow by the square of its depth.
const MAX_WRITTEN_SEGMENTS: usize = 32;

/// The steps and links that lead from the started action to an attempt.
///
/// Paths share their beginnings, so a clone is cheap at any depth. As JSON, a path is a list of its
/// last 32 segments.
#[derive(Clone, Default)]
pub struct StepPath(Option<Arc<(Segment, StepPath)>>);

/// One step or link on the way to an attempt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Segment {
    /// Tells it from every other step and link of the run. Its items and attempts share it.
    #[serde(default)]
    pub id: String,
    /// The id of the linked action, or the name of the step.
    pub name: String,
    /// The kind of link, or the list that the step is in.
    pub phase: Phase,
    /// If the step is in a `parallel`, its index there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<usize>,
    /// If the step has an `each`, the index of the item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<usize>,
    /// If the step has a `repeat`, which round this is, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    /// Which attempt at it this is, from 1.
    pub attempt: u32,
}

impl Segment {
    /// The first attempt at a step or a link.
    pub fn new(id: impl Into<String>, name: impl Into<String>, phase: Phase) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            phase,
            branch: None,
            item: None,
            round: None,
            attempt: 1,
        }
    }
}

impl StepPath {
    /// This path with one more segment.
    #[must_use]
    pub fn join(&self, segment: Segment) -> Self {
        Self(Some(Arc::new((segment, self.clone()))))
    }

    /// The innermost segment, and the path to it. The started action itself has none.
    pub fn split_last(&self) -> Option<(&Segment, &Self)> {
        self.0.as_deref().map(|(segment, parent)| (segment, parent))
    }

    /// The segments, from the innermost outwards.
    pub fn outwards(&self) -> impl Iterator<Item = &Segment> {
        std::iter::successors(self.split_last(), |(_, parent)| parent.split_last())
            .map(|(segment, _)| segment)
    }

    /// The round of the nearest `repeat`.
    pub fn round(&self) -> Option<u32> {
        self.outwards().take(MAX_WRITTEN_SEGMENTS).find_map(|segment| segment.round)
    }

    fn written(&self) -> Vec<&Segment> {
        let mut segments: Vec<_> = self.outwards().take(MAX_WRITTEN_SEGMENTS).collect();
        segments.reverse();
        segments
    }
}

impl Drop for StepPath {
    // The default would recurse, and a chain may be of any depth.
    fn drop(&mut self) {
        while let Some((_, mut parent)) = self.0.take().and_then(Arc::into_inner) {
            self.0 = parent.0.take();
        }
    }
}

impl PartialEq for StepPath {
    fn eq(&self, other: &Self) -> bool {
        self.written() == other.written()
    }
}

impl Eq for StepPath {}

impl fmt::Debug for StepPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written().fmt(f)
    }
}

impl Serialize for StepPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for StepPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let segments = Vec::deserialize(deserializer)?;
        Ok(segments.into_iter().fold(Self::default(), |path, segment| path.join(segment)))
    }
}

impl JsonSchema for StepPath {
    fn schema_name() -> Cow<'static, str> {
        "StepPath".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<Segment>::json_schema(generator)
    }
}
