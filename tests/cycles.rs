//! The top modules of a crate must not import each other in a circle, so that they can be read in order.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// For each top module, those that it names.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// The code of a file or of a folder's files, without comments and unit tests.
fn code_of(path: &Path) -> String {
    if path.is_dir() {
        let files = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        return files
            .filter(|file| !file.ends_with("tests.rs"))
            .map(|file| code_of(&file))
            .collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    lines
        .filter(|line| !line.trim_start().starts_with("//"))
        .map(|line| format!("{line}\n"))
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first name of each path after `crate::`.
fn names_from_root(code: &str) -> impl Iterator<Item = &str> {
    code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list
            .split(';')
            .next()
            .unwrap()
            .split(',')
            .filter_map(|path| words(path).next())
            .collect(),
        None => Vec::from_iter(words(rest).next()),
    })
}

fn graph_of(src: &Path) -> Graph {
    let mut modules = BTreeMap::new();
    for path in fs::read_dir(src).unwrap().map(|entry| entry.unwrap().path()) {
        if !path.ends_with("lib.rs") && path.extension().is_none_or(|it| it == "rs") {
            modules.insert(path.file_stem().unwrap().to_str().unwrap().to_owned(), code_of(&path));
        }
    }
    // A name at the root stands for the module that it is re-exported from.
    let root = code_of(&src.join("lib.rs"));
    let mut homes: BTreeMap<&str, &str> =
        modules.keys().map(|module| (&**module, &**module)).collect();
    for export in root.split("pub use ").skip(1).map(|rest| rest.split(';').next().unwrap()) {
        let module = words(export).next().unwrap();
        let Some(code) = modules.get(module) else { continue };
        let declared = ["pub struct ", "pub enum "]
            .into_iter()
            .flat_map(|keyword| code.split(keyword).skip(1));
        let globbed =
            declared.filter_map(|rest| words(rest).next()).filter(|_| export.ends_with('*'));
        for name in words(export).skip(1).chain(globbed) {
            homes.entry(name).or_insert(module);
        }
    }
    let imports = |(module, code): (&String, &String)| {
        let named = names_from_root(code).filter_map(|name| homes.get(name));
        (module.clone(), named.filter(|&home| home != module).map(|&home| home.into()).collect())
    };
    modules.iter().map(imports).collect()
}

/// What is left once the modules that are part of no cycle are taken away.
fn cycles_in(mut graph: Graph) -> Graph {
    loop {
        let before = graph.clone();
        graph.retain(|module, imports| {
            imports.retain(|import| before.contains_key(import));
            !imports.is_empty() && before.values().any(|others| others.contains(module))
        });
        if graph == before {
            return graph;
        }
    }
}

#[test]
fn no_crate_has_a_cycle_among_its_top_modules() {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(env!("CARGO_MANIFEST_DIR")).unwrap().map(Result::unwrap) {
        let (name, src) = (entry.file_name().into_string().unwrap(), entry.path().join("src"));
        if src.join("lib.rs").exists() {
            found.insert(name, cycles_in(graph_of(&src)));
        }
    }
    assert!(found.contains_key("md2-actions-core"));
    found.retain(|_, cycles| !cycles.is_empty());
    assert!(found.is_empty(), "{found:?}");
}

#[test]
fn a_cycle_is_found_and_what_only_leads_to_it_is_not() {
    let edges = [("a", "b"), ("b", "a"), ("c", "a"), ("d", "e")];
    let graph = edges.map(|(from, to)| (from.to_owned(), BTreeSet::from([to.to_owned()])));
    assert_eq!(Vec::from_iter(cycles_in(graph.into()).keys()), ["a", "b"]);
}
