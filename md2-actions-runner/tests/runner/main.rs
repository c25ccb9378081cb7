//! The runner, through its public API and its test kit.

mod capture;
mod chain;
mod conformance;
mod edits;
mod events;
mod extending;
mod flows;
mod for_each;
mod gate;
mod inputs;
mod kit;
mod md2;
mod menus;
mod placeholders;
mod policy;
mod preflight;
mod properties;
mod queue;
mod resume;
mod servers;
mod sessions;
mod stopping;
mod support;
mod test_files;
mod tool_actions;
mod typed;
