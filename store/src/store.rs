//! The handle on a set of logs.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{Backend, Entry, OpenOptions, Reader, StoreError, Tap, Writer, memory::Memory, sled::Sled, tap::Tapped};

/// Where teams are kept. Clones share it.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    dir: Option<PathBuf>,
}

impl Store {
    /// Opens the store in a folder. Every acknowledged write to it has been synced to disk.
    pub async fn open(dir: impl AsRef<Path>, options: OpenOptions) -> Result<Self, StoreError> {
        let (backend, dir) = Sled::open(dir.as_ref(), options).await?;
        Ok(Self { backend: Arc::new(backend), dir: Some(dir) })
    }

    /// A store that lasts as long as a clone of it does.
    pub fn memory() -> Self {
        Self::new(Memory::default())
    }

    /// A store on a back end of your own.
    pub fn new(backend: impl Backend) -> Self {
        Self { backend: Arc::new(backend), dir: None }
    }

    /// The same store, seen through `tap`. Closing this one leaves the other open.
    pub fn tapped(&self, tap: impl Tap) -> Self {
        Self { backend: Arc::new(Tapped(self.backend.clone(), tap)), dir: self.dir.clone() }
    }

    /// The store's folder, as an absolute path, if it has one.
    pub fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    /// A log as far as it is durable now. An unused name gives an empty log.
    pub async fn read(&self, name: &Arc<str>) -> Result<Reader, StoreError> {
        Ok(Reader::new(self.backend.clone(), name.clone(), self.backend.head(name).await?))
    }

    /// Takes a log over from any earlier owner. Call [`Writer::recover`] or [`Writer::replace`] before appending.
    pub async fn own(&self, name: &Arc<str>) -> Result<Writer, StoreError> {
        let lease = self.backend.acquire(name).await?;
        Ok(Writer::new(Reader::new(self.backend.clone(), name.clone(), lease.head), lease))
    }

    /// Up to `limit` logs whose names start with `prefix` and come after `after`, in order of name.
    pub async fn list(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<Entry>, StoreError> {
        self.backend.list(prefix, after, limit).await
    }

    /// Lets go of the store, so that another process can open it.
    pub async fn close(&self) {
        self.backend.close().await;
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("dir", &self.dir).finish_non_exhaustive()
    }
}
