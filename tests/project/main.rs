//! Projects on disk, through the library and the command line.
#![cfg(unix)]

mod cards;
mod cli;
mod crashes;
mod editing;
mod extending;
mod flows;
mod git;
mod history;
mod imports;
mod journals;
mod lists;
mod live;
mod load;
mod lsp;
mod manual;
mod mcp;
mod outputs;
mod peer;
mod plugins;
mod real_editors;
mod resuming;
mod runs;
mod sandbox;
mod secrets;
mod serve;
mod settings;
mod state;
mod terminal;
mod testing;
mod warnings;
mod watching;
mod wire_types;
mod workflows;
mod worktree_life;
mod worktrees;
