//! Reads YAML actions, md² JSON, mdlang Markdown and Filer manifests into one checked [`Catalog`].
//!
//! This crate runs nothing: loading starts no process and opens no connection.
//!
//! ```
//! use md2_actions_core::{Catalog, Context, Host};
//!
//! let catalog = Catalog::from_texts(Host::new(), [
//!     ("review.md", "---\nname: review\nappliesTo: { kind: card }\n---\nReview {{card-file}}."),
//!     ("typo.md", "---\nname: typo\nonAfter: [reveiw]\n---\nTidy up."),
//! ]);
//!
//! // A bad file disables itself, and says why.
//! let problem = &catalog.diagnostics()[0];
//! assert_eq!(problem.field.as_deref(), Some("onAfter[0]"));
//! assert_eq!(problem.help.as_deref(), Some("did you mean `review`?"));
//!
//! // The rest stays usable.
//! let card = Context::new("card");
//! let menu: Vec<_> = catalog.menu(&card).map(|action| &action.id).collect();
//! assert_eq!(menu, ["review", "md2.custom-prompt"]);
//! ```

// Lets `format/import` name this crate as an outside crate would.
extern crate self as md2_actions_core;

mod agent_profile;
mod card;
mod catalog;
mod condition;
mod context;
mod diagnostic;
mod draft;
mod host;
mod inputs;
mod limits;
mod model;
mod read;
mod recurrence;
mod spelling;
mod syntax;
mod template;

pub mod analysis;
pub mod format;
pub mod shape;
pub mod test_file;
pub mod text;

pub use agent_profile::AgentProfile;
pub use card::Card;
pub use catalog::{Absence, Catalog, Entry, Sources};
pub use condition::{Condition, ConditionError};
pub use context::{Context, ContextKind};
pub use diagnostic::{Code, Diagnostic, Refusal, Severity};
pub use draft::Draft;
pub use host::Host;
pub use inputs::{Field, Generate, Param, ParamKind, ParamOption, Type};
pub use limits::Limits;
pub use model::*;
pub use recurrence::Recurrence;
pub use template::{CommandLine, Expression, Placeholder, PosixScript, Template};
