//! Changes to a file that people also edit.

use std::path::Path;
use std::{fs, io};

use md2_actions_core::internal::decode;

use crate::state::write_atomically;
use crate::{Refusal, in_file, io_refusal};

/// Replaces the text of a file under `root`, where `None` stands for no file.
pub(crate) fn rewrite(
    root: &Path,
    file: &str,
    change: impl FnOnce(Option<&str>) -> Result<Option<String>, Refusal>,
) -> Result<(), Refusal> {
    let path = root.join(file);
    let rewrite = || {
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            bytes => Some(bytes.map_err(|error| io_refusal("cannot be read", &error))?),
        };
        let written = match change(bytes.as_deref().map(decode).transpose()?.as_deref())? {
            Some(text) => {
                write_atomically(&path, &encode_like(bytes.as_deref().unwrap_or_default(), &text))
            }
            None => fs::remove_file(&path),
        };
        written.map_err(|error| io_refusal("cannot be written", &error))
    };
    rewrite().map_err(|refusal| in_file(refusal, file))
}

/// Encodes `text` with the byte-order mark that `old` has.
fn encode_like(old: &[u8], text: &str) -> Vec<u8> {
    let text = text.trim_start_matches('\u{feff}');
    let marked = format!("\u{feff}{text}");
    match old {
        [0xFF, 0xFE, ..] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xFE, 0xFF, ..] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [0xEF, 0xBB, 0xBF, ..] => marked.into(),
        _ => text.into(),
    }
}
