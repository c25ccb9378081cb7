//! `.test.yaml` files as they are read and checked, for a program that runs them.
//!
//! [`Catalog::test_files`](crate::Catalog::test_files) reads a project's, and
//! [`Catalog::known_names`](crate::Catalog::known_names) gives the names that they can use.

pub use crate::read::{KnownNames, Member, TestFile};
