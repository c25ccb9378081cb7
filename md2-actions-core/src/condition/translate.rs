//! Splits a JavaScript pattern into tokens, and spells them for the `regex` crate.
//!
//! The dialects share most of their syntax and differ in meaning: here `\d`, `\w` and `\b` become
//! ASCII, and every literal is escaped, so that nothing reads as one of Rust's extensions.

const MAX_DEPTH: usize = 50;
const MAX_BYTES: usize = 4096;

const DIGIT: &str = "0-9";
const WORD: &str = "0-9A-Za-z_";
const SPACE: &str =
    r"\t-\r\x20\xA0\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{FEFF}";
const ANYTHING: &str = r"\x00-\x{10FFFF}";
const NOTHING: &str = r"[^\x00-\x{10FFFF}]";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    Plain,
    /// A capture group, with its index from 0.
    Capture(usize),
    Look {
        behind: bool,
        negated: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Repeat {
    pub(super) min: usize,
    /// `usize::MAX` if there is no bound.
    pub(super) max: usize,
    pub(super) greedy: bool,
}

pub(super) enum Token {
    /// One character of this set, which is in the `regex` crate's syntax.
    Set(String),
    Start,
    End,
    /// `\b`, or `\B` for false.
    Boundary(bool),
    Or,
    Open(Group),
    Close(Group),
    Repeat(Repeat),
    /// A backreference to the group with this index.
    Reference(usize),
}

type Result<T> = std::result::Result<T, &'static str>;

pub(super) fn tokenize(source: &str) -> Result<Vec<Token>> {
    if source.len() > MAX_BYTES {
        return Err("it is longer than the limit of 4096 bytes");
    }
    let mut lexer = Lexer { rest: source, ..Lexer::default() };
    while let Some(c) = lexer.next() {
        let token = lexer.term(c)?;
        lexer.tokens.push(token);
    }
    lexer.finish()
}

/// The pattern for the `regex` crate, unless it has lookaround or a backreference.
pub(super) fn linear_pattern(tokens: &[Token]) -> Option<String> {
    let spell = |token: &Token| {
        Some(match token {
            Token::Open(Group::Look { .. }) | Token::Reference(_) => return None,
            Token::Set(set) => set.clone(),
            Token::Start => r"\A".into(),
            Token::End => r"\z".into(),
            Token::Boundary(true) => r"(?-u:\b)".into(),
            Token::Boundary(false) => r"(?-u:\B)".into(),
            Token::Or => "|".into(),
            Token::Open(_) => "(?:".into(),
            Token::Close(_) => ")".into(),
            // Laziness changes where a match ends, not whether there is one.
            Token::Repeat(Repeat { min, max: usize::MAX, .. }) => format!("{{{min},}}"),
            Token::Repeat(Repeat { min, max, .. }) => format!("{{{min},{max}}}"),
        })
    };
    tokens.iter().map(spell).collect()
}

/// What an escape or a member of a class stands for.
enum Atom {
    Char(u32),
    Set(String),
}

#[derive(Default)]
struct Lexer<'a> {
    rest: &'a str,
    tokens: Vec<Token>,
    /// The name of each capture group so far.
    groups: Vec<Option<&'a str>>,
    open: Vec<Group>,
    /// The token and the name of each `\k<name>`, whose group may come later.
    named_references: Vec<(usize, &'a str)>,
}

impl<'a> Lexer<'a> {
    fn finish(mut self) -> Result<Vec<Token>> {
        if !self.open.is_empty() {
            return Err("a `(` is not closed");
        }
        for (token, name) in self.named_references {
            let group = self.groups.iter().position(|group| *group == Some(name));
            self.tokens[token] = Token::Reference(group.unwrap_or(usize::MAX));
        }
        if self
            .tokens
            .iter()
            .any(|token| matches!(*token, Token::Reference(n) if n >= self.groups.len()))
        {
            return Err("a backreference names no group");
        }
        Ok(self.tokens)
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let (taken, rest) = self.rest.split_once(end).ok_or("a bracket is not closed")?;
        self.rest = rest;
        Ok(taken)
    }

    fn term(&mut self, c: char) -> Result<Token> {
        Ok(match c {
            '.' => Token::Set(r"[^\n\r\x{2028}\x{2029}]".into()),
            '^' => Token::Start,
            '$' => Token::End,
            '|' => Token::Or,
            '*' => self.repeat(0, usize::MAX)?,
            '+' => self.repeat(1, usize::MAX)?,
            '?' => self.repeat(0, 1)?,
            '{' => self.counted_repeat()?,
            '(' => {
                let group = self.group()?;
                self.open.push(group);
                Token::Open(group)
            }
            ')' => Token::Close(self.open.pop().ok_or("a `)` has no `(`")?),
            '[' => Token::Set(self.class()?),
            '\\' if self.eat("b") => Token::Boundary(true),
            '\\' if self.eat("B") => Token::Boundary(false),
            '\\' if self.eat("k<") => {
                let name = self.until('>')?;
                self.named_references.push((self.tokens.len(), name));
                Token::Reference(usize::MAX)
            }
            '\\' if self.rest.starts_with(|c| matches!(c, '1'..='9')) => {
                Token::Reference(self.number().unwrap_or(usize::MAX) - 1)
            }
            '\\' => match self.escape()? {
                Atom::Char(code) => Token::Set(literal(code)),
                Atom::Set(set) => Token::Set(set),
            },
            _ => Token::Set(literal(c.into())),
        })
    }

    fn number(&mut self) -> Option<usize> {
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
    }

    fn counted_repeat(&mut self) -> Result<Token> {
        let min = self.number();
        let max = if self.eat(",") { self.number().or(Some(usize::MAX)) } else { min };
        match (min, max, self.eat("}")) {
            (Some(min), Some(max), true) if min <= max => self.repeat(min, max),
            _ => Err("a `{` starts no count such as `{2,5}`; write `\\{` for the character"),
        }
    }

    fn repeat(&mut self, min: usize, max: usize) -> Result<Token> {
        match self.tokens.last() {
            Some(
                Token::Set(_)
                | Token::Reference(_)
                | Token::Close(Group::Plain | Group::Capture(_)),
            ) => Ok(Token::Repeat(Repeat { min, max, greedy: !self.eat("?") })),
            _ => Err("a quantifier has nothing to repeat"),
        }
    }

    fn group(&mut self) -> Result<Group> {
        if self.open.len() == MAX_DEPTH {
            return Err("its groups are nested past the limit of 50");
        }
        if self.eat("?:") {
            return Ok(Group::Plain);
        }
        if let Some(look) = ["?=", "?!", "?<=", "?<!"].into_iter().find(|opening| self.eat(opening))
        {
            return Ok(Group::Look { behind: look.contains('<'), negated: look.contains('!') });
        }
        let name = if self.eat("?<") { Some(self.until('>')?) } else { None };
        if name.is_none() && self.rest.starts_with('?') {
            return Err("`(?` starts no known group; flags such as `(?i)` are not supported");
        }
        if name.is_some() && self.groups.contains(&name) {
            return Err("two groups have the same name");
        }
        self.groups.push(name);
        Ok(Group::Capture(self.groups.len() - 1))
    }

    fn class(&mut self) -> Result<String> {
        let negated = self.eat("^");
        let mut members = String::new();
        while !self.eat("]") {
            match self.class_atom()? {
                Atom::Set(set) => members += &set,
                Atom::Char(first) if !self.rest.starts_with("-]") && self.eat("-") => {
                    let Atom::Char(last) = self.class_atom()? else {
                        return Err("a range cannot end in a class");
                    };
                    members += &range(first, last);
                }
                Atom::Char(only) => members += &range(only, only),
            }
        }
        Ok(match (members.is_empty(), negated) {
            (true, true) => format!("[{ANYTHING}]"),
            (true, false) => NOTHING.into(),
            (false, true) => format!("[^{members}]"),
            (false, false) => format!("[{members}]"),
        })
    }

    fn class_atom(&mut self) -> Result<Atom> {
        match self.next().ok_or("a `[` is not closed")? {
            '\\' if self.eat("b") => Ok(Atom::Char(8)),
            '\\' => self.escape(),
            c => Ok(Atom::Char(c.into())),
        }
    }

    fn escape(&mut self) -> Result<Atom> {
        let c = self.next().ok_or("it ends in a backslash")?;
        let set =
            |members| Atom::Set(format!("[{}{members}]", if c.is_uppercase() { "^" } else { "" }));
        Ok(Atom::Char(match c {
            'd' | 'D' => return Ok(set(DIGIT)),
            'w' | 'W' => return Ok(set(WORD)),
            's' | 'S' => return Ok(set(SPACE)),
            'p' | 'P' if self.eat("{") => {
                return Ok(Atom::Set(format!(r"\{c}{{{}}}", self.until('}')?)));
            }
            '0' => 0,
            't' => 9,
            'n' => 10,
            'v' => 11,
            'f' => 12,
            'r' => 13,
            'c' => self.next().map_or(0, u32::from) % 32,
            'x' => self.hex(2)?,
            'u' if self.eat("{") => parse_hex(self.until('}')?)?,
            'u' => self.utf16()?,
            _ => c.into(),
        }))
    }

    fn utf16(&mut self) -> Result<u32> {
        let first = self.hex(4)?;
        let second =
            self.rest.strip_prefix(r"\u").and_then(|digits| parse_hex(digits.get(..4)?).ok());
        match (first, second) {
            (0xD800..0xDC00, Some(second @ 0xDC00..0xE000)) => {
                self.rest = &self.rest[6..];
                Ok(0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00))
            }
            _ => Ok(first),
        }
    }

    fn hex(&mut self, length: usize) -> Result<u32> {
        let (digits, rest) = self.rest.split_at_checked(length).unwrap_or_default();
        self.rest = rest;
        parse_hex(digits)
    }
}

fn parse_hex(digits: &str) -> Result<u32> {
    let code = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
    code.ok_or("an escape lacks its hexadecimal digits")
}

fn literal(code: u32) -> String {
    match char::from_u32(code) {
        Some(c) if c.is_ascii_alphanumeric() => c.into(),
        Some(_) => format!(r"\x{{{code:X}}}"),
        None => NOTHING.into(),
    }
}

/// A range without the surrogates, which no Rust text holds.
fn range(first: u32, last: u32) -> String {
    let surrogate = |code| (0xD800..0xE000).contains(&code);
    let first = if surrogate(first) { 0xE000 } else { first };
    let last = if surrogate(last) { 0xD7FF } else { last };
    if first > last { String::new() } else { format!(r"\x{{{first:X}}}-\x{{{last:X}}}") }
}
