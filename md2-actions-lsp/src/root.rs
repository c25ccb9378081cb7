//! The project's root, as a path and as the editor spells it.

use std::path::{Path, PathBuf};

use gen_lsp_types::{InitializeParams, Uri, WorkspaceFolders};
use url::Url;

pub(crate) struct Root {
    pub(crate) path: PathBuf,
    /// An editor compares URIs as text, so ours must start like its own.
    uri: String,
}

impl Root {
    /// The first workspace folder, else `rootUri`, else `fallback`.
    pub(crate) fn choose(params: &InitializeParams, fallback: &Path) -> Self {
        let folder = match &params.workspace_folders_initialize_params.workspace_folders {
            Some(WorkspaceFolders::WorkspaceFolderList(folders)) => folders.first(),
            _ => None,
        };
        #[expect(deprecated, reason = "some editors send nothing else")]
        let mut uris = folder.map(|folder| &folder.uri).into_iter().chain(&params.root_uri);
        let given = uris.find_map(|uri| Some(Self { path: path_of(uri)?, uri: uri.to_string() }));
        given.unwrap_or_else(|| {
            let path = std::path::absolute(fallback).unwrap_or_else(|_| fallback.into());
            Self { uri: uri_of(&path).to_string(), path }
        })
    }

    /// The URI of a file with this path from the root.
    pub(crate) fn uri_of(&self, file: &str) -> Uri {
        let (whole, depth) = (uri_of(&self.path.join(file)), file.split('/').count());
        let parts: Vec<_> = whole.as_ref().split('/').collect();
        let encoded = parts[parts.len().saturating_sub(depth)..].join("/");
        format!("{}/{encoded}", self.uri.strip_suffix('/').unwrap_or(&self.uri)).into()
    }
}

pub(crate) fn path_of(uri: &Uri) -> Option<PathBuf> {
    Url::parse(uri.as_ref()).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

/// The URI of an absolute path.
pub(crate) fn uri_of(path: &Path) -> Uri {
    Url::from_file_path(path).map(String::from).unwrap_or_default().into()
}
