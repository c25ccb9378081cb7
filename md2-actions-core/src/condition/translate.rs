//! Rewrites a JavaScript pattern for the `regex` and `fancy-regex` crates.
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

pub(super) struct Translation {
    pub(super) pattern: String,
    /// It has lookaround or a backreference.
    pub(super) backtracks: bool,
    pub(super) may_not_compile: bool,
}

type Result<T> = std::result::Result<T, &'static str>;

pub(super) fn translate(source: &str) -> Result<Translation> {
    if source.len() > MAX_BYTES {
        return Err("it is longer than the limit of 4096 bytes");
    }
    let linear = Translator::run(source, false)?;
    // The two engines spell `\b` differently, and which one is needed shows only at the end.
    if linear.backtracks { Translator::run(source, true) } else { Ok(linear) }
}

/// What an escape or a member of a class stands for.
enum Atom {
    Char(u32),
    Set(String),
}

struct Translator<'a> {
    rest: &'a str,
    out: Translation,
    /// Each capture group so far: its name, and whether it is closed.
    groups: Vec<(Option<&'a str>, bool)>,
    /// Each open group, with its index if it captures.
    open: Vec<Option<usize>>,
}

impl<'a> Translator<'a> {
    fn run(source: &'a str, backtracks: bool) -> Result<Translation> {
        let out = Translation { pattern: String::new(), backtracks, may_not_compile: backtracks };
        let mut this = Self { rest: source, out, groups: Vec::new(), open: Vec::new() };
        while let Some(c) = this.next() {
            let piece = this.term(c)?;
            this.out.pattern += &piece;
        }
        Ok(this.out)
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

    fn term(&mut self, c: char) -> Result<String> {
        Ok(match c {
            '.' => r"[^\n\r\x{2028}\x{2029}]".into(),
            '^' => r"\A".into(),
            '$' => r"\z".into(),
            '|' | '*' | '+' | '?' => c.into(),
            '{' => {
                self.out.may_not_compile = true;
                format!("{{{}}}", self.until('}')?)
            }
            '(' => self.open_group()?.into(),
            ')' => {
                if let Some(index) = self.open.pop().ok_or("a `)` has no `(`")? {
                    self.groups[index].1 = true;
                }
                // fancy-regex refuses to repeat a group that holds nothing or only an assertion.
                if self.out.backtracks && self.rest.starts_with(['*', '+', '?', '{']) {
                    format!("|{NOTHING})")
                } else {
                    ")".into()
                }
            }
            '[' => self.class()?,
            '\\' if self.eat("b") => self.boundary(true)?,
            '\\' if self.eat("B") => self.boundary(false)?,
            '\\' if self.eat("k<") => {
                let name = self.until('>')?;
                self.backreference(self.groups.iter().position(|group| group.0 == Some(name)))
            }
            '\\' if self.rest.starts_with(|c| matches!(c, '1'..='9')) => {
                let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
                let number = self.rest[..self.rest.len() - rest.len()].parse::<usize>();
                self.rest = rest;
                self.backreference(number.ok().map(|number| number - 1))
            }
            '\\' => match self.escape()? {
                Atom::Char(code) => literal(code),
                Atom::Set(set) => set,
            },
            _ => literal(c.into()),
        })
    }

    fn open_group(&mut self) -> Result<&'static str> {
        if self.open.len() == MAX_DEPTH {
            return Err("its groups are nested past the limit of 50");
        }
        for opening in ["(?:", "(?=", "(?!", "(?<=", "(?<!"] {
            if self.eat(&opening[1..]) {
                self.out.backtracks |= opening != "(?:";
                self.open.push(None);
                return Ok(opening);
            }
        }
        let name = if self.eat("?<") { Some(self.until('>')?) } else { None };
        if name.is_none() && self.rest.starts_with('?') {
            return Err("`(?` starts no known group; flags such as `(?i)` are not supported");
        }
        if name.is_some() && self.groups.iter().any(|group| group.0 == name) {
            return Err("two groups have the same name");
        }
        self.open.push(Some(self.groups.len()));
        self.groups.push((name, false));
        Ok("(")
    }

    fn boundary(&self, wanted: bool) -> Result<String> {
        if self.rest.starts_with(['*', '+', '?', '{']) {
            return Err("a word boundary cannot be repeated");
        }
        Ok(match (self.out.backtracks, wanted) {
            (false, true) => r"(?-u:\b)".into(),
            (false, false) => r"(?-u:\B)".into(),
            (true, true) => format!("(?:(?<=[{WORD}])(?![{WORD}])|(?<![{WORD}])(?=[{WORD}]))"),
            (true, false) => format!("(?:(?<=[{WORD}])(?=[{WORD}])|(?<![{WORD}])(?![{WORD}]))"),
        })
    }

    /// In JavaScript, a reference to a group that has not matched is empty.
    fn backreference(&mut self, index: Option<usize>) -> String {
        self.out.backtracks = true;
        match index.filter(|&index| self.groups.get(index).is_some_and(|group| group.1)) {
            Some(index) => format!(r"(?:(?({0})\{0}|{NOTHING}?))", index + 1),
            None => format!("(?:{NOTHING}?)"),
        }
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
                self.out.may_not_compile = true;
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
        let second = self.rest.strip_prefix(r"\u").and_then(|it| parse_hex(it.get(..4)?).ok());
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
