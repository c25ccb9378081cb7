//! What of a command's output may reach a terminal.

use anstyle_parse::{Params, Parser, Perform};

use super::clean;

pub(super) const RESET: &str = "\x1b[0m";

/// Lets through text, colours, `\r` and erasing within the line. A sequence may span pieces.
#[derive(Default)]
pub(super) struct EscapeFilter(Parser);

struct Passed {
    text: String,
    has_colour: bool,
}

impl EscapeFilter {
    pub(super) fn pass(&mut self, piece: &str, has_colour: bool) -> String {
        let mut passed = Passed { text: String::new(), has_colour };
        piece.bytes().for_each(|byte| self.0.advance(&mut passed, byte));
        passed.text
    }
}

impl Perform for Passed {
    fn print(&mut self, character: char) {
        match character {
            ' '..='~' => self.text.push(character),
            _ => self.text += &clean(character.encode_utf8(&mut [0; 4])),
        }
    }

    fn execute(&mut self, byte: u8) {
        if matches!(byte, b'\n' | b'\r' | b'\t') {
            self.text.push(byte.into());
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], is_cut: bool, action: u8) {
        let is_harmless = action == b'K' || (action == b'm' && self.has_colour);
        if is_harmless && intermediates.is_empty() && !is_cut {
            let parts = |param: &[u16]| Vec::from_iter(param.iter().map(u16::to_string)).join(":");
            let params = Vec::from_iter(params.iter().map(parts)).join(";");
            self.text += &format!("\x1b[{params}{}", char::from(action));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_colours_and_progress_pass_however_the_output_is_split() {
        let output =
            "\x1b]0;title\x07\x1b[1;38:5:9mré\x1b[2J\x1b[A\x1b[>4;2m\x07\x08d\r\x1b[2K\u{202e}\n";
        for (at, _) in output.char_indices() {
            let (mut escape_filter, (first, rest)) = (EscapeFilter::default(), output.split_at(at));
            let passed = escape_filter.pass(first, true) + &escape_filter.pass(rest, true);
            assert_eq!(passed, "\x1b[1;38:5:9mréd\r\x1b[2K\u{fffd}\n");
        }
        assert_eq!(EscapeFilter::default().pass("\x1b[31mred", false), "red");
    }
}
