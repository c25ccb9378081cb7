//! Text as this library handles it: decoding files, positions, suggestions for misspelt names,
//! terminal sequences and dotted paths.

mod lines;
mod surrogates;
mod value;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub use crate::spelling::{did_you_mean, nearest};
use crate::{Code, Diagnostic, Refusal};
pub use lines::Lines;
pub use surrogates::{SurrogateJoiner, replace_lone_surrogates};
pub use value::{huge_number, measure, readable, text_of};

/// Decodes UTF-8, or what a byte-order mark announces.
///
/// # Errors
/// If the bytes are no text in that encoding.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Refusal> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        let message = "the file's encoding is neither UTF-8 nor UTF-16 with a byte-order mark";
        return Err(Diagnostic::error(Code::Encoding, message)
            .with_help("save it as UTF-8")
            .into());
    }
    Ok(text)
}

/// Reads and decodes a file of at most `limit` bytes.
///
/// # Errors
/// If it cannot be read or decoded, or is larger. The error does not name the file.
pub fn read_text(path: &Path, limit: usize) -> Result<String, Refusal> {
    // A browser has no files. Saying so here keeps the decoder's tables out of the npm package.
    if cfg!(all(target_family = "wasm", target_os = "unknown")) {
        return Err(unreadable(&io::ErrorKind::Unsupported.into()));
    }
    let mut bytes = Vec::with_capacity(4096);
    File::open(path)
        .and_then(|file| file.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes))
        .map_err(|error| unreadable(&error))?;
    check_size(bytes.len(), limit)?;
    decode(&bytes).map(Cow::into_owned)
}

pub(crate) fn unreadable(error: &io::Error) -> Refusal {
    match error.kind() {
        io::ErrorKind::NotFound => Refusal::new(Code::NotFound, "the file does not exist"),
        _ => Refusal::new(Code::Io, format!("cannot be read: {error}")),
    }
}

pub(crate) fn check_size(bytes: usize, limit: usize) -> Result<(), Refusal> {
    if bytes > limit {
        let message = format!("the file is larger than the size limit of {limit} bytes");
        return Err(Refusal::new(Code::Limit, message));
    }
    Ok(())
}

/// White space as JavaScript's `trim` sees it, which is what md² checks with.
pub(crate) fn is_space(c: char) -> bool {
    c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}')
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.chars().all(is_space)
}

/// Removes the terminal sequences that start with ESC. Other control characters stay.
pub fn strip_escapes(text: &str) -> Cow<'_, str> {
    static SEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
        let control = r"\[[0-?]*[ -/]*[@-~]";
        let string = r"[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)";
        Regex::new(&format!(r"\x1b(?:{control}|{string}|[ -/]*[0-~])?")).expect("a valid pattern")
    });
    if text.contains('\x1b') { SEQUENCE.replace_all(text, "") } else { text.into() }
}

/// Follows a dotted path, in which a number indexes a list. The empty path is the value itself.
pub fn value_at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').filter(|key| !key.is_empty()).try_fold(value, |value, key| match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    })
}

/// A text within about `limit` bytes. A longer one has a note in place of its middle.
pub fn without_middle(text: &str, limit: usize) -> String {
    const ROOM_FOR_NOTE: usize = 64;
    if text.len() <= limit {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - (limit / 2).saturating_sub(ROOM_FOR_NOTE));
    format!("{}\n[… {} bytes cut …]\n{}", &text[..head], tail - head, &text[tail..])
}
