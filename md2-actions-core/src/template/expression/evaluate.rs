//! The value of an expression. No value is ever evaluated again.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::{Expr, Expression, Filter, Operator};
use crate::Placeholder;
use crate::flow::Test;
use crate::text::{strip_escapes, text_of, value_at};

/// Loops within loops could otherwise go on for hours.
const MAX_ITEMS: usize = 1_000_000;

struct Evaluator<'a> {
    read: &'a dyn Fn(&Placeholder) -> Value,
    variables: Vec<(&'a str, Value)>,
    items: usize,
    max_bytes: usize,
}

impl Expression {
    /// Its value, with `read` giving that of each placeholder. What is absent is empty text.
    ///
    /// # Errors
    /// If a value is of the wrong type, or a text would be longer than `max_bytes`.
    pub fn evaluate(
        &self,
        read: &dyn Fn(&Placeholder) -> Value,
        max_bytes: usize,
    ) -> Result<Value, String> {
        Evaluator { read, variables: Vec::new(), items: 0, max_bytes }.value(&self.0.1)
    }
}

impl<'a> Evaluator<'a> {
    fn value(&mut self, expr: &'a Expr) -> Result<Value, String> {
        Ok(match expr {
            Expr::Literal(value) => value.clone(),
            Expr::Name(placeholder, _) => (self.read)(placeholder),
            Expr::Variable(name, path) => {
                let value = self.variables.iter().rfind(|(own, _)| own == name);
                value.and_then(|(_, value)| value_at(value, path)).cloned().unwrap_or("".into())
            }
            Expr::List(items) => {
                items.iter().map(|item| self.value(item)).collect::<Result<_, _>>()?
            }
            Expr::Not(inner) => (!is_true(&self.value(inner)?)).into(),
            Expr::Binary(operator, both) => match (operator, self.value(&both[0])?) {
                (Operator::Or, left) if is_true(&left) => left,
                (Operator::And, left) if !is_true(&left) => left,
                (Operator::Or | Operator::And, _) => self.value(&both[1])?,
                (_, left) => apply(*operator, &left, &self.value(&both[1])?)?,
            },
            Expr::Filter(filter, operands) => {
                let (input, argument) = (
                    self.value(&operands[0])?,
                    operands.get(1).map(|it| self.value(it)).transpose()?,
                );
                self.filter(filter, input, argument)?
            }
            Expr::Text(parts) => {
                let mut text = String::new();
                for part in parts {
                    let value = self.value(part)?;
                    self.append(&mut text, &value)?;
                }
                text.into()
            }
            Expr::If(parts) => {
                let holds = is_true(&self.value(&parts[0])?);
                self.value(&parts[if holds { 1 } else { 2 }])?
            }
            Expr::For(name, parts) => self.for_each(name, &parts[0], &parts[1])?.into(),
        })
    }

    fn append(&self, text: &mut String, value: &Value) -> Result<(), String> {
        *text += &text_of(value);
        match text.len() > self.max_bytes {
            true => {
                Err(format!("its text is larger than the output limit of {} bytes", self.max_bytes))
            }
            false => Ok(()),
        }
    }

    fn for_each(
        &mut self,
        name: &'a str,
        list: &'a Expr,
        body: &'a Expr,
    ) -> Result<String, String> {
        let (items, mut text) = (list_of(self.value(list)?)?, String::new());
        let count = items.len();
        self.items += count;
        if self.items > MAX_ITEMS {
            return Err(format!("its loops have more than {MAX_ITEMS} items in all"));
        }
        for (index, item) in items.into_iter().enumerate() {
            let place =
                json!({ "index": index + 1, "first": index == 0, "last": index + 1 == count });
            self.variables.extend([("loop", place), (name, item)]);
            let value = self.value(body)?;
            self.variables.truncate(self.variables.len() - 2);
            self.append(&mut text, &value)?;
        }
        Ok(text)
    }

    fn filter(
        &self,
        filter: &Filter,
        input: Value,
        argument: Option<Value>,
    ) -> Result<Value, String> {
        Ok(match (filter, input) {
            (Filter::Length, Value::String(text)) => text.chars().count().into(),
            (Filter::Length, Value::Object(entries)) => entries.len().into(),
            (Filter::Length, input) => list_of(input)?.len().into(),
            (Filter::Default, input) if is_empty(&input) => argument.unwrap_or_default(),
            (Filter::Default, input) => input,
            (Filter::Join, input) => {
                let (mut text, between) = (String::new(), argument.filter(|between| between != ""));
                for (index, item) in list_of(input)?.iter().enumerate() {
                    between
                        .iter()
                        .filter(|_| index > 0)
                        .try_for_each(|between| self.append(&mut text, between))?;
                    match item.as_str().filter(|_| between.is_some()) {
                        Some(line) => self.append(&mut text, &without_line_end(line).into())?,
                        None => self.append(&mut text, item)?,
                    }
                }
                text.into()
            }
            (Filter::Lines, input) => {
                text_of(&input).lines().filter(|line| !line.trim().is_empty()).collect()
            }
            (Filter::Select, input) => list_of(input)?.into_iter().filter(is_true).collect(),
            (Filter::First, input) => list_of(input)?.into_iter().next().unwrap_or("".into()),
            (Filter::Last, input) => list_of(input)?.pop().unwrap_or("".into()),
            (Filter::Trim, input) => text_of(&input).trim().into(),
            (Filter::Json, input) => {
                let mut text = String::new();
                self.append(&mut text, &input.to_string().into())?;
                text.into()
            }
            (Filter::Matches(condition), input) => condition
                .is_match(&strip_escapes(&text_of(&input)))
                .map_err(|error| error.to_string())?
                .into(),
        })
    }
}

fn apply(operator: Operator, left: &Value, right: &Value) -> Result<Value, String> {
    let numbers = || Ok::<_, String>((number_of(left)?, number_of(right)?));
    // What did not run, and the round before the first, is neither more nor less than anything.
    let order = |fits: fn(Ordering) -> bool| match is_empty(left) || is_empty(right) {
        true => Ok(false.into()),
        false => numbers().map(|(left, right)| left.partial_cmp(&right).is_some_and(fits).into()),
    };
    let result = match operator {
        Operator::Equal => return Ok(are_equal(left, right).into()),
        Operator::NotEqual => return Ok((!are_equal(left, right)).into()),
        Operator::Less => return order(Ordering::is_lt),
        Operator::AtMost => return order(Ordering::is_le),
        Operator::Greater => return order(Ordering::is_gt),
        Operator::AtLeast => return order(Ordering::is_ge),
        Operator::In => return contains(right, left).map(Value::from),
        Operator::Add => numbers().map(|(left, right)| left + right)?,
        Operator::Subtract => numbers().map(|(left, right)| left - right)?,
        Operator::Multiply => numbers().map(|(left, right)| left * right)?,
        Operator::Divide => numbers().map(|(left, right)| left / right)?,
        Operator::Or | Operator::And => unreachable!("these may leave their right side out"),
    };
    /// Past this, a float no longer stands for one integer.
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match result {
        _ if !result.is_finite() => Err("it divides by zero, or its result is too large".into()),
        _ if result.abs() >= EXACT => {
            Err("its result is too large to keep all of its digits".into())
        }
        _ if result.fract() == 0.0 => Ok((result as i64).into()),
        _ => Ok(result.into()),
    }
}

/// A command prints text, so text that reads as a number or a flag equals that.
fn are_equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        (Value::String(text), other @ (Value::Number(_) | Value::Bool(_)))
        | (other @ (Value::Number(_) | Value::Bool(_)), Value::String(text)) => {
            let text = strip_escapes(text);
            // JSON keeps all the digits of an integer, but takes no `09`.
            let number = || text.trim().parse::<f64>().ok().map(Value::from);
            let parsed = text.parse::<Value>().ok().or_else(number);
            parsed.is_some_and(|parsed| !parsed.is_string() && are_equal(&parsed, other))
        }
        (Value::String(left), Value::String(right)) => {
            without_line_end(&strip_escapes(left)) == without_line_end(&strip_escapes(right))
        }
        (Value::Null, other) | (other, Value::Null) => other.is_null() || other == "",
        _ => left == right,
    }
}

/// The output of an item or a branch still has its trailing newlines, unlike that of a single step.
fn without_line_end(text: &str) -> &str {
    text.trim_end_matches(['\n', '\r'])
}

fn contains(whole: &Value, part: &Value) -> Result<bool, String> {
    match whole {
        Value::String(text) => Ok(strip_escapes(text).contains(&text_of(part))),
        Value::Object(entries) => Ok(entries.contains_key(&text_of(part))),
        other => Ok(list_of(other.clone())?.iter().any(|item| are_equal(item, part))),
    }
}

fn is_true(value: &Value) -> bool {
    Test::is_true(&strip_escapes(&text_of(value))) && value.as_f64() != Some(0.0)
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_str().is_some_and(|text| text.trim().is_empty())
        || value.as_array().is_some_and(Vec::is_empty)
}

fn number_of(value: &Value) -> Result<f64, String> {
    let parsed = value.as_str().and_then(|text| strip_escapes(text).trim().parse::<f64>().ok());
    value
        .as_f64()
        .or(parsed)
        .filter(|number| number.is_finite())
        .ok_or_else(|| format!("{} is no number", shown(value)))
}

fn list_of(value: Value) -> Result<Vec<Value>, String> {
    match value {
        Value::Array(items) => Ok(items),
        value if is_empty(&value) => Ok(Vec::new()),
        value => Err(format!("{} is no list; `lines` makes one of text", shown(&value))),
    }
}

/// A cut text could hold a part of a secret, which could not be hidden any more.
fn shown(value: &Value) -> String {
    const MAX_SHOWN: usize = 80;
    match value {
        _ if is_empty(value) => "an empty value".into(),
        Value::String(text) if text.len() <= MAX_SHOWN => format!("`{text}`"),
        Value::String(_) => "a long text".into(),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "an object".into(),
        other => other.to_string(),
    }
}
