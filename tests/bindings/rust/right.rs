//! Generated bindings in each place that a crate may put them. This must give no warning.

#![warn(missing_debug_implementations, missing_docs, unreachable_pub)]

/// One file, as from a build script.
pub mod file {
    include!("file.rs");
}
/// A file for each action.
pub mod folder;
mod empty;
mod unused {
    include!("file.rs");
}

use md2_actions_runner::TypedAction;

/// Args with awkward names.
pub fn args() -> (impl TypedAction, impl TypedAction<Output = String>, impl TypedAction) {
    (
        file::self_::Args { type_: Some("t".into()), ..file::self_::Args::new("from", "foo") },
        folder::greet_a_file::Args::default(),
        folder::create_user::Args::new("ada@example.com"),
    )
}

/// Reads a nested output.
pub fn net(output: &<file::nested::Args as TypedAction>::Output) -> f64 {
    output.iter().filter(|it| it.welcome_sent).map(|it| it.totals.net).sum()
}
