//! Finds out how each placeholder of a command is quoted.
//!
//! This is not a shell parser: it follows only what changes the meaning of a variable reference.
//! Values reach the shell through variables, so a wrong guess here garbles a value and never runs it.
//! The places where a shell does evaluate a variable's content are hazards, and are refused.

mod code;
mod heredoc;
mod zsh;

use std::ops::Range;

use code::CodeState;
use heredoc::HereDocument;

use crate::{Code, Diagnostic};

const MAX_DEPTH: usize = 100;
const ARITHMETIC: &str = "in arithmetic";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    /// Bare, where each value can be an argument of its own.
    Words,
    /// Bare, where only one word can stand: an assignment or a redirection.
    Word,
    Double,
    Single,
    HereDocument,
}

#[derive(PartialEq, Eq)]
pub(super) struct Edit {
    pub(super) range: Range<usize>,
    pub(super) change: Change,
}

#[derive(PartialEq, Eq)]
pub(super) enum Change {
    Code(String),
    Slot(usize, Quoting),
}

/// A placeholder whose value could not be kept as text.
pub(super) struct Hazard {
    pub(super) slot: usize,
    place: &'static str,
}

impl Hazard {
    pub(super) fn diagnostic(&self, placeholder: &str) -> Diagnostic {
        let message =
            format!("`{placeholder}` stands {}, where its value might not stay text", self.place);
        Diagnostic::error(Code::UnsafePlaceholder, message)
            .about(placeholder)
            .with_help("use it bare, in quotes, inside `$(…)` or in a here-document")
    }
}

/// The edits, in order, that put a variable reference in each of the `slots` of `source`.
pub(super) fn scan(
    source: &str,
    slots: &[Range<usize>],
    is_zsh: bool,
) -> Result<Vec<Edit>, Hazard> {
    if slots.is_empty() {
        return Ok(Vec::new());
    }
    let mut scanner = Scanner {
        source,
        slots,
        is_zsh,
        at: 0,
        slot: 0,
        frames: vec![Frame { state: State::Code(CodeState::default()), hazard: None }],
        pending: Vec::new(),
        edits: Vec::new(),
    };
    while scanner.at < source.len() {
        scanner.step()?;
    }
    scanner.end_code(true)?;
    scanner.edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    Ok(scanner.edits)
}

struct Frame {
    state: State,
    /// Why no value may stand here. Inner frames inherit it.
    hazard: Option<&'static str>,
}

enum State {
    Code(CodeState),
    Comment,
    Double,
    Single,
    /// `$'…'` or backticks: only a backslash or the closing byte means anything.
    Escaped(u8),
    /// Arithmetic or `${…}`, up to the bracket that matches.
    Bracketed {
        open: u8,
        close: u8,
        depth: usize,
        in_quotes: bool,
    },
    /// The body of a here-document, and those that follow it.
    HereDocument {
        end: usize,
        resume: usize,
        following: Vec<HereDocument>,
    },
}

struct Scanner<'a> {
    source: &'a str,
    slots: &'a [Range<usize>],
    is_zsh: bool,
    at: usize,
    /// The index of the next slot.
    slot: usize,
    frames: Vec<Frame>,
    /// The here-documents whose bodies start after the current line.
    pending: Vec<HereDocument>,
    edits: Vec<Edit>,
}

impl Scanner<'_> {
    fn step(&mut self) -> Result<(), Hazard> {
        if self.leave_here_document()? {
            return Ok(());
        }
        if self.slot_at(self.at) {
            return self.place_slot();
        }
        let byte = self.source.as_bytes()[self.at];
        self.at += 1;
        match (self.state(), byte) {
            (State::Code(_), _) => return self.code(byte),
            (State::Comment, b'\n') => {
                self.at -= 1;
                self.frames.pop();
            }
            (State::Single, b'\'') | (State::Double, b'"') => drop(self.frames.pop()),
            (State::Comment | State::Single, _) => {}
            (&mut State::Escaped(close), _) if byte == close => drop(self.frames.pop()),
            (_, b'\\') => self.backslash(false)?,
            (State::Escaped(_), _) => {}
            (_, b'$') => self.dollar(false)?,
            (_, b'`') => self.push(State::Escaped(b'`'), Some("in backticks"))?,
            (State::Bracketed { .. }, b'"') => self.push(State::Double, None)?,
            (State::Bracketed { in_quotes: false, .. }, b'\'') => self.push(State::Single, None)?,
            (State::Bracketed { open, depth, .. }, _) if byte == *open => *depth += 1,
            (&mut State::Bracketed { close, ref mut depth, in_quotes, .. }, _) if byte == close => {
                *depth -= 1;
                if *depth == 0 {
                    self.frames.pop();
                    if self.is_zsh && close == b']' {
                        self.zsh_subscript(in_quotes)?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn state(&mut self) -> &mut State {
        &mut self.frames.last_mut().expect("the outermost frame stays").state
    }

    fn slot_at(&self, at: usize) -> bool {
        self.slots.get(self.slot).is_some_and(|slot| slot.start == at)
    }

    /// Consumes `text` if it comes next and is not the start of a placeholder.
    fn eat(&mut self, text: &str) -> bool {
        let found = !self.slot_at(self.at)
            && self.source.as_bytes()[self.at..].starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    fn hazard(&self) -> Option<&'static str> {
        let frame = self.frames.last()?;
        match &frame.state {
            State::Code(code) => {
                frame.hazard.or(code.word_hazard(self.is_zsh.then_some(self.source)))
            }
            _ => frame.hazard,
        }
    }

    /// Fails if the placeholder with index `slot` has been passed, and so lies in the unsafe
    /// `place`.
    fn refuse_since(&self, slot: usize, place: &'static str) -> Result<(), Hazard> {
        if slot < self.slot { Err(Hazard { slot, place }) } else { Ok(()) }
    }

    fn push(&mut self, state: State, hazard: Option<&'static str>) -> Result<(), Hazard> {
        if self.frames.len() >= MAX_DEPTH {
            let slot = self.slot.min(self.slots.len() - 1);
            return Err(Hazard { slot, place: "in a command nested past the limit of 100 levels" });
        }
        self.frames.push(Frame { state, hazard: self.hazard().or(hazard) });
        Ok(())
    }

    fn place_slot(&mut self) -> Result<(), Hazard> {
        let (source, at) = (self.source, self.at);
        let quoting = match self.state() {
            State::Comment => None,
            State::Code(code) => Some(code.quoting(source, at)),
            State::Single => Some(Quoting::Single),
            State::HereDocument { .. } => Some(Quoting::HereDocument),
            _ => Some(Quoting::Double),
        };
        match (quoting, self.hazard()) {
            (Some(_), Some(place)) => return Err(Hazard { slot: self.slot, place }),
            (Some(quoting), None) => {
                self.edit(self.slots[self.slot].clone(), Change::Slot(self.slot, quoting));
            }
            (None, _) => {}
        }
        self.at = self.slots[self.slot].end;
        self.slot += 1;
        Ok(())
    }

    fn edit(&mut self, range: Range<usize>, change: Change) {
        self.edits.push(Edit { range, change });
    }

    /// Puts a backslash before the byte at `at`.
    fn escape(&mut self, at: usize) {
        self.edit(at..at, Change::Code("\\".into()));
    }

    /// Keeps the `$` or `\` just read from joining the reference that replaces the next slot.
    fn detach(&mut self, bare: bool) -> Result<(), Hazard> {
        if bare {
            return Err(Hazard { slot: self.slot, place: "right after a bare `$` or `\\`" });
        }
        self.escape(self.at - 1);
        Ok(())
    }

    fn backslash(&mut self, bare: bool) -> Result<(), Hazard> {
        if self.slot_at(self.at) {
            return self.detach(bare);
        }
        self.at = self.source.len().min(self.at + 1);
        Ok(())
    }

    fn dollar(&mut self, bare: bool) -> Result<(), Hazard> {
        let dollar = self.at - 1;
        // A shell joins continued lines before it looks at what follows the `$`.
        while self.eat("\\\n") {}
        let bracketed =
            |open, close, depth| State::Bracketed { open, close, depth, in_quotes: !bare };
        if self.slot_at(self.at) {
            self.at = dollar + 1;
            self.detach(bare)
        } else if self.eat("(") {
            while self.eat("\\\n") {}
            if self.eat("(") {
                self.push(bracketed(b'(', b')', 2), Some(ARITHMETIC))
            } else {
                self.push(State::Code(CodeState::default()), None)
            }
        } else if self.eat("[") {
            self.push(bracketed(b'[', b']', 1), Some(ARITHMETIC))
        } else if self.eat("{") {
            self.push(bracketed(b'{', b'}', 1), Some("inside `${…}`"))
        } else if bare && self.eat("'") {
            self.push(State::Escaped(b'\''), Some("inside `$'…'`"))
        } else if self.is_zsh {
            self.eat("$");
            self.zsh_parameter(!bare)
        } else {
            self.eat("$");
            Ok(())
        }
    }
}
