//! Unquoted code: words, operators and the few keywords that matter.

use std::mem::take;

use super::{ARITHMETIC, Hazard, Quoting, Scanner, State, zsh};

/// The operators of `[[ … ]]` that evaluate their operands.
const EVALUATING: [&str; 7] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v"];
/// The keywords after which a command starts.
pub(super) const LEADING: [&str; 10] =
    ["if", "then", "elif", "else", "while", "until", "do", "time", "{", "!"];

/// Limits the search for `NAME=`. Each placeholder rereads the start of its word, so a very long
/// name would take quadratic time.
const LONGEST_NAME: usize = 256;

#[derive(Default)]
pub(super) struct CodeState {
    word_start: Option<usize>,
    past_command_word: bool,
    /// The redirection that the current or next word belongs to.
    redirection: Option<Redirection>,
    /// The `case` statements in which a `)` ends a pattern.
    open_cases: usize,
    /// Inside `[[ … ]]`, the current comparison.
    comparison: Option<Comparison>,
    /// While a `[` is open, the index of the first placeholder after it.
    subscript: Option<usize>,
    zsh_word: zsh::Word,
}

#[derive(Clone, Copy, PartialEq)]
enum Redirection {
    File,
    Descriptor,
}

#[derive(Clone, Copy)]
struct Comparison {
    first_slot: usize,
    evaluates: bool,
}

impl CodeState {
    /// `zsh_source` is the command, if it is for zsh.
    pub(super) fn word_hazard(&self, zsh_source: Option<&str>) -> Option<&'static str> {
        let word = zsh_source.zip(self.word_start).and_then(|(source, start)| source.get(start..));
        match self.redirection {
            None if word.is_some_and(zsh::assigns_a_number) => {
                Some("in a variable that zsh reads as arithmetic")
            }
            Some(Redirection::Descriptor) => Some("after `>&` or `<&`"),
            Some(Redirection::File) => None,
            None => self.zsh_word.hazard(),
        }
    }

    /// The quoting of a bare slot at `at`, which becomes part of a word.
    pub(super) fn quoting(&mut self, source: &str, at: usize) -> Quoting {
        let word = &source.as_bytes()[*self.word_start.get_or_insert(at)..at];
        if assigns(word) || self.redirection.is_some() || self.comparison.is_some() {
            Quoting::Word
        } else {
            Quoting::Words
        }
    }
}

/// Whether a word starts with `NAME=` or `NAME+=`.
pub(super) fn assigns(word: &[u8]) -> bool {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let name = word.iter().take(LONGEST_NAME).take_while(is_part).count();
    name > 0 && (word[name..].starts_with(b"=") || word[name..].starts_with(b"+="))
}

impl Scanner<'_> {
    fn code_state(&mut self) -> &mut CodeState {
        match self.state() {
            State::Code(code) => code,
            _ => unreachable!("only called while reading code"),
        }
    }

    /// Handles the byte just read.
    pub(super) fn code(&mut self, byte: u8) -> Result<(), Hazard> {
        let start = self.at - 1;
        if b" \t\n;&|()<>".contains(&byte) {
            self.end_word(start)?;
            return self.operator(byte);
        }
        if byte == b'\\' && self.eat("\n") {
            return Ok(());
        }
        if byte == b'#' && self.code_state().word_start.is_none() {
            return self.push(State::Comment, None);
        }
        self.code_state().word_start.get_or_insert(start);
        match byte {
            b'\\' => self.backslash(true),
            b'$' => self.dollar(true),
            b'\'' => self.push(State::Single, None),
            b'"' => self.push(State::Double, None),
            b'`' => self.push(State::Escaped(b'`'), Some("in backticks")),
            b'[' => {
                let slot = self.slot;
                self.code_state().subscript.get_or_insert(slot);
                Ok(())
            }
            b']' if self.eat("=") || self.eat("+=") => match self.code_state().subscript.take() {
                Some(slot) => self.refuse_since(slot, "in an array subscript"),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn operator(&mut self, byte: u8) -> Result<(), Hazard> {
        match byte {
            b' ' | b'\t' => Ok(()),
            b'<' if self.eat("<<") => self.redirect(Redirection::File),
            b'<' if self.eat("<") => self.announce_here_document(),
            b'<' | b'>' if self.eat("&") => self.redirect(Redirection::Descriptor),
            b'<' | b'>' => self.redirect(Redirection::File),
            b'(' | b')' if self.code_state().comparison.is_some() => Ok(()),
            b'(' if self.eat("(") => {
                let state =
                    State::Bracketed { open: b'(', close: b')', depth: 2, in_quotes: false };
                self.push(state, Some(ARITHMETIC))
            }
            b'(' => {
                self.end_command()?;
                self.push(State::Code(CodeState::default()), self.zsh_qualifier())
            }
            b')' if self.code_state().open_cases == 0 && self.frames.len() > 1 => {
                self.frames.pop();
                Ok(())
            }
            b'\n' if self.code_state().comparison.is_some() => Ok(()),
            b'\n' => {
                self.end_command()?;
                let pending = take(&mut self.pending);
                self.enter_here_documents(pending)
            }
            _ => self.end_command(),
        }
    }

    fn redirect(&mut self, redirection: Redirection) -> Result<(), Hazard> {
        self.code_state().redirection = Some(redirection);
        Ok(())
    }

    fn end_word(&mut self, end: usize) -> Result<(), Hazard> {
        let (source, first_slot, is_zsh) = (self.source, self.slot, self.is_zsh);
        let code = self.code_state();
        let Some(start) = code.word_start.take() else { return Ok(()) };
        let word = source.get(start..end).unwrap_or_default();
        let is_command_word = !code.past_command_word;
        code.past_command_word = !(is_command_word && LEADING.contains(&word));
        if code.redirection.take().is_none() && is_zsh {
            code.zsh_word = code.zsh_word.after(word);
        }
        if word.ends_with(']') {
            code.subscript = None;
        }
        match (word, &mut code.comparison) {
            ("]]", Some(_)) => return self.end_code(false),
            (_, Some(comparison)) => comparison.evaluates |= EVALUATING.contains(&word),
            ("[[", _) => code.comparison = Some(Comparison { first_slot, evaluates: false }),
            ("case", _) if is_command_word => code.open_cases += 1,
            ("esac", _) if is_command_word => code.open_cases = code.open_cases.saturating_sub(1),
            _ => {}
        }
        Ok(())
    }

    /// Ends a command, or one comparison of a `[[ … ]]`.
    fn end_command(&mut self) -> Result<(), Hazard> {
        let first_slot = self.slot;
        let in_test = self.code_state().comparison.is_some();
        self.end_code(false)?;
        let code = self.code_state();
        code.comparison = in_test.then_some(Comparison { first_slot, evaluates: false });
        code.past_command_word = false;
        code.zsh_word = zsh::Word::Command;
        code.redirection = None;
        code.subscript = None;
        Ok(())
    }

    /// Ends the current comparison, after the current word if the source ends here.
    pub(super) fn end_code(&mut self, at_end: bool) -> Result<(), Hazard> {
        if !matches!(self.state(), State::Code(_)) {
            return Ok(());
        }
        if at_end {
            self.end_word(self.at)?;
        }
        match self.code_state().comparison.take() {
            Some(Comparison { first_slot, evaluates: true }) => {
                self.refuse_since(first_slot, "in a numeric `[[ … ]]` test")
            }
            _ => Ok(()),
        }
    }
}
