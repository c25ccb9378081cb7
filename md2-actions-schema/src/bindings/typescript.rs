//! TypeScript: interfaces whose keys are the wire names, and one generic `action` function.

use super::contract::{Contract, KindOfContext};
use super::declaration::{Declaration, Form, Member, Module, Syntax};
use super::text::{doc_lines, literal, prefixed, without_first_line};

pub(super) const RESERVED_MODULES: &str = "index runtime";

/// The runtime, with the protocol's types in place of its import of them.
fn runtime() -> String {
    let import = "import type { Wire } from \"./wire.js\";";
    let code = include_str!("runtime/runtime.ts").trim_start_matches(import).trim_start();
    format!("{code}\n{}", without_first_line(include_str!("runtime/wire.ts")))
}

const SYNTAX: Syntax = Syntax {
    string: "string",
    number: "number",
    integer: "number",
    boolean: "boolean",
    map: "Record<string, unknown>",
    any: "unknown",
    list: |item| format!("{item}[]"),
};

pub(super) fn single_file(contracts: &[Contract], kinds: &[KindOfContext]) -> String {
    let modules = Module::all_prefixed(contracts, &SYNTAX);
    let types: String = modules.iter().map(types).collect();
    format!("{}\n{types}{}", runtime(), index(&modules, kinds))
}

pub(super) fn files(contracts: &[Contract], kinds: &[KindOfContext]) -> Vec<(String, String)> {
    let modules = Module::all_prefixed(contracts, &SYNTAX);
    let mut imports = String::from(
        "import { type Caller, Connection, type OpenOptions, type Transport, caller, serve } from \"./runtime.js\";\n",
    );
    let mut exports = String::from("export * from \"./runtime.js\";\n");
    let mut files = Vec::new();
    for module @ Module { args, params, output, .. } in &modules {
        let params: String = params.iter().map(|name| format!(", {name}")).collect();
        let stem = file_stem(&module.contract.module);
        imports += &format!("import type {{ {args}, {output}{params} }} from \"./{stem}.js\";\n");
        exports += &format!("export type * from \"./{stem}.js\";\n");
        files.push((format!("{stem}.ts"), types(module)));
    }
    files.push(("index.ts".into(), format!("{imports}\n{exports}\n{}", index(&modules, kinds))));
    files.push(("runtime.ts".into(), runtime()));
    files
}

/// The module's name in kebab case. A reserved name, which ends in `_`, stays as it is.
fn file_stem(module: &str) -> String {
    if module.ends_with('_') { module.into() } else { module.replace('_', "-") }
}

fn index(modules: &[Module], kinds: &[KindOfContext]) -> String {
    let (mut entries, mut ids) = (String::new(), String::new());
    for Module { contract, args, params, output, .. } in modules {
        let (key, params) =
            (literal(&contract.key), params.as_deref().unwrap_or("Record<string, never>"));
        entries += &comment("  ", &contract.doc);
        entries += &format!(
            "  {key}: {{ args: {args}; params: {params}; output: {output}; contexts: Contexts }};\n"
        );
        ids +=
            &format!("  [{key}, [{}, {}]],\n", literal(&contract.id), literal(&contract.signature));
    }
    let context = |KindOfContext { name, keys }: &KindOfContext| {
        let keys: Vec<_> = keys.iter().map(|key| literal(key)).collect();
        format!(
            "  {}: {};\n",
            literal(name),
            if keys.is_empty() { "string".into() } else { keys.join(" | ") }
        )
    };
    let contexts: String = kinds.iter().map(context).collect();
    format!(
        "/** The keys that each kind of context has, beside the stock ones. */
export type Contexts = {{
{contexts}}};

/** Each action's types, by the name that a call gives. */
export type Actions = {{
{entries}}};

/** The id and the signature of each action. The server refuses a run if that has changed. */
const ids = new Map<string, readonly [string, string]>([
{ids}]);

/** Makes a function that runs actions through `transport`. */
export function connect(transport: Transport): Caller<Actions> {{
  return caller<Actions>(transport, ids);
}}

/** Starts `md2-actions serve`, and keeps it until the connection is closed. */
export function open(options: OpenOptions = {{}}): Promise<Connection<Actions>> {{
  return Connection.open<Actions>(options, ids);
}}

/** Runs an action of the project in the current folder. */
export const action: Caller<Actions> = connect(serve());
"
    )
}

fn types(module: &Module) -> String {
    module.declarations.iter().map(declaration).collect()
}

fn declaration(Declaration { name, doc, form, .. }: &Declaration) -> String {
    let code = match form {
        // An empty interface would accept any value.
        Form::Record(members) if members.is_empty() => {
            format!("type {name} = Record<string, never>;")
        }
        Form::Record(members) => {
            format!("interface {name} {{\n{}}}", members.iter().map(member).collect::<String>())
        }
        Form::Choice(choices) => {
            let choices: Vec<_> = choices.iter().map(|choice| literal(choice)).collect();
            format!("type {name} = {};", choices.join(" | "))
        }
        Form::Alias(ty) => format!("type {name} = {ty};"),
    };
    format!("{}export {code}\n\n", comment("", doc))
}

fn member(Member { key, doc, ty, optional }: &Member) -> String {
    let is_bare = key.starts_with(|c: char| !c.is_ascii_digit())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let key = if is_bare { key.clone() } else { literal(key) };
    format!("{}  {key}{}: {ty};\n", comment("  ", doc), if *optional { "?" } else { "" })
}

fn comment(indent: &str, doc: &str) -> String {
    // After a space, `@` would start a tag or a compiler directive.
    let escape = |line: &String| format!(" {line}").replace("*/", r"*\/").replace(" @", r" \@");
    match &doc_lines(doc).iter().map(escape).collect::<Vec<_>>()[..] {
        [] => String::new(),
        [line] => format!("{indent}/**{line} */\n"),
        lines => format!("{indent}/**\n{}{indent} */\n", prefixed(&format!("{indent} *"), lines)),
    }
}
