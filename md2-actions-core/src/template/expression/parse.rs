//! From tokens to an expression.

use serde_json::Value;

use super::tokens::{Token, tokens};
use super::{Expr, Expression, Filter, Operator};
use crate::template::Vocabulary;
use crate::{Code, Condition, Diagnostic};

/// This bounds the depth of all that walks an expression.
const MAX_TOKENS: usize = 200;

pub(crate) const FILTERS: [&str; 10] =
    ["length", "default", "join", "lines", "select", "first", "last", "trim", "json", "matches"];

/// The operators, from those that bind least.
const LEVELS: [&[(&str, Operator)]; 5] = [
    &[("or", Operator::Or)],
    &[("and", Operator::And)],
    &[
        ("==", Operator::Equal),
        ("!=", Operator::NotEqual),
        ("<", Operator::Less),
        ("<=", Operator::AtMost),
        (">", Operator::Greater),
        (">=", Operator::AtLeast),
        ("in", Operator::In),
    ],
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[("*", Operator::Multiply), ("/", Operator::Divide)],
];
const COMPARISONS: usize = 2;

pub(super) type Parsed<T = Expr> = Result<T, Box<Diagnostic>>;

/// What an expression may name.
#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    pub(super) vocabulary: &'a Vocabulary<'a>,
    /// The variables of the `for` sections around it.
    pub(super) variables: &'a [String],
}

/// The expression in the braces `written`. `None` if they hold one name, or name nothing of ours.
pub(in crate::template) fn of_braces(
    written: &str,
    inner: &str,
    vocabulary: &Vocabulary,
) -> Option<Parsed<Expression>> {
    let (names, all) = (Names { vocabulary, variables: &[] }, tokens(inner));
    (has_operator(&all) && names.are_in(&all))
        .then(|| Ok(Expression::new(written, names.parse(all)?)))
}

pub(super) fn has_operator(all: &[Token]) -> bool {
    let is_operator = |word: &str| {
        matches!(word, "not" | "is")
            || LEVELS.iter().copied().flatten().any(|(sign, _)| *sign == word)
    };
    // Handlebars has `{{else if x}}`.
    let has_else = all.iter().skip(1).any(|token| *token == Token::Word("else"));
    has_else
        || all.len() > 1
            && all.iter().any(|token| !matches!(token, Token::Word(word) if !is_operator(word)))
}

pub(super) fn fault(message: impl Into<String>) -> Box<Diagnostic> {
    Diagnostic::error(Code::Syntax, message).into()
}

impl Names<'_> {
    /// Whether any of these tokens is, or is meant to be, one of the names.
    pub(super) fn are_in(self, all: &[Token]) -> bool {
        let is_ours = |word: &str| {
            self.name(word).is_some()
                || ["steps.", "args.", "params.", "last."]
                    .iter()
                    .any(|start| word.starts_with(start))
        };
        // Go's templates, as in `docker inspect --format '{{index .Labels "a"}}'`.
        let is_foreign = all
            .iter()
            .any(|token| matches!(token, Token::Word(word) if word.starts_with(['.', '$'])));
        !is_foreign && all.iter().any(|token| matches!(token, Token::Word(word) if is_ours(word)))
    }

    pub(super) fn name(self, word: &str) -> Option<Expr> {
        let (head, path) = word.split_once('.').unwrap_or((word, ""));
        if self.variables.iter().any(|variable| variable == head) {
            return Some(Expr::Variable(head.into(), path.into()));
        }
        // A record's path follows a space, which would end a name here.
        let known = if head == "data" {
            self.vocabulary.known(&format!("data {path}"))
        } else {
            self.vocabulary.known(word)
        };
        Some(Expr::Name(known?, word.into()))
    }

    pub(super) fn parse(self, all: Vec<Token>) -> Parsed {
        if all.len() > MAX_TOKENS {
            return Err(Diagnostic::error(
                Code::Limit,
                format!("this expression has more than {MAX_TOKENS} parts"),
            )
            .into());
        }
        let mut parser = Parser { names: self, rest: &all };
        let expr = parser.choice()?;
        if parser.rest.is_empty() { Ok(expr) } else { Err(parser.unexpected()) }
    }
}

struct Parser<'a> {
    names: Names<'a>,
    rest: &'a [Token<'a>],
}

impl Parser<'_> {
    fn eat(&mut self, wanted: &[&str]) -> bool {
        let is = |(token, wanted): (&Token, &&str)| matches!(token, Token::Word(own) | Token::Sign(own) if own == wanted);
        let found = self.rest.len() >= wanted.len() && self.rest.iter().zip(wanted).all(is);
        self.rest = &self.rest[if found { wanted.len() } else { 0 }..];
        found
    }

    fn unexpected(&self) -> Box<Diagnostic> {
        let (message, help) = match self.rest {
            [] => ("this expression ends too early".into(), None),
            [Token::Unclosed, ..] => ("a quote is never closed".into(), None),
            [Token::Text(text), ..] => (format!("the text {text:?} cannot stand here"), None),
            [Token::Word("is"), ..] => (
                "there are no tests with `is`".into(),
                Some(
                    "what is absent is empty, so test the value itself, or give it a `default`"
                        .into(),
                ),
            ),
            [Token::Word(word) | Token::Sign(word), ..] => {
                let meant = [("=", "=="), ("!", "not"), ("&&", "and"), ("|", "or")]
                    .into_iter()
                    .find(|(typed, _)| typed == word);
                (
                    format!("`{word}` cannot stand here"),
                    meant.map(|(_, meant)| format!("write `{meant}`")),
                )
            }
        };
        fault(message).with_optional_help(help).into()
    }

    /// A whole expression, which may be `a if test else b`.
    fn choice(&mut self) -> Parsed {
        let first = self.level(0)?;
        if !self.eat(&["if"]) {
            return Ok(first);
        }
        let test = self.level(0)?;
        if !self.eat(&["else"]) {
            return Err(fault("this `if` needs an `else`"));
        }
        Ok(Expr::If([test, first, self.choice()?].into()))
    }

    fn level(&mut self, level: usize) -> Parsed {
        let Some(operators) = LEVELS.get(level) else { return self.filtered() };
        if level == COMPARISONS && self.eat(&["not"]) {
            return Ok(Expr::Not(self.level(level)?.into()));
        }
        let mut left = self.level(level + 1)?;
        loop {
            let is_negated = level == COMPARISONS && self.eat(&["not", "in"]);
            let found = || {
                operators.iter().find(|(sign, _)| self.eat(&[sign])).map(|(_, operator)| *operator)
            };
            let Some(operator) = is_negated.then_some(Operator::In).or_else(found) else {
                return Ok(left);
            };
            left = Expr::Binary(operator, [left, self.level(level + 1)?].into());
            // `a < b < c` would compare a flag with `c`.
            if level == COMPARISONS {
                return Ok(if is_negated { Expr::Not(left.into()) } else { left });
            }
        }
    }

    fn filtered(&mut self) -> Parsed {
        let mut input = self.value()?;
        while let [Token::Sign("|"), Token::Word(name), rest @ ..] = self.rest {
            self.rest = rest;
            let mut arguments = if self.eat(&["("]) { self.list(")")? } else { Vec::new() };
            let filter = filter(name, &arguments)?;
            arguments.insert(0, input);
            input = Expr::Filter(filter, arguments);
        }
        Ok(input)
    }

    fn list(&mut self, close: &str) -> Parsed<Vec<Expr>> {
        let mut items = Vec::new();
        while !self.eat(&[close]) {
            if !items.is_empty() && !self.eat(&[","]) {
                return Err(self.unexpected());
            }
            items.push(self.choice()?);
        }
        Ok(items)
    }

    fn value(&mut self) -> Parsed {
        if self.eat(&["["]) {
            return self.list("]").map(Expr::List);
        }
        if self.eat(&["("]) {
            let inner = self.choice()?;
            return if self.eat(&[")"]) { Ok(inner) } else { Err(self.unexpected()) };
        }
        let expr = match self.rest.first() {
            Some(Token::Text(text)) => Expr::Literal(text.as_str().into()),
            Some(Token::Word(word)) => self.word(word)?,
            _ => return Err(self.unexpected()),
        };
        self.rest = &self.rest[1..];
        Ok(expr)
    }

    fn word(&self, word: &str) -> Parsed {
        if let Ok(literal @ (Value::Number(_) | Value::Bool(_) | Value::Null)) =
            word.to_lowercase().replace("none", "null").parse()
        {
            return Ok(Expr::Literal(literal));
        }
        self.names.name(word).ok_or_else(|| {
            let help = self.names.vocabulary.warning(word).and_then(|warning| warning.help);
            let help = help.unwrap_or_else(|| {
                "quote it if it is text, and put spaces around `+ - * /`".into()
            });
            Diagnostic::error(Code::UnknownPlaceholder, format!("`{word}` is no placeholder"))
                .with_help(help)
                .into()
        })
    }
}

fn filter(name: &str, arguments: &[Expr]) -> Parsed<Filter> {
    Ok(match (name, arguments) {
        ("length", []) => Filter::Length,
        ("default", [_]) => Filter::Default,
        ("join", [] | [_]) => Filter::Join,
        ("lines", []) => Filter::Lines,
        ("select", []) => Filter::Select,
        ("first", []) => Filter::First,
        ("last", []) => Filter::Last,
        ("trim", []) => Filter::Trim,
        ("json", []) => Filter::Json,
        ("matches", [Expr::Literal(Value::String(pattern))]) => {
            let invalid = |error: crate::ConditionError| {
                Diagnostic::error(Code::InvalidCondition, error.to_string())
            };
            Filter::Matches(Condition::new(pattern).map_err(invalid)?)
        }
        ("matches", _) => return Err(fault("`matches` takes one pattern, in quotes")),
        ("default" | "join", _) => return Err(fault(format!("`{name}` takes one argument"))),
        _ if FILTERS.contains(&name) => return Err(fault(format!("`{name}` takes no argument"))),
        _ => {
            return Err(fault(format!("there is no filter `{name}`"))
                .offering(name, FILTERS)
                .into());
        }
    })
}
