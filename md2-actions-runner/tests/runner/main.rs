//! The runner, through its public API and its test kit.

mod conformance;
