//! The handle on a set of logs.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use crate::{Backend, Cluster, Entry, Reader, StoreError, Tap, Writer, memory::Memory, sled::Sled, tap::Tapped};

/// How to open a store.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct OpenOptions {
    pub(crate) create: bool,
    pub(crate) wait: Duration,
    #[cfg_attr(not(feature = "postgres"), expect(dead_code, reason = "only PostgreSQL has leases"))]
    pub(crate) lease: Duration,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self { create: true, wait: Self::WAIT, lease: Duration::from_secs(10) }
    }
}

impl OpenOptions {
    /// The default wait for a folder's holder. It outlasts a holder's shutdown, so that a deploy can overlap.
    pub const WAIT: Duration = Duration::from_secs(30);

    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether to make the store if there is none. The default is to.
    pub fn create(self, create: bool) -> Self {
        Self { create, ..self }
    }

    /// Sets how long to wait for another process to let go of a folder.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Sets how soon, on PostgreSQL, this process's teams move to other workers if it dies. The default is 10 seconds.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }
}

/// Where teams are kept. Clones share it.
///
/// A runtime's builder opens one with the default options. For others, open it here and give it to `Builder::on`.
///
/// ```
/// # use troupe_store as troupe;
/// use std::time::Duration;
/// use troupe::{OpenOptions, Store};
///
/// # async fn open() -> Result<Store, troupe::StoreError> {
/// let options = OpenOptions::new().create(false).wait(Duration::from_secs(30));
/// let store = Store::open("/var/lib/troupe", options).await?;
/// # Ok(store) }
/// ```
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    cluster: Option<Arc<dyn Cluster>>,
    dir: Option<PathBuf>,
}

impl Store {
    /// Opens the store in a folder, or at a `postgres://` URL. Every acknowledged write to it has been synced to disk.
    pub async fn open(place: impl AsRef<Path>, options: OpenOptions) -> Result<Self, StoreError> {
        let place = place.as_ref();
        let Some(url) = Self::url(place) else {
            let (backend, dir) = Sled::open(place, options).await?;
            return Ok(Self { dir: Some(dir), ..Self::new(backend) });
        };
        // Nothing of the URL is repeated, since it may hold a password.
        Err(StoreError::Unusable(match url.split_once("://") {
            #[cfg(feature = "postgres")]
            Some(("postgres" | "postgresql", _)) => {
                let shared = Arc::new(Box::pin(crate::postgres::Postgres::open(url, options)).await?);
                return Ok(Self { backend: shared.clone(), cluster: Some(shared), dir: None });
            }
            #[cfg(not(feature = "postgres"))]
            Some(("postgres" | "postgresql", _)) => "a store on PostgreSQL needs troupe's feature `postgres`".into(),
            _ => "a store is a folder, or a URL such as postgres://USER:PASSWORD@HOST:PORT/DATABASE; \
                  if this is a folder, put ./ before it"
                .into(),
        }))
    }

    /// The URL, if `place` is one and not a folder.
    ///
    /// Other ways to name a database, such as `host=… password=…` and `user:password@host`, count as URLs. They are
    /// refused when opened, and so never become a folder that is named after a password.
    pub fn url(place: &Path) -> Option<&str> {
        let text = place.to_string_lossy();
        let text = text.trim();
        let has_login = text.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
        let has_keyword = text.split('/').next().is_some_and(|start| start.contains('='));
        let has_scheme = ["postgres:", "postgresql:"].iter().any(|scheme| text.starts_with(scheme));
        let is_url = text.contains("://") || !text.starts_with(['/', '.']) && (has_login || has_keyword || has_scheme);
        is_url.then(|| place.to_str().unwrap_or_default().trim())
    }

    /// A store that lasts as long as a clone of it does.
    pub fn memory() -> Self {
        Self::new(Memory::default())
    }

    /// The store's folder, as an absolute path, if it has one.
    pub fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    /// Lets go of the store, so that another process can open it.
    pub async fn close(&self) {
        self.backend.close().await;
    }
}

/// What the runtime does with a store. It is no part of what users are promised.
#[doc(hidden)]
impl Store {
    /// A store on this back end.
    pub fn new(backend: impl Backend) -> Self {
        Self { backend: Arc::new(backend), cluster: None, dir: None }
    }

    /// The same store, seen through `tap`. Closing this one leaves the other open.
    pub fn tapped(&self, tap: impl Tap) -> Self {
        Self { backend: Arc::new(Tapped(self.backend.clone(), tap)), ..self.clone() }
    }

    /// The other workers, if several processes can share the store.
    pub fn cluster(&self) -> Option<&Arc<dyn Cluster>> {
        self.cluster.as_ref()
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
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("dir", &self.dir).finish_non_exhaustive()
    }
}
