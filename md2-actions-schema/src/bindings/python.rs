//! Python: typed dicts whose keys are the wire names, and a call with one overload per action.

use super::contract::Contract;
use super::declaration::{Declaration, Form, Member, Module, Syntax};
use super::names::is_among;
use super::text::{doc_lines, literal, prefixed};

/// The keywords, and then the names that the generated code needs to keep their meaning.
pub(super) const RESERVED: &str = "and as assert async await break class continue def del elif \
    else except finally for from global if import in is lambda nonlocal not or pass raise return \
    try while with yield \
    action bool caller connect dict float list object serve str t";

/// The names that the generated package re-exports from the runtime.
const EXPORTS: &str = "Connection Diagnostic FailedError PathName RefusedError Run RunOptions RunReport \
    RunRequest StepReport Tool Tools Transport TransportError Wire serve";

/// The runtime, with the protocol's types in place of its import of them.
fn runtime() -> String {
    let code = include_str!("runtime/runtime.py").replace("\r\n", "\n");
    let wire = include_str!("runtime/wire.py");
    let wire = &wire[wire.find("class Wire").unwrap_or_default()..];
    format!("{}\n\n{wire}", code.replace("\nfrom .wire import Wire\n", ""))
}

const SYNTAX: Syntax = Syntax {
    string: "str",
    number: "float",
    integer: "int",
    boolean: "bool",
    map: "dict[str, t.Any]",
    any: "t.Any",
    list: |item| format!("list[{item}]"),
};

pub(super) fn single_file(contracts: &[Contract]) -> String {
    let modules = Module::all_prefixed(contracts, &SYNTAX);
    let types: String = modules.iter().map(types).collect();
    format!("{}\n\n{types}{}", runtime(), index(&modules))
}

pub(super) fn files(contracts: &[Contract]) -> Vec<(String, String)> {
    let modules = Module::all_prefixed(contracts, &SYNTAX);
    // Type checkers take `X as X` to mean that the package offers `X`.
    let export = |from: &str, name: &str| format!("from .{from} import {name} as {name}\n");
    let mut imports = String::from("from ._runtime import caller\n");
    imports.extend(EXPORTS.split(' ').map(|name| export("_runtime", name)));
    let mut files = Vec::new();
    for module in &modules {
        let stem = &module.contract.module;
        imports.extend(module.declarations.iter().map(|declared| export(stem, &declared.name)));
        // isort would want the number of blank lines to depend on the first declaration.
        let code = format!("import typing as t\n\n# isort: split\n\n{}", types(module));
        files.push((format!("{stem}.py"), code));
    }
    let code =
        format!("# isort: skip_file\nimport typing as t\n\n{imports}\n\n{}", index(&modules));
    files.push(("__init__.py".into(), code));
    files.push(("_runtime.py".into(), runtime()));
    files
}

fn index(modules: &[Module]) -> String {
    let decorator = if modules.len() > 1 { "    @t.overload\n" } else { "" };
    let (mut calls, mut ids) = (String::new(), String::new());
    for Module { contract, args, output, .. } in modules {
        let key = literal(&contract.key);
        let default = if contract.needs_args() { "" } else { " = ..." };
        calls += &format!(
            "
{decorator}    async def __call__(
        self,
        name: t.Literal[{key}],
        args: {args}{default},
        /,
        **options: t.Unpack[RunOptions],
    ) -> {output}:
{}",
            docstring("        ", &format!("Runs `{}`.\n\n{}", contract.key, contract.doc))
        );
        if contract.key != contract.id {
            ids += &format!("    {key}: {},\n", literal(&contract.id));
        }
    }
    format!(
        r#"class Actions(t.Protocol):
    """Runs an action, and returns its output."""
{calls}

# The ids of the actions that are named after their labels.
_IDS: dict[str, str] = {{
{ids}}}


def connect(transport: Transport) -> Actions:
    """Makes a function that runs actions through `transport`."""
    call: Actions = caller(transport, _IDS)
    return call


action = connect(serve())
"""Runs an action of the project in the current folder."""


def open(
    folder: PathName = ".",
    *,
    program: PathName = "md2-actions",
    tools: Tools | None = None,
    initialize: Wire.Initialize | None = None,
) -> Connection[Actions]:
    """Starts `md2-actions serve`, and keeps it until the connection is closed."""
    return Connection(connect, folder, program, tools, initialize)


if not t.TYPE_CHECKING:
    # `import *` must not hide the built-in `open`.
    __all__ = [name for name in dir() if name != "open" and not name.startswith("_")]
"#
    )
}

fn types(module: &Module) -> String {
    module.declarations.iter().map(|declared| declaration(declared) + "\n\n").collect()
}

fn declaration(Declaration { name, doc, form, .. }: &Declaration) -> String {
    let assignment = match form {
        Form::Record(members) if members.iter().all(|member| is_attribute(&member.key)) => {
            let attribute = |member: &Member| {
                format!(
                    "\n    {}: {}\n{}",
                    member.key,
                    annotation(member),
                    docstring("    ", &member.doc)
                )
            };
            let body: String = members.iter().map(attribute).collect();
            return format!("class {name}(t.TypedDict):\n{}{body}", docstring("    ", doc));
        }
        Form::Record(members) => {
            let entry = |member: &Member| {
                let comment = prefixed("        #: ", doc_lines(&member.doc));
                format!("{comment}        {}: {},\n", literal(&member.key), annotation(member))
            };
            let entries: String = members.iter().map(entry).collect();
            // ruff would rewrite some of these as classes.
            let head = format!("{name} = t.TypedDict(  # noqa: UP013, RUF100");
            format!("{head}\n    \"{name}\",\n    {{\n{entries}    }},\n)")
        }
        Form::Choice(choices) => {
            let choices: Vec<_> = choices.iter().map(|choice| literal(choice)).collect();
            format!("{name}: t.TypeAlias = t.Literal[{}]", choices.join(", "))
        }
        Form::Alias(ty) => format!("{name}: t.TypeAlias = {ty}"),
    };
    format!("{assignment}\n{}", docstring("", doc))
}

/// Whether a class can declare this key. A leading `_` could be mangled, and a capital could hide
/// a type.
fn is_attribute(key: &str) -> bool {
    key.starts_with(|c: char| c.is_ascii_lowercase())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !is_among(key, RESERVED)
        && key != SYNTAX.integer
}

fn annotation(Member { ty, optional, .. }: &Member) -> String {
    if *optional { format!("t.NotRequired[{ty}]") } else { ty.clone() }
}

fn docstring(indent: &str, doc: &str) -> String {
    let mut text = doc_lines(doc).join("\n").replace('\\', r"\\");
    if text.contains(r#"""""#) || text.ends_with('"') {
        text = text.replace('"', r#"\""#);
    }
    if text.is_empty() {
        return text;
    }
    let last_break = if text.contains('\n') { "\n" } else { "" };
    prefixed(indent, format!(r#""""{text}{last_break}""""#).lines())
}
