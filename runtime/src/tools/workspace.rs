//! A folder, its rules, and the tools that work in it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use globset::GlobSet;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use troupe_actors::{Context, Tool, ToolError};

use super::{
    Shell, ToolSetupError, glob, list, read,
    root::{Root, Stop, is_private_name},
    search, shell,
    worktree::Layout,
    write::{self, Locks},
};

/// The folder that the file tools work in.
///
/// No tool leaves it or touches the store, and `.git` and `.env*` paths are refused unless [allowed](Self::allow).
/// A tool keeps the rules that the workspace had when the tool was made.
///
/// ```
/// # fn main() -> Result<(), troupe::tools::ToolSetupError> {
/// let workspace = troupe::tools::Workspace::open(".")?.protect("team.toml").allow(".env.example")?;
/// let tools = [workspace.read_file(), workspace.search(), workspace.edit_file()];
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Workspace {
    dir: PathBuf,
    pub(super) protected: Vec<PathBuf>,
    pub(super) allowed: Vec<GlobSet>,
    pub(super) locks: Arc<Locks>,
    /// With these, each member works in its own copy of the folder.
    pub(super) worktrees: Option<Layout>,
}

impl Workspace {
    /// The names that [`tool`](Self::tool) knows.
    pub const TOOLS: &[&str] = &["read_file", "list_files", "search", "write_file", "edit_file", "shell"];

    /// Opens a folder that exists.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, ToolSetupError> {
        let path = dir.as_ref();
        match path.read_dir().and_then(|_| path.canonicalize()) {
            Ok(dir) => Ok(Self::unchecked(dir)),
            Err(cause) => Err(ToolSetupError::Workspace { path: path.into(), cause }),
        }
    }

    pub(crate) fn unchecked(dir: PathBuf) -> Self {
        Self { dir, protected: Vec::new(), allowed: Vec::new(), locks: Arc::default(), worktrees: None }
    }

    pub(crate) fn has_worktrees(&self) -> bool {
        self.worktrees.is_some()
    }

    /// The folder, as an absolute path with no links in it.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Keeps the tools from changing or creating a file, or anything in a folder. They can still read it.
    ///
    /// A relative path starts at the current directory, as that of [`open`](Self::open) does.
    pub fn protect(mut self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        self.protected.push(std::path::absolute(&path).unwrap_or(path));
        self
    }

    /// Lets through the `.git` or `.env*` paths that match `glob`, and what is inside them.
    ///
    /// A glob without a slash matches a name at any depth. One with a slash starts at the workspace.
    pub fn allow(mut self, glob: &str) -> Result<Self, ToolSetupError> {
        self.allowed.push(glob::compile(glob)?);
        Ok(self)
    }

    /// The tool with this name, if it is one of [`TOOLS`](Self::TOOLS).
    pub fn tool(&self, name: &str) -> Option<Tool> {
        Some(match name {
            "read_file" => self.read_file(),
            "list_files" => self.list_files(),
            "search" => self.search(),
            "write_file" => self.write_file(),
            "edit_file" => self.edit_file(),
            "shell" => self.shell(Shell::default()),
            _ => return None,
        })
    }

    /// `read_file(path, offset?, limit?)`: a file's text, a page at a time.
    pub fn read_file(&self) -> Tool {
        self.blocking("read_file", "Read a text file.", read::read_file).repeatable()
    }

    /// `list_files(path?, glob?, offset?)`: a folder's entries, or the files below it that match a glob.
    pub fn list_files(&self) -> Tool {
        self.blocking("list_files", "List a folder. Folders end in /.", list::list_files).repeatable()
    }

    /// `search(pattern, path?, offset?)`: the lines that match a regular expression, as `path:line:text`.
    pub fn search(&self) -> Tool {
        self.blocking("search", "Search the text of files. Gives path:line:text.", search::search).repeatable()
    }

    /// `write_file(path, content)`: creates or replaces a file atomically, and makes its folders.
    pub fn write_file(&self) -> Tool {
        self.blocking("write_file", "Create a file, or replace all of it. Makes folders.", write::write_file)
    }

    /// `edit_file(path, old, new)`: replaces text that occurs exactly once, atomically.
    pub fn edit_file(&self) -> Tool {
        self.blocking("edit_file", "Replace old with new in a file. old must occur exactly once.", write::edit_file)
    }

    /// `shell(command)`: runs a command with `sh`, confined to the workspace and what `shell` adds.
    ///
    /// Each call needs approval where the machine [can't confine it](Shell::unsupported), and where it could write to the
    /// store, a protected file or a private path. A runtime decides that when it starts.
    pub fn shell(&self, shell: Shell) -> Tool {
        shell::tool(self.clone(), shell)
    }

    /// A glob must match at or below the innermost private name, so that allowing `app` does not allow `app/.env`.
    pub(super) fn is_private(&self, path: &Path) -> bool {
        let mut allowed = false;
        for part in path.ancestors() {
            allowed = allowed || self.allowed.iter().any(|glob| glob.is_match(part));
            if part.file_name().is_some_and(is_private_name) {
                return !allowed;
            }
        }
        false
    }

    /// Where a call works. Every tool gets its root here and nowhere else.
    pub(super) fn root(self: Arc<Self>, context: &Context, stop: Stop) -> Result<Root, ToolError> {
        match &self.worktrees {
            Some(layout) => layout.root(&self, context, stop),
            None => Root::open(self.dir.clone(), self, context.store_dir(), stop),
        }
    }

    /// A tool that does `work` on a blocking thread, and tells it to stop when the call is dropped.
    fn blocking<A>(&self, name: &str, description: &str, work: fn(&Root, A) -> Result<String, ToolError>) -> Tool
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
    {
        let workspace = Arc::new(self.clone());
        Tool::new(name, description, move |context, arguments| {
            let workspace = workspace.clone();
            async move {
                let stop = Stop::default();
                let _stop_when_dropped = stop.on_drop();
                tokio::task::spawn_blocking(move || work(&workspace.root(&context, stop)?, arguments)).await?
            }
        })
    }
}
