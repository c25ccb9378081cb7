//! Expressions between `{{` and `}}`, and the sections of a prompt: a small part of Jinja's syntax.
//!
//! The parser is our own, since names have hyphens here, and each must be typed at its place.

mod evaluate;
mod parse;
mod sections;
mod tokens;
mod types;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub(crate) use parse::FILTERS;
pub(super) use parse::of_braces;
pub(super) use sections::find_sections;
pub(crate) use sections::section_tags;

use super::Placeholder;
use crate::Condition;

/// An expression, or a whole section such as `{% if … %}…{% endif %}`. Two are equal if they are
/// written alike.
#[derive(Debug, Clone)]
pub struct Expression(Arc<(String, Expr)>);

#[derive(Debug)]
enum Expr {
    Literal(serde_json::Value),
    /// A placeholder, and how it is written.
    Name(Placeholder, String),
    /// The variable of a `for`, and a dotted path into it.
    Variable(String, String),
    List(Vec<Expr>),
    Not(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    /// A filter's input, and then its argument.
    Filter(Filter, Vec<Expr>),
    /// The parts of a section's body.
    Text(Vec<Expr>),
    /// A test, and the value for each of its two results.
    If(Box<[Expr; 3]>),
    /// A variable's name, a list, and the text for each item.
    For(String, Box<[Expr; 2]>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Debug)]
enum Filter {
    Length,
    Default,
    Join,
    Lines,
    Select,
    First,
    Last,
    Trim,
    Json,
    Matches(Condition),
}

/// A placeholder in an expression.
pub(super) struct Leaf<'a> {
    pub(super) placeholder: &'a Placeholder,
    pub(super) written: &'a str,
    /// Whether it may have no value, since it is tested or has a `default`.
    pub(super) is_optional: bool,
}

impl Expression {
    fn new(source: &str, expr: Expr) -> Self {
        Self(Arc::new((source.into(), expr)))
    }

    /// The text as it was written, with its braces.
    pub fn as_str(&self) -> &str {
        &self.0.0
    }

    /// Each placeholder that it reads, in order.
    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.leaves().into_iter().map(|leaf| leaf.placeholder)
    }

    pub(super) fn leaves(&self) -> Vec<Leaf<'_>> {
        let (mut leaves, mut stack) = (Vec::new(), vec![(&self.0.1, false)]);
        while let Some((expr, is_optional)) = stack.pop() {
            if let Expr::Name(placeholder, written) = expr {
                leaves.push(Leaf { placeholder, written, is_optional });
            }
            let is_guarded = matches!(expr, Expr::Filter(Filter::Default, _) | Expr::If(_));
            stack.extend(
                expr.operands().iter().rev().map(|operand| (operand, is_optional || is_guarded)),
            );
        }
        leaves
    }
}

impl Expr {
    fn operands(&self) -> &[Self] {
        match self {
            Self::Literal(_) | Self::Name(..) | Self::Variable(..) => &[],
            Self::List(all) | Self::Filter(_, all) | Self::Text(all) => all,
            Self::Not(one) => std::slice::from_ref(one),
            Self::Binary(_, two) | Self::For(_, two) => &two[..],
            Self::If(three) => &three[..],
        }
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Expression {}

impl Hash for Expression {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}
