//! Projects on disk, through the library and the command line.
#![cfg(unix)]

mod cards;
mod cli;
mod crashes;
mod editing;
mod flows;
mod git;
mod history;
mod manual;
mod released;
mod runs;
mod sandbox;
mod serve;
mod settings;
mod terminal;
mod watching;
