//! The tools, called as a member would call them, on real folders and processes.

mod commands;
mod confinement;
mod finding;
mod reading;
mod shell;
mod writing;

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use serde_json::Value;
use tempfile::TempDir;
use troupe_actors::{Context, Surroundings};

use super::Workspace;

/// A workspace with a store inside it and room beside it.
struct Scene {
    _folder: TempDir,
    workspace: Workspace,
}

impl Scene {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("work")).unwrap();
        Self { workspace: Workspace::open(folder.path().join("work")).unwrap(), _folder: folder }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.workspace.dir().join(path)
    }

    /// The path, with the folders above it made.
    fn place(&self, path: &str) -> PathBuf {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        self.path(path)
    }

    fn file(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.place(path), content).unwrap();
        self
    }

    fn link(&self, path: &str, target: impl Into<PathBuf>) -> &Self {
        symlink(target.into(), self.place(path)).unwrap();
        self
    }

    fn fifo(&self, path: &str) -> &Self {
        assert!(std::process::Command::new("mkfifo").arg(self.place(path)).status().unwrap().success());
        self
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        let context = Context::detached(Surroundings { store_dir: Some(self.path("store")), ..Default::default() });
        self.workspace.tool(tool).unwrap().call(context, arguments.to_string()).await.map_err(|error| error.to_string())
    }

    async fn ok(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments).await.unwrap()
    }

    async fn refuses(&self, tool: &str, arguments: Value, why: &str) {
        let result = self.call(tool, arguments.clone()).await;
        assert!(result.as_ref().is_err_and(|error| error.contains(why)), "{tool} {arguments}: {result:?}");
    }

    /// Every row of every page, by following the notes as a model would.
    async fn all_rows(&self, tool: &str, mut arguments: Value) -> Vec<String> {
        let mut rows = Vec::new();
        loop {
            let page = self.ok(tool, arguments.clone()).await;
            assert!(page.len() < super::page::PAGE_BYTES + 500);
            rows.extend(page.lines().take_while(|row| !row.is_empty()).map(String::from));
            let Some((_, next)) = page.split_once("o on with offset=") else { return rows };
            arguments["offset"] = next.split_once('.').unwrap().0.parse::<u64>().unwrap().into();
        }
    }
}
