use std::io::Read;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use cap_std::fs::Dir;
use md2_actions_core::text::decode;
use md2_actions_plugin::media::ToolReply;
use md2_actions_plugin::{ToolBackend, ToolCall, ToolError, ToolInfo};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{image, private};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_ENTRIES: usize = 2000;
const MAX_MATCHES: usize = 200;
const MAX_SEARCHED: usize = 20_000;
const MAX_LINE_BYTES: usize = 300;

/// The read-only tools `read_file`, `list_folder` and `search_files`.
///
/// They cannot leave the run's folder, by `..` or by a link. They do not read `.git`, `.env` files or
/// private keys. A file that the run was started on is exempt from both rules.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct FileTools;

impl md2_actions_plugin::Plugin for FileTools {
    fn name(&self) -> &str {
        "md2-actions.files"
    }

    fn register(&self, registry: &mut md2_actions_plugin::Registry) {
        registry.tools(md2_actions_plugin::Tools::new().read_only(self.clone()));
    }
}

#[derive(Deserialize, JsonSchema)]
struct ReadFile {
    /// The file, from the project's folder.
    path: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
struct ListFolder {
    /// The folder, from the project's folder. The default is that folder itself.
    #[serde(default)]
    path: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
struct SearchFiles {
    /// The text to find, in any letter case.
    query: String,
    /// The folder to search. The default is the project's folder.
    #[serde(default)]
    path: PathBuf,
}

impl FileTools {
    /// Creates the backend with all three tools.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl ToolBackend for FileTools {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        Ok(vec![
            ToolInfo::new(
                "read_file",
                "Reads a text file, or shows a PNG, JPEG, GIF or WebP image.",
            )
            .with_input::<ReadFile>(),
            ToolInfo::new("list_folder", "Lists a folder. Names of folders end in a slash.")
                .with_input::<ListFolder>(),
            ToolInfo::new(
                "search_files",
                "Finds the lines that hold a text. Skips names that start with a dot.",
            )
            .with_input::<SearchFiles>(),
        ])
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        tokio::task::spawn_blocking(move || {
            let root = Root::open(&call)?;
            let text = match &*call.name {
                "read_file" => root.read(&ReadFile::deserialize(&call.input)?.path),
                "list_folder" => root
                    .list(&ListFolder::deserialize(&call.input)?.path)
                    .map(|names| listing(names, MAX_ENTRIES)),
                "search_files" => root.search(&SearchFiles::deserialize(&call.input)?),
                other => Err(ToolError::new(format!("there is no tool `{other}`"))),
            };
            text.map(Value::String)
        })
        .await?
    }

    async fn call_with_images(&self, call: ToolCall) -> Result<ToolReply, ToolError> {
        if call.name != "read_file" {
            return Ok(ToolReply::new(self.call(call).await?, Vec::new()));
        }
        let ReadFile { path } = ReadFile::deserialize(&call.input)?;
        tokio::task::spawn_blocking(move || Root::open(&call)?.show(&path)).await?
    }
}

struct Root<'a> {
    dir: Dir,
    path: &'a Path,
    /// The real paths of the selected files. One that is a link is not among them.
    selected: Vec<PathBuf>,
}

impl<'a> Root<'a> {
    /// Opens the folder that the run works in or, for a path in the run's own folder, that one.
    fn open(call: &'a ToolCall) -> Result<Self, ToolError> {
        let wanted = Path::new(call.input["path"].as_str().unwrap_or_default());
        let path = call.run_folder.as_ref().filter(|own| wanted.starts_with(own));
        let path = path.filter(|own| !own.is_symlink()).unwrap_or(&call.folder);
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        let files = call
            .selected
            .iter()
            .filter(|path| path.symlink_metadata().is_ok_and(|it| it.is_file()));
        Ok(Self { dir, path, selected: files.flat_map(std::fs::canonicalize).collect() })
    }

    fn is_selected(&self, path: &Path) -> bool {
        !self.selected.is_empty()
            && self.path.join(path).canonicalize().is_ok_and(|real| self.selected.contains(&real))
    }

    /// Fails for a private file or folder, under whichever name or link it is asked for.
    fn check_public(&self, path: &Path) -> Result<(), ToolError> {
        let inner = self.inner(path);
        let real = self.dir.canonicalize(&inner).unwrap_or_default();
        let reason = [inner, real].iter().find_map(|path| private::reason_by_name(path));
        reason.map_or(Ok(()), |why| Err(unreadable(path, why)))
    }

    /// Makes a path relative to the root. Prompts hold absolute paths, so those inside the root are
    /// allowed too.
    fn inner(&self, path: &Path) -> PathBuf {
        Path::new(".").join(path.strip_prefix(self.path).unwrap_or(path))
    }

    /// Reads one byte past `limit`, so that the caller can tell a file that is too large.
    fn bytes(&self, path: &Path, limit: u64) -> Result<Vec<u8>, ToolError> {
        let (inner, mut bytes) = (self.inner(path), Vec::new());
        if self.is_selected(path) {
            std::fs::File::open(self.path.join(path))?.take(limit + 1).read_to_end(&mut bytes)?;
            return Ok(bytes);
        }
        self.check_public(path)?;
        if !self.dir.metadata(&inner).map_err(|error| unreadable(path, error))?.is_file() {
            return Err(unreadable(path, "it is not a file"));
        }
        self.dir.open(&inner)?.take(limit + 1).read_to_end(&mut bytes)?;
        if decode(&bytes).is_ok_and(|text| private::holds_key(&text)) {
            return Err(unreadable(path, "it holds a private key"));
        }
        Ok(bytes)
    }

    fn read(&self, path: &Path) -> Result<String, ToolError> {
        as_text(path, &self.bytes(path, MAX_FILE_BYTES)?)
    }

    /// Reads an image or a text.
    fn show(&self, path: &Path) -> Result<ToolReply, ToolError> {
        let bytes = self.bytes(path, image::MAX_BYTES)?;
        if image::media_type(&bytes).is_none() {
            return Ok(ToolReply::new(as_text(path, &bytes)?, Vec::new()));
        }
        let image = image::from_bytes(&bytes).map_err(|why| unreadable(path, why))?;
        Ok(ToolReply::new(image::caption(&image), vec![image]))
    }

    fn list(&self, path: &Path) -> Result<Vec<String>, ToolError> {
        let failed = |why| ToolError::new(format!("`{}` cannot be listed: {why}", path.display()));
        self.check_public(path)?;
        let mut names = Vec::new();
        for entry in self.dir.read_dir(self.inner(path)).map_err(failed)? {
            let entry = entry?;
            let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
            names.push(format!("{}{slash}", entry.file_name().to_string_lossy()));
        }
        names.sort();
        Ok(names)
    }

    fn search(&self, SearchFiles { query, path }: &SearchFiles) -> Result<String, ToolError> {
        let children = |folder: &Path| -> Result<Vec<_>, ToolError> {
            let names = self.list(folder)?.into_iter().filter(|name| !name.starts_with('.'));
            Ok(names.rev().map(|name| (folder.join(&name), name.ends_with('/'))).collect())
        };
        let (query, mut matches, mut pending) = (query.to_lowercase(), Vec::new(), children(path)?);
        for _ in 0..MAX_SEARCHED {
            match pending.pop().filter(|_| matches.len() <= MAX_MATCHES) {
                None => return Ok(listing(matches, MAX_MATCHES)),
                Some((folder, true)) => pending.extend(children(&folder).unwrap_or_default()),
                Some((file, false)) => {
                    let text = self.read(&file).unwrap_or_default();
                    let found = (1..)
                        .zip(text.lines())
                        .filter(|(_, line)| line.to_lowercase().contains(&query));
                    matches.extend(found.map(|(number, line)| {
                        format!("{}:{number}: {}", file.display(), start_of(line))
                    }));
                }
            }
        }
        Ok(format!(
            "{}\n(stopped after {MAX_SEARCHED} files; search a smaller folder)",
            listing(matches, MAX_MATCHES)
        ))
    }
}

/// The start of a long line. It ends between words, since half a secret could not be hidden.
fn start_of(line: &str) -> &str {
    if line.len() <= MAX_LINE_BYTES {
        return line;
    }
    let start = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
    let is_break = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | ',' | ';');
    start.rfind(is_break).map_or(start, |end| &start[..end])
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> ToolError {
    ToolError::new(format!("`{}` cannot be read: {why}", path.display()))
}

fn as_text(path: &Path, bytes: &[u8]) -> Result<String, ToolError> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(unreadable(path, "it is larger than the limit of 1 MiB"));
    }
    decode(bytes).map(String::from).map_err(|_| unreadable(path, "it is not UTF-8 text"))
}

fn listing(mut lines: Vec<String>, most: usize) -> String {
    if lines.len() > most {
        lines.truncate(most);
        lines.push(format!("(only the first {most} are shown)"));
    }
    if lines.is_empty() { "(nothing found)".into() } else { lines.join("\n") }
}
