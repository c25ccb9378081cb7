//! `plugins/NAME/md2-actions-plugin.json`: a plugin without Rust.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::FutureExt;
use md2_actions_backends::ProgramTool;
use md2_actions_core::Refusal;
use md2_actions_runner::registry::Compute;
use md2_actions_runner::{Manifest, Plugin, Registry, ToolInfo};
use serde_json::Value;

use super::{parse_settings, read_settings};

/// A manifest, and where it lies.
#[derive(Debug)]
pub(crate) struct ManifestPlugin {
    manifest: Manifest,
    root: PathBuf,
    /// From the root.
    folder: String,
}

/// The JSON Schema of `md2-actions-plugin.json`.
pub fn plugin_schema() -> Value {
    let mut schema = schemars::schema_for!(Manifest).to_value();
    schema.sort_all_objects();
    schema
}

/// The path from `root` of each plugin's manifest, sorted.
pub(crate) fn manifest_files(root: &Path) -> Vec<String> {
    let names = |folder: &Path| {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| !name.starts_with('.'))
    };
    let mut files = Vec::new();
    for folder in names(&root.join("plugins")).map(|name| format!("plugins/{name}")) {
        let manifests =
            names(&root.join(&folder)).filter(|name| name.eq_ignore_ascii_case(Manifest::FILE));
        files.extend(manifests.map(|name| format!("{folder}/{name}")));
    }
    files.sort();
    files
}

impl ManifestPlugin {
    pub(crate) fn read_all(root: &Path) -> Result<Vec<Self>, Refusal> {
        let (mut plugins, mut problems) = (Vec::new(), Vec::new());
        for file in manifest_files(root) {
            match read_settings(root, &file).and_then(|text| Self::parse(root, &file, &text)) {
                Ok(plugin) => plugins.push(plugin),
                Err(refusal) => problems.extend(refusal.diagnostics),
            }
        }
        if problems.is_empty() { Ok(plugins) } else { Err(problems.into()) }
    }

    pub(crate) fn parse(root: &Path, file: &str, text: &str) -> Result<Self, Refusal> {
        let manifest: Manifest = parse_settings(text, file)?;
        manifest.check(file)?;
        Ok(Self {
            manifest,
            root: root.into(),
            folder: file.rsplit_once('/').unwrap_or_default().0.into(),
        })
    }

    fn program(&self, info: ToolInfo, command: &[String]) -> ProgramTool {
        let folder = self.root.join(&self.folder);
        let words =
            command.iter().map(|word| word.replace("${PLUGIN_FOLDER}", &folder.to_string_lossy()));
        ProgramTool::new(info, words, &self.root)
    }
}

impl Plugin for ManifestPlugin {
    fn name(&self) -> &str {
        self.manifest.name()
    }

    fn register(&self, registry: &mut Registry) {
        let compute = |name: &str, command: &[String]| -> Compute {
            let program = self.program(ToolInfo::new(name, ""), command);
            Arc::new(move |call| {
                let program = program.clone();
                async move { program.text(call).await }.boxed()
            })
        };
        self.manifest.register(
            registry,
            &self.folder,
            |info, command| self.program(info, command),
            compute,
        );
    }
}
