//! Adds spans and fixes to a settings file's diagnostics, which arrive with only a field or a line.

use super::Analysis;
use super::expected::Expected;
use super::open_file::OpenFile;
use crate::Diagnostic;
use crate::diagnostic::Fix;
use crate::syntax::Node;
use crate::text::Lines;
use crate::text::nearest;

impl Analysis {
    /// Gives a diagnostic of the settings file at `path` its span and, for a misspelt name, a fix.
    pub fn place_in_settings(&self, path: &str, diagnostic: &mut Diagnostic) {
        let Some(open_file) = self.open_file(path) else { return };
        let is_meant =
            |node: &Node| Some(open_file.document.path_of(node).to_string()) == diagnostic.field;
        let Some((keys, node)) = open_file
            .nodes()
            .find(|(_, node)| is_meant(node))
            .filter(|_| diagnostic.code != crate::Code::Syntax)
        else {
            let line =
                Lines::of(open_file.text).offset(diagnostic.line.unwrap_or(1).saturating_sub(1), 0);
            let at = open_file
                .text
                .floor_char_boundary(line + diagnostic.column.unwrap_or(1).saturating_sub(1));
            diagnostic.span = Some(at..open_file.text.ceil_char_boundary(at + 1));
            return;
        };
        let fix = self.nearest_name(&open_file, &keys, node);
        let whole = if node.text().is_some() { node.key.start..node.end } else { node.key.clone() };
        diagnostic.span = Some(fix.as_ref().map_or(whole, |fix| fix.span.clone()));
        diagnostic.facts_mut().fix = fix;
    }

    fn nearest_name(&self, open_file: &OpenFile, keys: &[&str], node: &Node) -> Option<Fix> {
        let host = self.catalog.host();
        let properties = Expected::at(open_file, keys.split_last()?.1, host, None).properties();
        let (written, typed, names): (_, _, Vec<String>) = match node.name() {
            Some(key)
                if !properties.is_empty()
                    && properties.iter().all(|property| property.name != key) =>
            {
                (&node.key, key, properties.iter().map(|property| property.name.into()).collect())
            }
            _ => {
                let values = Expected::at(open_file, keys, host, None).values(None);
                (
                    &node.value,
                    node.text()?,
                    values.iter().filter_map(|value| Some(value.as_str()?.into())).collect(),
                )
            }
        };
        let meant =
            nearest(typed, names.iter().map(String::as_str)).filter(|meant| *meant != typed)?;
        let start = written.start + open_file.text.get(written.clone())?.find(typed)?;
        Some(Fix { span: start..start + typed.len(), text: meant.into() })
    }
}
