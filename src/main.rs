//! The program `md2-actions`.

fn main() -> std::process::ExitCode {
    md2_actions::cli::main(|project| project)
}
