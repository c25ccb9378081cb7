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

/// A call with its params.
pub fn scale() -> impl TypedAction<Output = String> {
    use file::action_3d_tools_scale::{Args, Params, ParamsType};
    Args::default().with_params(Params { new_names: Some(vec![]), ..Params::new(ParamsType::Half) })
}

/// The files that are embedded.
pub fn paths() -> Vec<&'static str> {
    file::definitions().chain(folder::definitions()).map(|(path, _)| path).collect()
}

/// Reads a nested output.
pub fn net(output: &<file::nested::Args as TypedAction>::Output) -> f64 {
    output.iter().filter(|it| it.welcome_sent).map(|it| it.totals.net).sum()
}
