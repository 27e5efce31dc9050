//! Walking a tree in parallel, past what git ignores and what the workspace hides.

use std::{
    fs::FileType,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::{
    page::{Least, counted, shown},
    root::{Root, require_file},
};

/// How many unreadable paths a note names.
const NAMED: usize = 3;

/// How far a walk goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Entries,
    Tree,
}

/// Shows what is in the folder `start`, or the file `start` itself, to visitors that `visitor` makes, one a thread.
///
/// The order is arbitrary, and links are not followed. The result is a note on what the walk or a visitor could not read.
pub(super) fn walk<V>(root: &Root, start: &Path, depth: Depth, visitor: impl Fn() -> V) -> io::Result<Option<String>>
where
    V: FnMut(&Path, FileType) -> io::Result<()> + Send,
{
    let metadata = root.metadata(start)?;
    if !metadata.is_dir() {
        require_file(&metadata)?;
    }
    let start = root.path.join(start);
    start.ancestors().try_for_each(check_ignore_file)?;

    let unread = Arc::new(Unread { root: root.path.clone(), paths: Mutex::new(Least::new(NAMED)) });
    let mut walker = WalkBuilder::new(&start);
    walker.hidden(false).ignore(false).current_dir(&root.path);
    if depth == Depth::Entries {
        walker.max_depth(Some(1)).threads(1);
    }
    walker.filter_entry({
        let (root, unread) = (root.clone(), unread.clone());
        move |entry| {
            entry.path().strip_prefix(&root.path).is_ok_and(|path| !root.hides(path)) && {
                let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
                !is_dir || check_ignore_file(entry.path()).map_err(|error| unread.add(entry.path(), &error)).is_ok()
            }
        }
    });
    walker.build_parallel().run(|| {
        let (mut visit, unread, start) = (visitor(), &unread, &start);
        Box::new(move |entry| {
            match entry {
                _ if root.stop.check().is_err() => return WalkState::Quit,
                Ok(entry) => {
                    if let (Ok(path), Some(kind)) = (entry.path().strip_prefix(&root.path), entry.file_type())
                        && (entry.depth() > 0 || !kind.is_dir())
                        && let Err(error) = visit(path, kind)
                    {
                        unread.add(entry.path(), &error);
                    }
                }
                Err(error) => unread.add_walk_error(&error, start),
            }
            WalkState::Continue
        })
    });
    root.stop.check()?;
    Ok(unread.note())
}

/// The walker reads every `.gitignore` to its end, which a FIFO or a link to a device does not have.
fn check_ignore_file(folder: &Path) -> io::Result<()> {
    match folder.join(".gitignore").metadata() {
        Ok(found) if !found.is_file() && !found.is_dir() => Err(io::Error::other("a .gitignore is not a regular file")),
        _ => Ok(()),
    }
}

/// The paths that a walk could not read, and why.
struct Unread {
    root: PathBuf,
    paths: Mutex<Least<String>>,
}

impl Unread {
    fn add(&self, path: &Path, why: &dyn std::fmt::Display) {
        let path = path.strip_prefix(&self.root).ok().filter(|path| *path != Path::new("")).unwrap_or(Path::new("."));
        self.paths.lock().push(format!("{} ({why})", shown(path)));
    }

    /// Any error but one of I/O is about a line of a `.gitignore`, which git passes over too.
    fn add_walk_error(&self, error: &ignore::Error, path: &Path) {
        match error {
            ignore::Error::WithDepth { err, .. } => self.add_walk_error(err, path),
            ignore::Error::WithPath { err, path } => self.add_walk_error(err, path),
            ignore::Error::Io(error) => self.add(path, &error.kind()),
            _ => {}
        }
    }

    fn note(&self) -> Option<String> {
        let paths = std::mem::replace(&mut *self.paths.lock(), Least::new(0));
        let (total, more) = (paths.total, if paths.total > NAMED { ", …" } else { "." });
        (total > 0)
            .then(|| format!("{} could not be read: {}{more}", counted(total, "path"), paths.into_sorted().join(", ")))
    }
}
