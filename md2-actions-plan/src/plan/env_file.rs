//! Reads a `.env` file. Programs differ in what `$` means there, so a doubtful one is an error.

use std::collections::{BTreeMap, BTreeSet};

const UNSET: &str =
    "has a `$` before a name that is not set; if that is text, put the value in single quotes";

/// The variables of a `.env` file.
#[derive(Clone, Default)]
pub struct EnvFile {
    /// All that could be read, also beside a faulty line, so that their secrets are hidden.
    pub variables: BTreeMap<String, String>,
    /// Why no step can use it. This never quotes a value.
    pub fault: Option<String>,
}

impl std::fmt::Debug for EnvFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("EnvFile").field("fault", &self.fault).finish_non_exhaustive()
    }
}

/// A value as it is written, without its quotes.
struct Written {
    text: String,
    quote: Option<char>,
}

impl EnvFile {
    /// Reads the text of the file at `path`, if there is one. `$NAME` stands for an earlier variable, or an inherited one. Only one of the `secrets` may read another.
    pub fn read(
        path: &str,
        text: Option<&str>,
        inherited: &BTreeMap<String, String>,
        secrets: &BTreeSet<String>,
    ) -> Self {
        let Some(text) = text else {
            let fault = Some(format!("{path} is missing, or cannot be read"));
            return Self { fault, ..Self::default() };
        };
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let (mut file, mut lines) = (Self::default(), (1..).zip(text.lines()));
        while let Some((number, line)) = lines.next() {
            if let Err(why) = file.entry(line, &mut lines, inherited, secrets) {
                file.fault.get_or_insert(format!("line {number} of {path} {why}"));
            }
        }
        file
    }

    fn entry<'a>(
        &mut self,
        line: &str,
        following: &mut (impl Iterator<Item = (usize, &'a str)> + Clone),
        inherited: &BTreeMap<String, String>,
        secrets: &BTreeSet<String>,
    ) -> Result<(), &'static str> {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let (name, value) = (line.strip_prefix("export ").unwrap_or(line).split_once('='))
            .map(|(name, value)| (name.trim(), value))
            .filter(|(name, _)| !name.is_empty() && name.chars().all(|c| is_in_name(c) || c == '.'))
            .ok_or("is not `NAME=VALUE`")?;
        let written = written_value(value, following);
        let as_written =
            written.as_ref().map_or(value.trim_matches([' ', '"', '\'']), |it| &it.text).to_owned();
        let value_of = |read: &str| match secrets.contains(read) && !secrets.contains(name) {
            true => {
                Err("copies a secret, which every step would get; name the copy in `secrets` too")
            }
            false => self.variables.get(read).or(inherited.get(read)).ok_or(UNSET),
        };
        let value = written.and_then(|written| expand(&written, value_of));
        self.variables.insert(name.into(), value.clone().unwrap_or(as_written));
        value.map(drop)
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The value that starts on this line. One in quotes may take `following` lines too.
fn written_value<'a>(
    line: &str,
    following: &mut (impl Iterator<Item = (usize, &'a str)> + Clone),
) -> Result<Written, &'static str> {
    let Some(quote) = line.trim_start().chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        let comment = [" #", "\t#"].iter().filter_map(|start| line.find(start)).min();
        return Ok(Written {
            text: line[..comment.unwrap_or(line.len())].trim().into(),
            quote: None,
        });
    };
    let (mut text, mut line, mut rest) =
        (String::new(), &line.trim_start()[1..], following.clone());
    loop {
        let mut is_escaped = false;
        let end = line.find(|c| {
            let closes = c == quote && !is_escaped;
            is_escaped = quote == '"' && c == '\\' && !is_escaped;
            closes
        });
        text += &line[..end.unwrap_or(line.len())];
        match end.map(|end| line[end + 1..].trim_start()) {
            Some(after) if after.is_empty() || after.starts_with('#') => break,
            Some(_) => return Err("has text after its closing quote"),
            None => (_, line) = rest.next().ok_or("has a quote that is never closed")?,
        }
        text.push('\n');
    }
    *following = rest;
    Ok(Written { text, quote: Some(quote) })
}

fn expand<'a>(
    written: &Written,
    value_of: impl Fn(&str) -> Result<&'a String, &'static str>,
) -> Result<String, &'static str> {
    /// Each line could double the one before.
    const MAX_BYTES: usize = 1 << 20;
    let (mut text, mut rest) = (String::new(), written.text.as_str());
    while let Some(at) = rest.find(['$', '\\']).filter(|_| written.quote != Some('\'')) {
        let (before, sign, after) = (&rest[..at], &rest[at..=at], &rest[at + 1..]);
        let is_quoted = written.quote.is_some();
        let (part, length) = match (sign, after.chars().next()) {
            ("\\", Some('n')) if is_quoted => ("\n", 1),
            ("\\", Some('"' | '\\')) if is_quoted => (&after[..1], 1),
            ("\\", Some('$')) => ("$", 1),
            ("$", Some('{')) => {
                let (name, _) = after[1..].split_once('}').ok_or(UNSET)?;
                (value_of(name)?.as_str(), name.len() + 2)
            }
            ("$", Some(first)) if is_in_name(first) && !first.is_ascii_digit() => {
                let name = after.split(|c| !is_in_name(c)).next().unwrap_or_default();
                (value_of(name)?.as_str(), name.len())
            }
            _ => (sign, 0),
        };
        text.extend([before, part]);
        if text.len() > MAX_BYTES {
            return Err("has a value of more than 1 MiB");
        }
        rest = &after[length..];
    }
    Ok(text + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> EnvFile {
        let inherited = [("HOME".into(), "/h".into())].into();
        EnvFile::read(
            ".env",
            Some(&format!("# Ours\n\nA=1\n{line}\nZ=26")),
            &inherited,
            &["Z".into()].into(),
        )
    }

    #[test]
    fn a_value_is_what_its_writer_means() {
        for (line, value) in [
            ("export K = two words # why", "two words"),
            ("K=a#b=c", "a#b=c"),
            ("K= # none", ""),
            (r"K=C:\new\\é", r"C:\new\\é"),
            (r#"K="$HOME""#, "/h"),
            (r#"K="x$A ${A}y \$A \"\\\n" # why"#, "x1 1y $A \"\\\n"),
            (r"K='pa$sword\'", r"pa$sword\"),
            ("K=5$ $1", "5$ $1"),
            ("K=\"one\n  two\"", "one\n  two"),
        ] {
            let file = read(line);
            assert_eq!((file.fault, &*file.variables["K"]), (None, value), "{line}");
        }
    }

    #[test]
    fn a_faulty_line_is_named_and_no_value_is_lost() {
        for (line, why, kept) in [
            ("K=pa$sword", "has a `$`", Some("pa$sword")),
            ("K=${B:-b}", "has a `$`", Some("${B:-b}")),
            ("K=\"open", "has a quote", Some("open")),
            ("K='a' b", "has text after", Some("a' b")),
            ("K=$Z", "copies a secret", Some("$Z")),
            ("just words", "is not", None),
        ] {
            let EnvFile { variables, fault } = read(line);
            assert!(fault.unwrap().starts_with(&format!("line 4 of .env {why}")), "{line}");
            assert_eq!((variables.get("K").map(|it| &**it), &*variables["Z"]), (kept, "26"));
        }
    }
}
