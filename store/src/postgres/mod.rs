//! The back end that many processes share. PostgreSQL does the storing, locking, queueing and notifying.
//!
//! Invariants:
//! - Every write is one statement, so no lock outlasts a round trip, whatever happens to its worker.
//! - Only an owner's token makes an append safe. Leases decide who may get a token, by the database's clock.
//! - A notification only ends a wait early. Every wait also polls.
//! - A statement reaches a large table only by key, whatever its size was when the plan was made. So a join is written
//!   `key = ANY (ARRAY[value])`, since `=` would let the planner walk a whole index, and a test of `worker` is written so
//!   that the index of all held logs can't serve it.

mod database;
mod hints;
mod lanes;
mod lease;
mod letters;
mod migrate;
mod reads;
mod work;
mod writes;

use std::{ops::Range, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio_util::sync::DropGuard;

use self::{
    database::Database,
    hints::Hints,
    lanes::Lane,
    lease::Worker,
    writes::{Acquires, Appends, Releases},
};
use crate::{Answer, Append, Backend, Entry, Head, Lease, OpenOptions, Owner, Page, StoreError};

/// How long a farewell may take. One that fails costs only the wait for a lease to run out.
const FAREWELL: Duration = Duration::from_secs(1);

pub(crate) struct Postgres {
    database: Arc<Database>,
    worker: Arc<Worker>,
    hints: Arc<Hints>,
    appends: Lane<Appends>,
    acquires: Lane<Acquires>,
    releases: Lane<Releases>,
    /// Ends the tasks.
    _open: DropGuard,
}

impl Postgres {
    pub(crate) async fn open(url: &str, options: OpenOptions) -> Result<Self, StoreError> {
        let (database, mut first) = Database::reach(url).await?;
        migrate::migrate(&database, &mut first, options.create).await?;
        let worker = Worker::enlist(&database, first, options.lease).await?;
        Ok(Self {
            hints: Hints::listen(&database, worker.id),
            appends: Lane::open(&database, Appends(worker.id)),
            acquires: Lane::open(&database, Acquires(worker.id)),
            releases: Lane::open(&database, Releases),
            _open: database.closed.clone().drop_guard(),
            database,
            worker,
        })
    }
}

impl Backend for Postgres {
    fn head<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Head> {
        Box::pin(async { self.database.heads(std::slice::from_ref(name)).await?.swap_remove(0) })
    }

    fn acquire<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Lease> {
        Box::pin(self.acquires.send(name.clone()))
    }

    fn release<'a>(&'a self, name: &'a Arc<str>, owner: Owner) -> Answer<'a, ()> {
        // It stays in its lane, and is made when the database is back.
        let release = tokio::time::timeout(FAREWELL, self.releases.send((name.clone(), owner)));
        Box::pin(async { release.await.unwrap_or(Ok(())) })
    }

    fn append(&self, append: Append) -> Answer<'_, ()> {
        Box::pin(async { self.appends.send(writes::sendable(append.compressed())?).await })
    }

    fn pages<'a>(&'a self, name: &'a Arc<str>, epoch: u32, offsets: Range<u64>, bytes: usize) -> Answer<'a, Vec<Page>> {
        Box::pin(self.database.pages(name, epoch, offsets, bytes))
    }

    fn checkpoint<'a>(&'a self, name: &'a Arc<str>, epoch: u32) -> Answer<'a, Option<Bytes>> {
        Box::pin(self.database.checkpoint(name, epoch))
    }

    fn list<'a>(&'a self, prefix: &'a str, after: &'a str, limit: usize) -> Answer<'a, Vec<Entry>> {
        Box::pin(self.database.list(prefix, after, limit))
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            self.database.closed.cancel();
            let _ = tokio::time::timeout(FAREWELL, async {
                self.worker.resign().await;
                self.database.pool.close().await;
            })
            .await;
        })
    }
}
