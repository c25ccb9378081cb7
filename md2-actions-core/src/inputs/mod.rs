//! What an action declares as its inputs: typed arguments, and the values of its dialog.

mod of_schema;
mod param;
mod types;

pub use param::{Generate, Param, ParamKind, ParamOption};
pub use types::{Field, Type};
