//! Rust: a module for each action, whose `Args` implements the runner's `TypedAction`.
//!
//! The code has no inner attributes, so that a build script's output can be `include!`d.

use std::collections::BTreeMap;

use super::contract::{Contract, KindOfContext};
use super::declaration::{Declaration, Form, Member, Module, Side, Syntax};
use super::names::{Namespace, pascal_case, snake_case};
use super::text::{doc_lines, prefixed, rust_literal};

pub(super) const KEYWORDS: &str = "abstract as async await become box break const continue crate \
    do dyn else enum extern false final fn for gen if impl in let loop macro match mod move mut \
    override priv pub ref return self static struct super trait true try type typeof unsafe \
    unsized use virtual where while yield";

/// Turns off the lints that an action's names or description, or an unused action, would trigger.
const ATTRIBUTES: &str = "\
#[rustfmt::skip]
#[allow(dead_code, unreachable_pub, rustdoc::bare_urls, clippy::doc_lazy_continuation)]
#[allow(clippy::disallowed_names, clippy::enum_variant_names, clippy::module_inception)]
#[allow(clippy::too_many_arguments, clippy::upper_case_acronyms)]
";

const SERDE: &str = "::serde::Serialize, ::serde::Deserialize";

const WITH_PARAMS: &str = "\
impl Args {
    /// The whole call.
    pub fn with_params(self, params: Params) -> ::md2_actions_runner::typed::WithParams<Self, Params> {
        ::md2_actions_runner::typed::WithParams { args: self, params }
    }
}
";

const SYNTAX: Syntax = Syntax {
    string: "String",
    number: "f64",
    integer: "i64",
    boolean: "bool",
    map: "::serde_json::Map<String, ::serde_json::Value>",
    any: "::serde_json::Value",
    list: |item| format!("Vec<{item}>"),
};

pub(super) fn single_file(contracts: &[Contract]) -> String {
    let module =
        |contract| format!("{} {{\n{}}}\n\n", module_head(contract), indented(&items(contract)));
    contracts.iter().map(module).collect()
}

pub(super) fn files(contracts: &[Contract], definitions: &str) -> Vec<(String, String)> {
    let index =
        contracts.iter().map(|contract| module_head(contract) + ";\n\n").collect::<String>()
            + definitions;
    let modules =
        contracts.iter().map(|contract| (format!("{}.rs", contract.module), items(contract)));
    modules.chain([("mod.rs".into(), index)]).collect()
}

fn module_head(contract: &Contract) -> String {
    format!("{}{ATTRIBUTES}pub mod {}", comment(&contract.doc), contract.module)
}

/// A struct for each kind of context that has declared keys, which converts to a `Context`.
pub(super) fn contexts(kinds: &[KindOfContext]) -> String {
    let (mut code, mut types) = (String::new(), Namespace::new(""));
    for KindOfContext { name: kind, keys } in kinds.iter().filter(|kind| !kind.keys.is_empty()) {
        let name = types.claim(&(pascal_case(kind, "kind") + "Context"));
        let (mut names, mut fields, mut values) =
            (Namespace::new("_").reserving(KEYWORDS), String::new(), String::new());
        for key in keys {
            let field = names.claim(&snake_case(key, "field"));
            fields +=
                &indented(&format!("{}pub {field}: Option<String>,\n", comment_or_name("", key)));
            values += &format!("({}, given.{field}), ", rust_literal(key));
        }
        code += &format!(
            "{}{ATTRIBUTES}#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct {name} {{
{fields}}}

#[rustfmt::skip]
impl From<{name}> for ::md2_actions_runner::typed::Context {{
    fn from(given: {name}) -> Self {{
        let values = [{}].into_iter().filter_map(|(key, value)| Some((key, value?)));
        values.fold(Self::new({}), |context, (key, value)| context.with(key, value))
    }}
}}

",
            comment(&format!("A context of the kind `{kind}`.")),
            values.trim_end_matches(", "),
            rust_literal(kind),
        );
    }
    code
}

/// A function that gives the files that the actions are defined in.
pub(super) fn definitions(texts: &BTreeMap<String, String>) -> String {
    let file = |(path, text): (&String, &String)| {
        // git may have given the files CRLF line ends.
        format!(
            "        ({}, {}),\n",
            rust_literal(path),
            rust_literal(&text.replace("\r\n", "\n"))
        )
    };
    format!(
        "/// The files that these bindings were made from, for `Catalog::from_texts`.
#[rustfmt::skip]
#[allow(dead_code, unreachable_pub)]
pub fn definitions() -> impl Iterator<Item = (&'static str, &'static str)> {{
    [
{}    ].into_iter()
}}
",
        texts.iter().map(file).collect::<String>()
    )
}

fn items(contract: &Contract) -> String {
    let declared = |all: Vec<Declaration>| all.iter().map(declaration).collect::<String>();
    let mut code = declared(Module::scoped(contract, &SYNTAX).declarations);
    let lacks_params = contract.params.iter().any(|param| param.required);
    code += &format!(
        "impl ::md2_actions_runner::TypedAction for Args {{
    const ID: &'static str = {};
    const SIGNATURE: Option<&'static str> = Some({});
{}    type Output = Output;
}}
",
        rust_literal(&contract.id),
        rust_literal(&contract.signature),
        if lacks_params { "    const LACKS_PARAMS: bool = true;\n" } else { "" },
    );
    if !contract.params.is_empty() {
        code += &format!("\n{}{WITH_PARAMS}", declared(Module::params(contract, &SYNTAX)));
    }
    code
}

fn declaration(Declaration { name, doc, side, form }: &Declaration) -> String {
    let code = match form {
        Form::Record(members) => record(name, members, *side),
        Form::Choice(choices) => choice(name, choices),
        Form::Alias(ty) => format!("pub type {name} = {ty};\n"),
    };
    format!("{}{code}\n", comment(doc))
}

fn record(name: &str, members: &[Member], side: Side) -> String {
    let mut names = Namespace::new("_").reserving(KEYWORDS);
    let fields: Vec<_> = members
        .iter()
        .map(|member| (names.claim(&snake_case(&member.key, "field")), member))
        .collect();
    let body: String = fields.iter().map(|(name, member)| field(name, member)).collect();
    // With `Default`, a call that lacks a required arg would compile.
    let (default, constructor) = match side {
        _ if members.iter().all(|member| member.optional) => (" Default,", String::new()),
        Side::Args => ("", format!("\nimpl {name} {{\n{}}}\n", indented(&constructor(&fields)))),
        Side::Output => ("", String::new()),
    };
    let derive = format!("#[derive(Debug, Clone,{default} PartialEq, {SERDE})]");
    format!("{derive}\npub struct {name} {{\n{}}}\n{constructor}", indented(&body))
}

fn field(name: &str, Member { key, doc, ty, optional }: &Member) -> String {
    let mut code = comment_or_name(doc, key) + &rename(name, key);
    if *optional {
        code += "#[serde(default, skip_serializing_if = \"Option::is_none\")]\n";
        code + &format!("pub {name}: Option<{ty}>,\n")
    } else {
        code + &format!("pub {name}: {ty},\n")
    }
}

fn constructor(fields: &[(String, &Member)]) -> String {
    let (mut parameters, mut values) = (Vec::new(), String::new());
    for (name, Member { ty, optional, .. }) in fields {
        values += &if *optional {
            format!("        {name}: None,\n")
        } else if ty == SYNTAX.string {
            parameters.push(format!("{name}: impl Into<String>"));
            format!("        {name}: {name}.into(),\n")
        } else {
            parameters.push(format!("{name}: {ty}"));
            format!("        {name},\n")
        };
    }
    format!(
        "/// Takes the required fields, and leaves out the others.
pub fn new({}) -> Self {{
    Self {{
{values}    }}
}}
",
        parameters.join(", ")
    )
}

fn choice(name: &str, choices: &[String]) -> String {
    let mut names = Namespace::new("").reserving("Self");
    let variant = |choice: &String| {
        let name = names.claim(&pascal_case(choice, "value"));
        format!("{}{}{name},\n", comment_or_name("", choice), rename(&name, choice))
    };
    let body: String = choices.iter().map(variant).collect();
    let derive = format!("#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, {SERDE})]");
    format!("{derive}\npub enum {name} {{\n{}}}\n", indented(&body))
}

fn rename(name: &str, key: &str) -> String {
    if name == key { String::new() } else { format!("#[serde(rename = {})]\n", rust_literal(key)) }
}

fn indented(code: &str) -> String {
    prefixed("    ", code.lines())
}

/// A doc comment from `doc` or, if that is empty, from `key`, so that the code passes
/// `missing_docs`.
fn comment_or_name(doc: &str, key: &str) -> String {
    if doc_lines(doc).is_empty() {
        comment(&format!("`{}`", rust_literal(key)))
    } else {
        comment(doc)
    }
}

fn comment(doc: &str) -> String {
    prefixed("/// ", doc_lines(doc).iter().map(|line| escape_markdown(line)))
}

/// Keeps code spans, and defuses links, HTML and code fences: rustdoc runs a fence as a test.
fn escape_markdown(line: &str) -> String {
    let has_spans = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
    let (mut escaped, mut in_span) = (String::new(), false);
    for c in line.chars() {
        match c {
            '`' if has_spans => in_span = !in_span,
            '`' | '~' | '[' | ']' | '<' | '\\' if !in_span => escaped.push('\\'),
            _ => {}
        }
        escaped.push(c);
    }
    escaped
}
