//! The shape of an action's whole run.

pub use crate::menu::outline::{Outline, Part};
