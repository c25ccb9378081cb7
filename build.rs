//! Links the optimized program at a fixed address, on Linux.
//!
//! Otherwise the system relocates more than 100,000 pointers at each start, which takes longer than
//! all the rest of a short run. Libraries, the heap and the stack still get random addresses, and a
//! crate that depends on this one is not affected.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|set| set == value);
    let is_static =
        env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|all| all.contains("crt-static"));
    if is("CARGO_CFG_TARGET_OS", "linux")
        && is("CARGO_CFG_TARGET_ENV", "gnu")
        && !is_static
        && !is("OPT_LEVEL", "0")
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
