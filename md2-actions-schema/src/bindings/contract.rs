//! What a caller gives each action and gets back, in no particular language.

use std::collections::HashMap;

use md2_actions_core::{Action, Body, Catalog, Field, Scope, Type};

use super::names::{Namespace, snake_case};
use crate::values::output_type;

/// Windows refuses a file with one of these names, whatever its extension.
const DEVICES: &str = "aux con nul prn com1 com2 com3 com4 com5 com6 com7 com8 com9 \
    lpt1 lpt2 lpt3 lpt4 lpt5 lpt6 lpt7 lpt8 lpt9";

#[derive(Debug, Clone)]
pub(super) struct Contract {
    pub(super) id: String,
    /// What a call names it by: its id or, if that is a UUID, a form of its label.
    pub(super) key: String,
    /// A snake-case name that no other action has, and the language allows.
    pub(super) module: String,
    pub(super) doc: String,
    pub(super) args: Vec<Field>,
    pub(super) output: Type,
}

impl Contract {
    pub(super) fn needs_args(&self) -> bool {
        self.args.iter().any(|arg| arg.required)
    }
}

/// The contracts of a catalog, by module name.
pub(super) fn all(catalog: &Catalog, reserved: &str) -> Vec<Contract> {
    let mut actions: Vec<&Action> =
        catalog.actions().map(|it| &**it).filter(|it| !it.is_builtin()).collect();
    // An id has the first claim to a name, so a new label never renames it.
    actions.sort_by_key(|action| (ends_in_uuid(&action.id), &action.id));
    let mut args = chain_args(catalog, &actions);
    let mut keys = Namespace::new("-");
    let mut modules = Namespace::new("_").reserving(reserved).reserving(DEVICES);
    let contract = |action: &Action| {
        let (name, key) = if ends_in_uuid(&action.id) {
            let name = snake_case(&action.label, "action");
            (name.clone(), name.replace('_', "-"))
        } else {
            (snake_case(&action.id, "action"), action.id.clone())
        };
        let doc =
            if action.description.trim().is_empty() { &action.label } else { &action.description };
        Contract {
            id: action.id.clone(),
            key: keys.claim(&key),
            module: modules.claim(&name),
            doc: doc.clone(),
            args: args.remove(&*action.id).unwrap_or_default(),
            output: run_output(action),
        }
    };
    let mut contracts: Vec<_> = actions.into_iter().map(contract).collect();
    contracts.sort_by(|a, b| a.module.cmp(&b.module));
    contracts
}

fn ends_in_uuid(id: &str) -> bool {
    let mut groups = id.rsplit(['-', '/', '_', '.']);
    [12, 4, 4, 4, 8].into_iter().all(|length| {
        groups
            .next()
            .is_some_and(|it| it.len() == length && it.bytes().all(|b| b.is_ascii_hexdigit()))
    })
}

/// A tool that is called for each of several files gives a list of results.
fn run_output(action: &Action) -> Type {
    let one = output_type(action).clone();
    let is_per_file = matches!(&action.body, Body::Tool(tool) if !tool.batch);
    match &action.applies_to.scopes[..] {
        [Scope::MultiFile] if is_per_file => Type::Array(one.into()),
        // One result or a list: the selection decides.
        scopes if is_per_file && scopes.contains(&Scope::MultiFile) => Type::Any,
        _ => one,
    }
}

/// For each action, its own args and then those of all that it links to: a caller supplies both.
fn chain_args<'a>(catalog: &'a Catalog, roots: &[&'a Action]) -> HashMap<&'a str, Vec<Field>> {
    let mut done: HashMap<&str, Vec<Field>> = HashMap::new();
    // Chains can be too deep for recursion. Usable actions form no cycle, so this ends.
    let mut stack = roots.to_vec();
    while let Some(&action) = stack.last() {
        let linked = || action.links().filter_map(|(_, id)| catalog.get(id)).map(|it| &**it);
        let depth = stack.len();
        stack.extend(linked().filter(|it| !done.contains_key(&*it.id)));
        if stack.len() == depth {
            let mut args = action.args.clone();
            linked().flat_map(|it| &done[&*it.id]).for_each(|arg| merge(&mut args, arg));
            done.insert(&action.id, args);
            stack.pop();
        }
    }
    done
}

/// The first declaration gives the type, and any can make the arg required.
fn merge(args: &mut Vec<Field>, arg: &Field) {
    match args.iter_mut().find(|known| known.name == arg.name) {
        Some(known) if arg.required => (known.required, known.default) = (true, None),
        Some(_) => {}
        None => args.push(arg.clone()),
    }
}
