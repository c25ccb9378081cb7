//! From the text of an expression to its words and signs.

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token<'a> {
    /// A name, a number or a keyword. `+ - * /` are words too, so they need spaces around them.
    Word(&'a str),
    Sign(&'a str),
    Text(String),
    /// A quote that is never closed.
    Unclosed,
}

const SIGNS: [&str; 14] =
    ["==", "!=", "<=", ">=", "<", ">", "|", "(", ")", "[", "]", ",", "=", "!"];

pub(super) fn tokens(mut rest: &str) -> Vec<Token<'_>> {
    let mut all = Vec::new();
    loop {
        rest = rest.trim_start();
        let (token, length) = match rest.chars().next() {
            None => return all,
            Some(quote @ ('\'' | '"')) => quoted(rest, quote),
            Some(_) if let Some(sign) = SIGNS.into_iter().find(|sign| rest.starts_with(sign)) => {
                (Token::Sign(sign), sign.len())
            }
            Some(_) => {
                let mut length = rest
                    .find(|c: char| c.is_whitespace() || "=!<>|()[],'\"".contains(c))
                    .unwrap_or(rest.len());
                if rest.starts_with("paths[") {
                    length = rest.find(']').map_or(length, |end| end + 1);
                }
                (Token::Word(&rest[..length]), length)
            }
        };
        all.push(token);
        rest = &rest[length..];
    }
}

/// A backslash before anything but `n`, `t`, a quote or a backslash stays, as a pattern needs it.
fn quoted(rest: &str, quote: char) -> (Token<'_>, usize) {
    let (mut text, mut chars) = (String::new(), rest.char_indices().skip(1));
    while let Some((at, c)) = chars.next() {
        match c {
            _ if c == quote => return (Token::Text(text), at + 1),
            '\\' => match chars.next().map(|(_, escaped)| escaped) {
                Some('n') => text.push('\n'),
                Some('t') => text.push('\t'),
                Some(own @ ('\\' | '\'' | '"')) => text.push(own),
                other => text.extend(['\\'].into_iter().chain(other)),
            },
            _ => text.push(c),
        }
    }
    (Token::Unclosed, rest.len())
}
