//! What a caller gives each action and gets back, in no particular language.

use std::collections::BTreeSet;

use md2_actions_core::{Action, Catalog, ContextKind, Field, Type};

use super::names::{Namespace, snake_case};
use crate::signature::Signature;

/// Windows refuses a file with one of these names, whatever its extension.
const DEVICES: &str = "aux con nul prn com1 com2 com3 com4 com5 com6 com7 com8 com9 \
    lpt1 lpt2 lpt3 lpt4 lpt5 lpt6 lpt7 lpt8 lpt9";

#[derive(Debug, Clone)]
pub(super) struct Contract {
    pub(super) id: String,
    /// The name that calls use: the action's id or, if that ends in a UUID, a form of its label.
    pub(super) key: String,
    /// A snake-case name that no other action has, and the language allows.
    pub(super) module: String,
    pub(super) doc: String,
    pub(super) args: Vec<Field>,
    pub(super) params: Vec<Field>,
    pub(super) output: Type,
    /// The types as text. A runner compares it to tell whether the action still has these types.
    pub(super) signature: String,
}

impl Contract {
    pub(super) fn needs_params(&self) -> bool {
        self.params.iter().any(|param| param.required)
    }

    pub(super) fn needs_args(&self) -> bool {
        self.args.iter().any(|arg| arg.required)
    }
}

/// A kind of context, with the keys that a host has declared for it.
#[derive(Debug, Clone)]
pub(super) struct KindOfContext {
    pub(super) name: String,
    /// The keys of its values.
    pub(super) keys: Vec<String>,
}

/// Every kind of context, by name.
pub(super) fn kinds(catalog: &Catalog) -> Vec<KindOfContext> {
    let of_kind = |kind: &ContextKind| {
        let keys: BTreeSet<_> = kind
            .placeholders()
            .chain(kind.filters())
            .filter(|key| !matches!(*key, "kind" | "paths"))
            .collect();
        KindOfContext {
            name: kind.name().into(),
            keys: keys.into_iter().map(String::from).collect(),
        }
    };
    let mut kinds: Vec<_> = catalog.host().kinds().iter().map(of_kind).collect();
    kinds.sort_by(|a, b| a.name.cmp(&b.name));
    kinds
}

/// The contracts of a catalog, by module name.
pub(super) fn all(catalog: &Catalog, reserved: &str) -> Vec<Contract> {
    let mut actions: Vec<&Action> =
        catalog.actions().map(|action| &**action).filter(|action| !action.is_builtin()).collect();
    // Actions named by their ids claim names first, so that a new label never renames one of them.
    actions.sort_by_key(|action| (ends_in_uuid(&action.id), &action.id));
    let signatures = Signature::of_all(catalog, &actions);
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
        let signature = &signatures[&*action.id];
        Contract {
            id: action.id.clone(),
            key: keys.claim(&key),
            module: modules.claim(&name),
            doc: doc.clone(),
            args: signature.args.clone(),
            params: signature.params.clone(),
            output: signature.output.clone(),
            signature: signature.text(),
        }
    };
    let mut contracts: Vec<_> = actions.into_iter().map(contract).collect();
    contracts.sort_by(|a, b| a.module.cmp(&b.module));
    contracts
}

fn ends_in_uuid(id: &str) -> bool {
    let mut groups = id.rsplit(['-', '/', '_', '.']);
    [12, 4, 4, 4, 8].into_iter().all(|length| {
        groups.next().is_some_and(|digits| {
            digits.len() == length && digits.bytes().all(|b| b.is_ascii_hexdigit())
        })
    })
}
