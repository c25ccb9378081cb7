//! The backends, as a host uses them. Counterparts are scripted, except in [`real`].

#![cfg(unix)]

mod acp;
mod api;
mod claude;
mod codex;
mod files;
mod images;
mod mcp;
mod plain;
mod program;
mod real;
mod settings;
mod shell;
mod small_model;
mod support;
mod thinking;
