//! The default back end: one sled database, and one thread that commits all logs' appends under a single sync.

mod committer;
mod folder;
mod layout;
mod shrink;
mod undo;
mod witness;

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::{Semaphore, mpsc, oneshot};

pub use self::shrink::Shrunk;
use self::{
    committer::{Committer, Order, Respond},
    folder::Folder,
};
use crate::{Append, Backend, Entry, Head, Lease, OpenOptions, Owner, Page, StoreError, backend::Answer};

/// Callers wait for room once this many orders are queued.
const QUEUE: usize = 4096;

/// Each read takes a thread, and hundreds of them would only contend.
const READS: usize = 8;

pub(crate) struct Sled {
    reads: Semaphore,
    orders: mpsc::Sender<Order>,
    /// The committer keeps the folder open, so that closing does not depend on who still has a clone of the store.
    folder: Weak<Folder>,
}

impl Sled {
    pub(crate) async fn open(dir: &Path, options: OpenOptions) -> Result<(Self, PathBuf), StoreError> {
        let folder = Arc::new(Folder::open(dir, options).await?);
        let (orders, queue) = mpsc::channel(QUEUE);
        let opened =
            (Self { reads: Semaphore::new(READS), orders, folder: Arc::downgrade(&folder) }, folder.dir.clone());
        let batches = layout::batches(&folder.db)?;
        std::thread::Builder::new()
            .name("troupe-store".into())
            .spawn(move || Committer::new(folder, batches).serve(queue))?;
        Ok(opened)
    }

    fn order<T: Send + 'static>(&self, order: impl FnOnce(Respond<T>) -> Order) -> Answer<'_, T> {
        let (respond, answer) = oneshot::channel();
        let order = order(respond);
        Box::pin(async move {
            self.orders.send(order).await.map_err(|_| StoreError::closed())?;
            answer.await.map_err(|_| StoreError::closed())?
        })
    }

    fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&sled::Db) -> Result<T, StoreError> + Send + 'static,
    ) -> Answer<'_, T> {
        Box::pin(async move {
            let _permit = self.reads.acquire().await;
            let folder = self.folder.upgrade().ok_or_else(StoreError::closed)?;
            blocking(move || read(&folder.db).map_err(|error| folder.explain(error))).await
        })
    }
}

impl Backend for Sled {
    /// sled shows a write before it is durable, so only the committer knows the head.
    fn head<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Head> {
        self.order(|respond| Order::Head(name.clone(), respond))
    }

    fn acquire<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Lease> {
        self.order(|respond| Order::Acquire(name.clone(), respond))
    }

    fn release<'a>(&'a self, name: &'a Arc<str>, owner: Owner) -> Answer<'a, ()> {
        Box::pin(async move {
            self.orders.send(Order::Release(name.clone(), owner)).await.map_err(|_| StoreError::closed())
        })
    }

    fn append(&self, append: Append) -> Answer<'_, ()> {
        self.order(|respond| Order::Append(append.compressed(), respond))
    }

    fn pages<'a>(&'a self, name: &'a Arc<str>, epoch: u32, offsets: Range<u64>, bytes: usize) -> Answer<'a, Vec<Page>> {
        let name = name.clone();
        self.read(move |db| layout::pages(db, &name, epoch, offsets, bytes))
    }

    fn checkpoint<'a>(&'a self, name: &'a Arc<str>, epoch: u32) -> Answer<'a, Option<Bytes>> {
        let name = name.clone();
        self.read(move |db| layout::checkpoint(db, &name, epoch))
    }

    fn list<'a>(&'a self, prefix: &'a str, after: &'a str, limit: usize) -> Answer<'a, Vec<Entry>> {
        let (prefix, after) = (prefix.to_owned(), after.to_owned());
        Box::pin(async move {
            let entries = self.read(move |db| layout::list(db, &prefix, &after, limit)).await?;
            // Whatever was read is durable by the time that the committer answers.
            self.head(&Arc::default()).await?;
            Ok(entries)
        })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let _ = self.order(Order::Close).await;
        })
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| StoreError::Failed(error.to_string()))?
}

/// Turns sled's error into ours, which keeps sled out of the public API.
fn failure(error: sled::Error) -> StoreError {
    let damaged = |cause| StoreError::Damaged { what: "the store".into(), cause };
    match error {
        sled::Error::Io(error) => error.into(),
        sled::Error::Corruption { .. } => damaged("a checksum in its database does not match".into()),
        sled::Error::Unsupported(_) => damaged("its database's `conf` file is not as it was written".into()),
        other => damaged(other.to_string()),
    }
}
