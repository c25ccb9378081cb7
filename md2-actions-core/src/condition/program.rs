//! Compiles a pattern with lookaround or backreferences for the [matcher](super::backtrack).

use std::ops::Range;

use regex_syntax::hir::{Class, HirKind};

use super::translate::{Group, Repeat, Token};

pub(super) struct Program {
    pub(super) ops: Vec<Op>,
    /// The number of registers: a start and an end for each capture group, then two for each loop.
    pub(super) registers: usize,
}

/// One instruction. Jumps are relative, so that compiled pieces can be joined in any order.
pub(super) enum Op {
    Char(Step),
    /// A repeated character. It needs one backtracking frame in all, not one for each iteration.
    Run(Step, Repeat),
    Start,
    End,
    Boundary(bool),
    /// Tries the next op, and on backtracking skips this many ops instead.
    Fork(usize),
    Skip(usize),
    /// Notes the position in a register.
    Save(usize),
    Reference {
        register: usize,
        backward: bool,
    },
    /// Tries the ops that follow, up to their `Match`, and then skips them.
    Look {
        negated: bool,
        length: usize,
    },
    /// Sets a loop's counter to zero.
    Enter(usize),
    /// Chooses between another iteration and leaving the loop.
    Loop {
        counter: usize,
        repeat: Repeat,
        length: usize,
    },
    /// Clears what the loop's previous iteration captured.
    Clear(Range<usize>),
    /// Counts an iteration and jumps back. Register `counter + 1` holds the iteration's start.
    Again {
        counter: usize,
        min: usize,
        length: usize,
    },
    Match,
}

/// A move over one character of a set. Lookbehind moves backward.
pub(super) struct Step {
    ascii: u128,
    ranges: Vec<(char, char)>,
    pub(super) backward: bool,
}

impl Step {
    pub(super) fn new(set: &str, backward: bool) -> Result<Self, String> {
        let ranges: Vec<_> =
            match regex_syntax::parse(set).map_err(|error| error.to_string())?.kind() {
                HirKind::Class(Class::Unicode(class)) => {
                    class.iter().map(|range| (range.start(), range.end())).collect()
                }
                HirKind::Literal(bytes) => {
                    String::from_utf8_lossy(&bytes.0).chars().map(|c| (c, c)).collect()
                }
                _ => Vec::new(),
            };
        let ascii = ranges.iter().flat_map(|&(first, last)| first..=last.min('\x7f'));
        Ok(Self { ascii: ascii.fold(0, |bits, c| bits | 1 << c as u32), ranges, backward })
    }

    pub(super) fn accepts(&self, c: char) -> bool {
        if c.is_ascii() {
            return self.ascii >> c as u32 & 1 == 1;
        }
        let index = self.ranges.partition_point(|range| range.1 < c);
        self.ranges.get(index).is_some_and(|range| range.0 <= c)
    }
}

/// The character beside `at`, and the position past it.
pub(super) fn next_char(text: &str, at: usize, backward: bool) -> Option<(char, usize)> {
    if backward {
        text[..at].chars().next_back().map(|c| (c, at - c.len_utf8()))
    } else {
        text[at..].chars().next().map(|c| (c, at + c.len_utf8()))
    }
}

/// Whether `\b` holds.
pub(super) fn is_boundary(text: &str, at: usize) -> bool {
    let is_word = |at| {
        text.as_bytes()
            .get(at)
            .is_some_and(|&byte: &u8| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    is_word(at.wrapping_sub(1)) != is_word(at)
}

impl Program {
    pub(super) fn compile(tokens: &[Token]) -> Result<Self, String> {
        let groups = tokens.iter().filter(|token| matches!(token, Token::Open(Group::Capture(_))));
        let mut compiler = Compiler { rest: tokens, groups: 0, registers: 2 * groups.count() };
        let mut ops = compiler.alternatives(false)?;
        ops.push(Op::Match);
        Ok(Self { ops, registers: compiler.registers })
    }
}

struct Compiler<'a> {
    rest: &'a [Token],
    /// The capture groups opened so far.
    groups: usize,
    registers: usize,
}

impl Compiler<'_> {
    /// Compiles up to the end of the current group.
    fn alternatives(&mut self, backward: bool) -> Result<Vec<Op>, String> {
        let (mut earlier, mut terms) = (Vec::new(), Vec::new());
        loop {
            let token = self.rest.split_off_first();
            if let Some(term) = self.term(token, backward)? {
                terms.push(term);
                continue;
            }
            if backward {
                terms.reverse();
            }
            let sequence: Vec<_> = terms.drain(..).flatten().collect();
            if !matches!(token, Some(Token::Or)) {
                return Ok(earlier.into_iter().rfold(sequence, either));
            }
            earlier.push(sequence);
        }
    }

    /// Compiles an atom with its quantifier, unless `token` ends a sequence.
    fn term(&mut self, token: Option<&Token>, backward: bool) -> Result<Option<Vec<Op>>, String> {
        let first_group = self.groups;
        let mut atom = match token {
            Some(Token::Set(set)) => vec![Op::Char(Step::new(set, backward)?)],
            Some(Token::Start) => vec![Op::Start],
            Some(Token::End) => vec![Op::End],
            Some(&Token::Boundary(wanted)) => vec![Op::Boundary(wanted)],
            Some(Token::Reference(group)) => vec![Op::Reference { register: 2 * group, backward }],
            Some(&Token::Open(group)) => self.group(group, backward)?,
            _ => return Ok(None),
        };
        let [Token::Repeat(repeat), rest @ ..] = self.rest else { return Ok(Some(atom)) };
        self.rest = rest;
        if let [Op::Char(_)] = atom[..]
            && let Some(Op::Char(step)) = atom.pop()
        {
            return Ok(Some(vec![Op::Run(step, *repeat)]));
        }
        let (counter, length) = (self.registers, atom.len() + 3);
        self.registers += 2;
        let head = [
            Op::Enter(counter),
            Op::Loop { counter, repeat: *repeat, length },
            Op::Save(counter + 1),
            Op::Clear(2 * first_group..2 * self.groups),
        ];
        Ok(Some(wrap(head, atom, Op::Again { counter, min: repeat.min, length })))
    }

    fn group(&mut self, group: Group, backward: bool) -> Result<Vec<Op>, String> {
        Ok(match group {
            Group::Plain => self.alternatives(backward)?,
            Group::Capture(index) => {
                self.groups += 1;
                let first = 2 * index + usize::from(backward);
                wrap([Op::Save(first)], self.alternatives(backward)?, Op::Save(first ^ 1))
            }
            Group::Look { behind, negated } => {
                let body = self.alternatives(behind)?;
                wrap([Op::Look { negated, length: body.len() + 1 }], body, Op::Match)
            }
        })
    }
}

fn either(second: Vec<Op>, first: Vec<Op>) -> Vec<Op> {
    let mut ops = wrap([Op::Fork(first.len() + 1)], first, Op::Skip(second.len()));
    ops.extend(second);
    ops
}

fn wrap<const N: usize>(head: [Op; N], body: Vec<Op>, tail: Op) -> Vec<Op> {
    head.into_iter().chain(body).chain([tail]).collect()
}
