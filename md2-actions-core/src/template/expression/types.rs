//! The type of an expression, and what is wrong with it before any run.

use serde_json::Value;

use super::{Expr, Expression, Filter, Operator};
use crate::{Code, Diagnostic, Field, Placeholder, Type};

type Typed = Result<Type, Box<Diagnostic>>;

struct Typer<'a> {
    type_of: &'a dyn Fn(&Placeholder) -> Type,
    variables: Vec<(&'a str, Type)>,
}

impl Expression {
    /// Its type, with `type_of` giving that of each placeholder. Text of no declared type is `Any`,
    /// since it may read as a number.
    pub(crate) fn check(&self, type_of: &dyn Fn(&Placeholder) -> Type) -> Typed {
        Typer { type_of, variables: Vec::new() }.of(&self.0.1)
    }
}

fn misfit(expr: &Expr, ty: &Type, wanted: &str) -> Box<Diagnostic> {
    let problem = |subject: &str| {
        Diagnostic::error(
            Code::InvalidValue,
            format!("{subject} is of type {ty}, and must be {wanted}"),
        )
    };
    Box::new(match expr {
        Expr::Name(_, written) => problem(&format!("`{written}`")).about(written),
        Expr::Literal(value) => problem(&value.to_string()),
        _ => problem("a part of this expression"),
    })
}

impl<'a> Typer<'a> {
    fn of(&mut self, expr: &'a Expr) -> Typed {
        Ok(match expr {
            Expr::Literal(Value::String(_)) => Type::String,
            Expr::Literal(Value::Number(_)) => Type::Number,
            Expr::Literal(Value::Bool(_)) => Type::Boolean,
            Expr::Literal(_) => Type::Any,
            Expr::Name(placeholder, _) => (self.type_of)(placeholder),
            Expr::Variable(name, path) => {
                let whole = self
                    .variables
                    .iter()
                    .rfind(|(own, _)| own == name)
                    .map_or(&Type::Any, |(_, ty)| ty);
                let found = path.split('.').filter(|key| !key.is_empty()).try_fold(whole, Type::at);
                let missing = || {
                    Diagnostic::error(
                        Code::UnknownPlaceholder,
                        format!("`{name}` is {whole}, and has no field `{path}`"),
                    )
                };
                found.ok_or_else(|| missing().about(format!("{name}.{path}")))?.clone()
            }
            Expr::Binary(operator, both) => self.binary(*operator, &both[0], &both[1])?,
            Expr::Filter(filter, operands) => self.filter(filter, operands)?,
            Expr::For(name, parts) => {
                let item = self.item(&parts[0])?;
                let place =
                    [("index", Type::Integer), ("first", Type::Boolean), ("last", Type::Boolean)];
                self.variables.extend([
                    ("loop", Type::Object(place.map(|(name, ty)| Field::new(name, ty)).into())),
                    (name, item),
                ]);
                self.of(&parts[1])?;
                self.variables.truncate(self.variables.len() - 2);
                Type::String
            }
            Expr::If(parts) => {
                self.of(&parts[0])?;
                let (one, other) = (self.of(&parts[1])?, self.of(&parts[2])?);
                if one == other { one } else { Type::Any }
            }
            Expr::List(_) | Expr::Not(_) | Expr::Text(_) => {
                expr.operands().iter().try_for_each(|operand| self.of(operand).map(drop))?;
                match expr {
                    Expr::List(_) => Type::Array(Type::Any.into()),
                    Expr::Not(_) => Type::Boolean,
                    _ => Type::String,
                }
            }
        })
    }

    fn item(&mut self, list: &'a Expr) -> Typed {
        match self.of(list)? {
            Type::Array(item) => Ok(*item),
            Type::Any => Ok(Type::Any),
            other => Err(misfit(list, &other, "a list")),
        }
    }

    fn binary(&mut self, operator: Operator, left: &'a Expr, right: &'a Expr) -> Typed {
        let types = [self.of(left)?, self.of(right)?];
        let sides = [(left, &types[0]), (right, &types[1])];
        match operator {
            Operator::Or | Operator::And => {
                return Ok(if types[0] == types[1] { types[0].clone() } else { Type::Any });
            }
            Operator::Equal | Operator::NotEqual => {
                can_equal(&types[0], right, &types[1])?;
                can_equal(&types[1], left, &types[0])?;
            }
            Operator::In => match (&types[1], right) {
                (Type::Number | Type::Integer | Type::Boolean, _) => {
                    return Err(misfit(right, &types[1], "a list, an object or text"));
                }
                (_, Expr::List(items)) => {
                    items.iter().try_for_each(|item| can_equal(&types[0], item, &Type::Any))?
                }
                (Type::Array(item), _) => can_equal(item, left, &types[0])?,
                _ => {}
            },
            _ => {
                if let Some((side, ty)) = sides
                    .into_iter()
                    .find(|(_, ty)| !matches!(ty, Type::Number | Type::Integer | Type::Any))
                {
                    return Err(misfit(side, ty, "a number"));
                }
            }
        }
        let is_arithmetic = matches!(
            operator,
            Operator::Add | Operator::Subtract | Operator::Multiply | Operator::Divide
        );
        Ok(if is_arithmetic { Type::Number } else { Type::Boolean })
    }

    fn filter(&mut self, filter: &Filter, operands: &'a [Expr]) -> Typed {
        let (input, argument) =
            (&operands[0], operands.get(1).map(|argument| self.of(argument)).transpose()?);
        if matches!(filter, Filter::Join | Filter::Select | Filter::First | Filter::Last) {
            let item = self.item(input)?;
            return Ok(match filter {
                Filter::Join => Type::String,
                Filter::Select => Type::Array(item.into()),
                _ => item,
            });
        }
        let ty = self.of(input)?;
        let is_text = matches!(ty, Type::String | Type::Enum(_) | Type::Any);
        Ok(match filter {
            Filter::Length if matches!(ty, Type::Number | Type::Integer | Type::Boolean) => {
                return Err(misfit(input, &ty, "a list or text"));
            }
            Filter::Lines | Filter::Trim if !is_text => return Err(misfit(input, &ty, "text")),
            Filter::Length => Type::Integer,
            Filter::Default if argument.as_ref() == Some(&ty) => ty,
            Filter::Lines => Type::Array(Type::Any.into()),
            Filter::Json => Type::String,
            Filter::Matches(_) => Type::Boolean,
            _ => Type::Any,
        })
    }
}

/// Fails if a value of type `ty` can never equal `other`. Any value may be absent, and so be empty.
fn can_equal(ty: &Type, other: &Expr, other_type: &Type) -> Result<(), Box<Diagnostic>> {
    let is_whole = |ty: &Type| matches!(ty, Type::Array(_) | Type::Object(_) | Type::Map);
    match (ty, other) {
        (_, Expr::Literal(value)) if value == "" || value.is_null() => Ok(()),
        (Type::Enum(choices), Expr::Literal(Value::String(text))) if !choices.contains(text) => {
            let problem =
                Diagnostic::error(Code::InvalidValue, format!("this value is never `{text}`"));
            Err(problem.about(text).offering(text, choices.iter().map(String::as_str)).into())
        }
        (Type::Number | Type::Integer | Type::Boolean, Expr::Literal(Value::String(text)))
            if !ty.accepts(&ty.parse(text)) =>
        {
            Err(misfit(other, &Type::String, &format!("of type {ty}")))
        }
        _ if is_whole(ty) && !is_whole(other_type) && *other_type != Type::Any => {
            Err(misfit(other, other_type, &format!("of type {ty}")))
        }
        _ => Ok(()),
    }
}
