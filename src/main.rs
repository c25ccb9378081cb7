//! The program `md2-actions`.

// glibc's allocator grows a thread's heap a page at a time, which slows the reading of a large project.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    md2_actions::cli::main(|project| project)
}
