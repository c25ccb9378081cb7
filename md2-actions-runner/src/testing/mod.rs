//! Tools for testing action sets and executors.
