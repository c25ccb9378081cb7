//! `bindgen MODULE FOLDER` writes a module's JavaScript and TypeScript files.

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [module, folder] = &arguments[..] else {
        return Err("usage: bindgen MODULE FOLDER".into());
    };
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).out_name("index").web(true)?;
    bindgen.remove_name_section(true).remove_producers_section(true);
    Ok(bindgen.typescript(true).omit_default_module_path(false).generate(folder)?)
}
