//! Generates the bindings for the actions in `actions/`.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use md2_actions_core::{Catalog, Host};
use md2_actions_schema::bindings::Bindings;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=actions");
    let catalog = Catalog::load(Host::new(), ".", "actions");
    for problem in catalog.diagnostics() {
        println!("cargo::{}={problem}", problem.severity);
    }
    let code = Bindings::embedding(&catalog).single_file();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("actions.rs"), code)?)
}
