//! All of the `md2-actions` program, with the plugin.

use sqlite_actions::Sqlite;

fn main() -> std::process::ExitCode {
    md2_actions::cli::main(|project| {
        let runs = project.root().join(".md2-actions/runs.sqlite");
        project.plugin(Sqlite::new().keeping_runs_in(runs))
    })
}
