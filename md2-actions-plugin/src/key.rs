//! Names for the places in a run.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The hash of one segment of the path to a place: a link, a branch, an item or an attempt.
///
/// The digest of a definition is one too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name(u64);

/// Identifies a place in a run. It is a hash of the path there, so its size is the same at any depth.
///
/// Journals hold these, so neither the hash nor what goes into it may ever change.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Key(u64);

impl Name {
    /// The FNV-1a hash of a text.
    pub fn of(text: &str) -> Self {
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(text.bytes().fold(0xcbf2_9ce4_8422_2325, mix))
    }

    /// The name of one of several that are alike.
    pub fn numbered(self, number: usize) -> Self {
        Self(scramble(self.0.wrapping_add(scramble(number as u64))))
    }

    /// The hash of this followed by `next`.
    pub fn and(self, next: Self) -> Self {
        Self(scramble(self.0.rotate_left(1) ^ next.0))
    }

    /// Eight hexadecimal digits of the hash.
    pub fn hex(self) -> String {
        format!("{:08x}", scramble(self.0) as u32)
    }

    /// Sixteen bits of the hash.
    pub fn short(self) -> u16 {
        scramble(self.0) as u16
    }
}

impl Key {
    /// The place of a whole run. No two runs share a key.
    pub fn of_run(run_id: &str) -> Self {
        Self(Name::of(run_id).0)
    }

    /// Reads a key as it is displayed.
    pub fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().map(Self)
    }

    /// The place of something that occurs only once under this one.
    pub fn part(self, name: &str) -> Self {
        self.child(Name::of(name))
    }

    /// The place with this name under this one.
    pub fn child(self, name: Name) -> Self {
        Self(scramble(self.0.rotate_left(1) ^ name.0))
    }
}

/// SplitMix64's output function: each bit of the input changes about half of the output.
fn scramble(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Identifies one attempt, decision or timeout, uniquely across all runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct StepId {
    /// Its place in the run.
    pub key: Key,
    /// How often a resume has forgotten the record at this key, to run it again.
    pub generation: u32,
}

impl StepId {
    /// Reads an id as reports and events have it.
    pub fn parse(text: &str) -> Option<Self> {
        let (key, generation) = text.split_once('-').unwrap_or((text, "0"));
        Some(Self { key: Key::parse(key)?, generation: generation.parse().ok()? })
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.generation {
            0 => self.key.fmt(f),
            generation => write!(f, "{}-{generation}", self.key),
        }
    }
}

impl From<StepId> for String {
    fn from(id: StepId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for StepId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("this is no step id")
    }
}
