//! JSON Schemas for actions, checks of values against them, and typed bindings.
//!
//! ```
//! use md2_actions_core::{Catalog, Host};
//! use md2_actions_schema::{Checker, args_schema};
//! use serde_json::json;
//!
//! let text = "---\nname: invite\nargs: [{ name: email, type: string, required: true }]\n---\nInvite them.";
//! let catalog = Catalog::from_texts(Host::new(), [("invite.md", text)]);
//!
//! let checker = Checker::new(&args_schema(catalog.find("invite")?))?;
//! let violations = checker.check(&json!({ "email": 7 }));
//! assert_eq!(violations[0].path, "email");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "bindings")]
pub mod bindings;
mod check;
mod field;
pub mod fit;
mod formats;
pub mod signature;
mod values;

pub use check::{Checker, InvalidSchema, Violation};
pub use field::field;
pub use formats::{action_schema, manifest_schema, markdown_schema, test_schema, yaml_schema};
pub use signature::run_output_schema;
pub use values::{args_schema, conform, output_schema, type_schema};
