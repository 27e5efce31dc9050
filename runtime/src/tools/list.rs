//! `list_files`.

use std::{fs::FileType, path::Path};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use troupe_actors::ToolError;

use super::{
    glob,
    page::{Page, counted, shown},
    root::{Root, failed},
    walk::{Depth, walk},
};

/// Paths in one result.
const ROWS: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    /// Default: .
    path: Option<String>,
    /// Finds files at any depth, like *.rs
    glob: Option<String>,
    offset: Option<usize>,
}

pub(super) fn list_files(root: &Root, arguments: Arguments) -> Result<String, ToolError> {
    let given = arguments.path.as_deref().unwrap_or(".");
    let start = root.resolve(given)?;
    let glob = arguments.glob.filter(|glob| !glob.is_empty()).map(|glob| glob::compile(&glob)).transpose()?;
    let mut page = Page::new(arguments.offset, ROWS);

    let found = Mutex::new(page.collector());
    let visit = |path: &Path, kind: FileType| {
        // Models write a glob from the folder that they name, or from the workspace. Both work.
        let within = path.strip_prefix(&start).unwrap_or(path);
        if glob.as_ref().is_none_or(|glob| !kind.is_dir() && (glob.is_match(within) || glob.is_match(path))) {
            found.lock().push((path.to_owned(), kind.is_dir()));
        }
        Ok(())
    };
    let depth = if glob.is_some() { Depth::Tree } else { Depth::Entries };
    let unread = walk(root, &start, depth, || visit).map_err(failed(given))?;

    let found = found.into_inner();
    let total = found.total;
    for (path, is_dir) in found.into_sorted().into_iter().skip(page.skip) {
        page.push(&(shown(&path) + if is_dir { "/" } else { "" }));
    }
    Ok(page.finish(total, &counted(total, "path"), unread.into_iter().collect()))
}
