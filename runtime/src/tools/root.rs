//! The workspace as one call sees it: which paths it may use, and how it opens them.
//!
//! A path is resolved to where it really leads before any rule looks at it. It is then opened through cap-std, so a
//! link that is swapped in between still can't lead out of the workspace.

use std::{
    ffi::OsStr,
    io::{self, Read},
    path::{Component, Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use cap_std::fs::{Dir, File, Metadata, OpenOptions, OpenOptionsExt};
use rustix::{fs::OFlags, io::Errno};
use troupe_actors::ToolError;

use super::Workspace;

/// Bytes in a path, as on Linux.
pub(super) const PATH_BYTES: usize = 4096;
/// Links followed in one path, as on Linux.
const LINKS: usize = 40;

/// The folder that a call works in. Every path that its methods take or give is relative to that folder.
#[derive(Clone)]
pub(super) struct Root {
    pub(super) path: PathBuf,
    pub(super) dir: Arc<Dir>,
    pub(super) workspace: Arc<Workspace>,
    pub(super) stop: Stop,
    /// The part of the folder that the store takes up.
    store: Option<PathBuf>,
}

impl Root {
    /// Opens `path`, which must be absolute and free of links.
    pub(super) fn open(
        path: PathBuf,
        workspace: Arc<Workspace>,
        store: Option<&Path>,
        stop: Stop,
    ) -> Result<Self, ToolError> {
        let dir = Dir::open_ambient_dir(&path, cap_std::ambient_authority())
            .map_err(|error| format!("can't open the workspace: {error}"))?;
        let store = store.map(real).transpose()?;
        if store.as_ref().is_some_and(|store| path.starts_with(store)) {
            return Err("the workspace is inside the store, which no tool may touch. Move one of them".into());
        }
        let store = store.and_then(|store| Some(store.strip_prefix(&path).ok()?.to_owned()));
        Ok(Self { path, dir: Arc::new(dir), workspace, stop, store })
    }

    /// Where `given` really leads, if a tool may read there. The folder itself is the empty path.
    pub(super) fn resolve(&self, given: &str) -> Result<PathBuf, ToolError> {
        if given.len() > PATH_BYTES {
            return Err(format!("the path is longer than {PATH_BYTES} bytes").into());
        }
        let named = self.path.join(given);
        let real = real(&named).map_err(failed(given))?;
        let Ok(path) = real.strip_prefix(&self.path) else {
            return Err(format!("{given:?} is outside the workspace. Use a path inside it, such as \".\"").into());
        };
        if self.in_store(path) {
            return Err(format!("{given:?} is in the team's store, which no tool may touch").into());
        }
        // The name counts as well as the target, since `.env` is often a link to a file with a plain name.
        if self.workspace.is_private(path)
            || named.strip_prefix(&self.path).is_ok_and(|named| self.workspace.is_private(named))
        {
            return Err(format!("{given:?} is refused: .git and .env* are private unless the team allows them").into());
        }
        Ok(path.to_owned())
    }

    /// Where `given` really leads, if a tool may write there.
    pub(super) fn resolve_to_write(&self, given: &str) -> Result<PathBuf, ToolError> {
        let path = self.resolve(given)?;
        let absolute = self.path.join(&path);
        if self.workspace.protected.iter().any(|kept| real(kept).is_ok_and(|kept| absolute.starts_with(kept))) {
            return Err(format!("{given:?} is protected: it can be read, but no tool may change it").into());
        }
        Ok(path)
    }

    /// Whether listings and searches must pass over `path`, which has no links above it.
    pub(super) fn hides(&self, path: &Path) -> bool {
        self.in_store(path) || self.workspace.is_private(path)
    }

    fn in_store(&self, path: &Path) -> bool {
        self.store.as_ref().is_some_and(|store| path.starts_with(store))
    }

    /// What is at `path`.
    pub(super) fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.dir.metadata(Path::new(".").join(path))
    }

    /// Opens a regular file. Anything else is refused unopened, since even opening a FIFO or a device has effects.
    pub(super) fn open_file(&self, path: &Path) -> io::Result<(Reader<'_>, Metadata)> {
        let metadata = self.metadata(path)?;
        require_file(&metadata)?;
        Ok((self.open_known_file(path)?, metadata))
    }

    /// Opens what was a regular file a moment ago. The flags keep a FIFO that has taken its place from blocking.
    pub(super) fn open_known_file(&self, path: &Path) -> io::Result<Reader<'_>> {
        let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
        let file = self.dir.open_with(path, OpenOptions::new().read(true).custom_flags(flags))?;
        Ok(Reader { file, stop: &self.stop })
    }
}

/// Refuses anything but a regular file.
pub(super) fn require_file(metadata: &Metadata) -> io::Result<()> {
    match (metadata.is_file(), metadata.is_dir()) {
        (true, _) => Ok(()),
        (_, true) => Err(io::Error::other("it is a folder, not a file")),
        _ => Err(io::Error::other("it is a FIFO, a socket or a device, not a file")),
    }
}

/// Words an I/O error for the model, with the path as the model gave it.
pub(super) fn failed(given: &str) -> impl Fn(io::Error) -> ToolError {
    move |error| match error.kind() {
        io::ErrorKind::NotFound => format!("{given:?} does not exist. Paths start at the workspace").into(),
        _ => format!("can't use {given:?}: {error}").into(),
    }
}

/// Case is ignored because some file systems ignore it.
pub(super) fn is_private_name(name: &OsStr) -> bool {
    let start = name.as_encoded_bytes().get(..4);
    name.eq_ignore_ascii_case(".git") || start.is_some_and(|start| start.eq_ignore_ascii_case(b".env"))
}

/// Like `canonicalize`, but the end of the path, or of a link's target, need not exist yet.
pub(super) fn real(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| {
        let path = follow_links(std::path::absolute(path)?)?;
        // This spells the part that exists as the disk does, on file systems that ignore case.
        let spelt = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
        Ok(path.ancestors().find_map(spelt).unwrap_or(path).components().collect())
    })
}

fn follow_links(mut rest: PathBuf) -> io::Result<PathBuf> {
    let mut done = PathBuf::new();
    'links: for _ in 0..=LINKS {
        let mut parts = rest.components();
        while let Some(part) = parts.next() {
            match part {
                Component::CurDir => continue,
                Component::ParentDir => _ = done.pop(),
                part => done.push(part),
            }
            if let Ok(target) = done.read_link() {
                done.pop();
                rest = target.join(parts.as_path());
                continue 'links;
            }
        }
        return Ok(done);
    }
    Err(Errno::LOOP.into())
}

/// Tells blocking work that nobody waits for it any more.
#[derive(Clone, Default)]
pub(super) struct Stop(Arc<AtomicBool>);

/// Sets its [`Stop`] when it is dropped.
pub(super) struct StopGuard(Stop);

impl Stop {
    pub(super) fn on_drop(&self) -> StopGuard {
        StopGuard(self.clone())
    }

    /// Fails once the call has been dropped.
    pub(super) fn check(&self) -> io::Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(io::Error::other("the call was cancelled")) } else { Ok(()) }
    }
}

impl Drop for StopGuard {
    fn drop(&mut self) {
        self.0.0.store(true, Ordering::Relaxed);
    }
}

/// An open file whose reads fail once the call has been dropped.
pub(super) struct Reader<'a> {
    file: File,
    stop: &'a Stop,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stop.check()?;
        self.file.read(buffer)
    }
}
