//! The plugins without Rust that are among the given files. Their programs are never run.

use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::{Code, Diagnostic, Host, Refusal};
use md2_actions_runner::registry::Compute;
use md2_actions_runner::{Manifest, Plugin, Registry, ToolError};

use crate::elsewhere::NamedTools;
use crate::texts::Texts;

struct Declared<'a> {
    manifest: Manifest,
    folder: &'a str,
}

/// Tells `host` what the manifests add.
pub(crate) fn declare_in(host: Host, texts: &Texts) -> Result<Host, Refusal> {
    let mut registry = Registry::new();
    for (path, text) in texts.all() {
        let (folder, file) = path.rsplit_once('/').unwrap_or_default();
        let is_plugin = folder
            .strip_prefix("plugins/")
            .is_some_and(|name| !name.starts_with('.') && !name.contains('/'));
        if is_plugin && file.eq_ignore_ascii_case(Manifest::FILE) {
            let invalid = |error: serde_json::Error| {
                Diagnostic::error(Code::InvalidSettings, error.to_string()).in_file(path)
            };
            let manifest: Manifest =
                serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(invalid)?;
            manifest.check(path)?;
            registry.plugin(Declared { manifest, folder });
        }
    }
    registry.check()?;
    Ok(registry.declare_in(host))
}

impl Plugin for Declared<'_> {
    fn name(&self) -> &str {
        self.manifest.name()
    }

    fn register(&self, registry: &mut Registry) {
        let never: Compute =
            Arc::new(|_| async { Err(ToolError::new("no program runs in a browser")) }.boxed());
        self.manifest.register(
            registry,
            self.folder,
            |info, _| NamedTools(vec![info]),
            |_, _| never.clone(),
        );
    }
}
