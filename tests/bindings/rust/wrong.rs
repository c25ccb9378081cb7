//! Each marked line, and no other, must be an error.

use bindings::file::create_user::{Args, Output};

fn missing_field() -> Args {
    Args { password: None } // error
}

fn missing_parameter() -> Args {
    Args::new() // error
}

fn no_default() -> Args {
    Args::default() // error
}

fn mistyped_arg() -> Args {
    Args::new(7) // error
}

fn mistyped_output(output: Output) -> f64 {
    output.login // error
}

fn main() {}
