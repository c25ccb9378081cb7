//! Python: typed dicts whose keys are the wire names, and a call with one overload per action.

use std::collections::BTreeSet;

use super::contract::{Contract, KindOfContext};
use super::declaration::{Declaration, Form, Member, Module, Side, Syntax};
use super::names::is_among;
use super::text::{doc_lines, literal, prefixed};

/// The keywords, and then the names that the generated code needs to keep their meaning.
pub(super) const RESERVED: &str = "and as assert async await break class continue def del elif \
    else except finally for from global if import in is lambda nonlocal not or pass raise return \
    try while with yield \
    action bool caller connect dict float list object serve str t";

/// The names that the generated package re-exports from the runtime.
const EXPORTS: &str = "Connection Diagnostic FailedError Ids PathName RefusedError Run RunOptions RunReport \
    RunRequest StepReport Tool Tools Transport TransportError TypedRun Wire serve";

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

pub(super) fn single_file(contracts: &[Contract], kinds: &[KindOfContext]) -> String {
    let modules = Module::all_prefixed(contracts, &SYNTAX);
    let types: String = modules.iter().map(types).collect();
    format!("{}\n\n{types}{}", runtime(), index(&modules, kinds))
}

pub(super) fn files(contracts: &[Contract], kinds: &[KindOfContext]) -> Vec<(String, String)> {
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
    let code = format!(
        "# isort: skip_file\nimport typing as t\n\n{imports}\n\n{}",
        index(&modules, kinds)
    );
    files.push(("__init__.py".into(), code));
    files.push(("_runtime.py".into(), runtime()));
    files
}

/// The values that any kind of context may have.
const STOCK_KEYS: &str = "cardId cardInternalId conflictFile conflictFiles diagramChanges document endLine file \
    folder language parentNode selection startLine state title type worktreeBranch";

/// The type `Context`: one typed dict for the kinds with no declared key, and one for each other.
fn contexts(kinds: &[KindOfContext]) -> String {
    let (plain, declared): (Vec<_>, Vec<_>) = kinds.iter().partition(|kind| kind.keys.is_empty());
    let groups = [plain].into_iter().chain(declared.into_iter().map(|kind| vec![kind]));
    let (mut code, mut names) = (String::new(), Vec::new());
    for group in groups.filter(|group| !group.is_empty()) {
        let member = |key: &str, ty: String| Member {
            key: key.into(),
            doc: String::new(),
            optional: key != "kind",
            ty,
        };
        let kinds: Vec<_> = group.iter().map(|kind| literal(&kind.name)).collect();
        let keys: BTreeSet<_> =
            STOCK_KEYS.split(' ').chain(group[0].keys.iter().map(String::as_str)).collect();
        let mut members = vec![
            member("kind", format!("t.Literal[{}]", kinds.join(", "))),
            member("paths", "list[str]".into()),
        ];
        members.extend(keys.into_iter().map(|key| member(key, "str".into())));
        let name = format!("_Context{}", names.len());
        code += &declaration(&Declaration {
            name: name.clone(),
            doc: String::new(),
            side: Side::Args,
            form: Form::Record(members),
        });
        code += "\n\n";
        names.push(name);
    }
    format!(
        "{code}Context: t.TypeAlias = {}\n\"\"\"What an action is started on.\"\"\"\n",
        names.join(" | ")
    )
}

/// One overload of `__call__` for each action. `result` gives its return type from its output's.
fn overloads(modules: &[Module], verb: &str, result: fn(&str) -> String) -> String {
    let decorator = if modules.len() > 1 { "    @t.overload\n" } else { "" };
    let overload = |Module { contract, args, params, output, .. }: &Module| {
        let default = |is_needed| if is_needed { "" } else { " = ..." };
        let params = params
            .as_ref()
            .map(|ty| format!("        params: {ty}{},\n", default(contract.needs_params())));
        format!(
            "
{decorator}    async def __call__(
        self,
        name: t.Literal[{}],
        args: {args}{},
        /,
        *,
{}        context: Context = ...,
        **options: t.Unpack[RunOptions],
    ) -> {}:
{}",
            literal(&contract.key),
            default(contract.needs_args()),
            params.unwrap_or_default(),
            result(output),
            docstring("        ", &format!("{verb} `{}`.\n\n{}", contract.key, contract.doc))
        )
    };
    modules.iter().map(overload).collect()
}

fn index(modules: &[Module], kinds: &[KindOfContext]) -> String {
    let id = |Module { contract, .. }: &Module| {
        format!(
            "    {}: ({}, {}),\n",
            literal(&contract.key),
            literal(&contract.id),
            literal(&contract.signature)
        )
    };
    let (contexts, ids) = (contexts(kinds), modules.iter().map(id).collect::<String>());
    let calls = overloads(modules, "Runs", str::to_owned);
    let starts = overloads(modules, "Starts", |output| format!("TypedRun[{output}]"));
    format!(
        r#"{contexts}

class Actions(t.Protocol):
    """Runs an action, and returns its output."""
{calls}

class Starts(t.Protocol):
    """Starts an action, whose approvals, questions and turns the caller answers."""
{starts}

# The server refuses a run if its action's signature has changed.
_IDS: Ids = {{
{ids}}}


class TypedConnection(Connection[Actions]):
    """A connection to the project that these bindings are for."""

    @property
    def run(self) -> Starts:
        """Like `action`, but gives the run."""
        start: Starts = self.starter(_IDS)
        return start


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
) -> TypedConnection:
    """Starts `md2-actions serve`, and keeps it until the connection is closed."""
    return TypedConnection(connect, folder, program, tools, initialize)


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
