//! Links the program at a fixed address, on Linux with glibc.
//!
//! Otherwise the system relocates more than 100,000 pointers at each start, which takes about as long
//! as all the rest of a short run. Libraries, the heap and the stack still get random addresses, and a
//! crate that depends on this one is not affected.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // A static program is linked with a flag that this one would contradict.
    if target("OS") == "linux"
        && target("ENV") == "gnu"
        && !target("FEATURE").contains("crt-static")
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
