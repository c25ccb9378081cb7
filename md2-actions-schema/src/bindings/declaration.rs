//! Flattens an action's nested types into named declarations.

use md2_actions_core::{Field, Type};

use super::contract::Contract;
use super::names::{Namespace, pascal_case};

/// How a language writes the types that need no declaration.
pub(super) struct Syntax {
    pub(super) string: &'static str,
    pub(super) number: &'static str,
    pub(super) integer: &'static str,
    pub(super) boolean: &'static str,
    pub(super) map: &'static str,
    pub(super) any: &'static str,
    pub(super) list: fn(&str) -> String,
}

pub(super) struct Declaration {
    pub(super) name: String,
    pub(super) doc: String,
    pub(super) side: Side,
    pub(super) form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Args,
    Output,
}

pub(super) enum Form {
    Record(Vec<Member>),
    Choice(Vec<String>),
    Alias(String),
}

pub(super) struct Member {
    /// Its name on the wire.
    pub(super) key: String,
    pub(super) doc: String,
    pub(super) ty: String,
    pub(super) optional: bool,
}

/// The types of one action.
pub(super) struct Module<'a> {
    pub(super) contract: &'a Contract,
    /// The name of the args' type.
    pub(super) args: String,
    /// The name of the params' type, if it has params and the language has one namespace.
    pub(super) params: Option<String>,
    /// The name of the output's type.
    pub(super) output: String,
    /// The declarations, each after those that it uses.
    pub(super) declarations: Vec<Declaration>,
}

impl<'a> Module<'a> {
    /// Names the types `Args` and `Output`, for a language in which each module is a namespace.
    pub(super) fn scoped(contract: &'a Contract, syntax: &Syntax) -> Self {
        Self::new(contract, "", syntax, &mut Namespace::new(""))
    }

    /// The declarations of `Params`. Their names all start with `Params`, so they clash with none
    /// of those that `scoped` gives.
    pub(super) fn params(contract: &Contract, syntax: &Syntax) -> Vec<Declaration> {
        let mut names = Namespace::new("");
        let mut flattener =
            Flattener { syntax, names: &mut names, side: Side::Args, declarations: Vec::new() };
        let fields = Type::Object(contract.params.clone());
        flattener.declare("Params", format!("The params of `{}`.", contract.key), &fields);
        flattener.declarations
    }

    /// Names the types like `InviteArgs` and `InviteOutput`, for a language with one shared
    /// namespace.
    pub(super) fn all_prefixed(contracts: &'a [Contract], syntax: &Syntax) -> Vec<Self> {
        let mut names = Namespace::new("");
        let module = |contract: &'a Contract| {
            Self::new(contract, &pascal_case(&contract.module, ""), syntax, &mut names)
        };
        contracts.iter().map(module).collect()
    }

    fn new(contract: &'a Contract, prefix: &str, syntax: &Syntax, names: &mut Namespace) -> Self {
        let args = names.claim(&format!("{prefix}Args"));
        let output = names.claim(&format!("{prefix}Output"));
        let key = &contract.key;
        let mut flattener = Flattener { syntax, names, side: Side::Args, declarations: Vec::new() };
        let fields = Type::Object(contract.args.clone());
        flattener.declare(&args, format!("The args of `{key}`."), &fields);
        flattener.side = Side::Output;
        flattener.declare(&output, format!("The output of `{key}`."), &contract.output);
        let params = (!prefix.is_empty() && !contract.params.is_empty()).then(|| {
            let name = flattener.names.claim(&format!("{prefix}Params"));
            flattener.side = Side::Args;
            flattener.declare(
                &name,
                format!("The params of `{key}`."),
                &Type::Object(contract.params.clone()),
            );
            name
        });
        Self { contract, args, params, output, declarations: flattener.declarations }
    }
}

struct Flattener<'a, 'n> {
    syntax: &'a Syntax,
    names: &'a mut Namespace<'n>,
    side: Side,
    declarations: Vec<Declaration>,
}

impl Flattener<'_, '_> {
    fn declare(&mut self, name: &str, doc: String, ty: &Type) {
        let form = match ty {
            Type::Object(fields) => {
                Form::Record(fields.iter().map(|field| self.member(name, field)).collect())
            }
            Type::Enum(choices) => Form::Choice(choices.clone()),
            _ => Form::Alias(self.mention(name, &format!("`{name}`"), ty)),
        };
        self.declarations.push(Declaration { name: name.into(), doc, side: self.side, form });
    }

    /// How to write `ty`. If it needs a declaration, that is called `name` and describes `place`.
    fn mention(&mut self, name: &str, place: &str, ty: &Type) -> String {
        match ty {
            Type::Object(_) | Type::Enum(_) => {
                let name = self.names.claim(name);
                self.declare(&name, format!("The type of {place}."), ty);
                name
            }
            Type::Array(item) => {
                let item =
                    self.mention(&format!("{name}Item"), &format!("an item of {place}"), item);
                (self.syntax.list)(&item)
            }
            Type::String => self.syntax.string.into(),
            Type::Number => self.syntax.number.into(),
            Type::Integer => self.syntax.integer.into(),
            Type::Boolean => self.syntax.boolean.into(),
            Type::Map => self.syntax.map.into(),
            _ => self.syntax.any.into(),
        }
    }

    fn member(&mut self, owner: &str, field: &Field) -> Member {
        let name = format!("{owner}{}", pascal_case(&field.name, "field"));
        let mut doc = field.description.clone().unwrap_or_default();
        if let Some(mut default) = field.default.clone() {
            default.sort_all_objects();
            doc = format!("{}\n\nThe default is `{default}`.", doc.trim_end());
        }
        // The runner fills in an output's defaults before the caller sees it.
        let is_filled_in = self.side == Side::Output && field.default.is_some();
        Member {
            key: field.name.clone(),
            doc,
            ty: self.mention(&name, &format!("`{}` in `{owner}`", field.name), &field.ty),
            optional: !field.required && !is_filled_in,
        }
    }
}
